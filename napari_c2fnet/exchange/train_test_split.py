"""Dividing images into train, val and test so that no scene is on two sides."""

import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_c2fnet.errors import ImageError, LabelError
from napari_c2fnet.parallel import in_threads
from napari_c2fnet.plurals import plural
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.groups import PARTS, Sides, joined_sides

NEAR = 32
"""Of the 256 bits of two images' signatures, how many may differ in near copies."""

Reader = Callable[[str], np.ndarray]


@dataclass(frozen=True)
class Member:
    name: str
    group: str
    fingerprint: str
    still: bool = True
    """A video's frames stay together by their fingerprint, and need not be looked at."""


def shares_of(split: str | Sequence[float]) -> dict[str, float]:
    """From `80/20`, `70,15,15` or (0.8, 0.2): each part's share, adding up to 1."""
    try:
        words = re.split(r"[/,:]", split.replace("%", "")) if isinstance(split, str) else split
        numbers = [float(word) for word in words]
    except ValueError:
        numbers = []
    if len(numbers) not in (2, 3) or not all(0 <= n < math.inf for n in numbers) or not numbers[0]:
        raise LabelError(f"{split}: a split is train/val or train/val/test, such as 80/10/10")
    return {part: n / sum(numbers) for part, n in zip(PARTS, numbers, strict=False) if n}


def title(shares: dict[str, float]) -> str:
    """The same for every way of writing these shares: `80/20`."""
    return "/".join(f"{100 * shares.get(part, 0):.4g}" for part in PARTS).removesuffix("/0")


def divide(
    members: Sequence[Member],
    shares: dict[str, float],
    read: Reader,
    where: object,
    progress: Progress,
    earlier: Sides | None = None,
    allow_moves: bool = False,
) -> Sides:
    """Each image's part. One that has an `earlier` side keeps it, and gives it to its group.

    `read` gives an image's pixels by its name, and `where` names their data set in an error.
    """
    groups = _groups(members, read, progress)
    parts = joined_sides(map(sorted, groups), earlier or {}, title(shares), allow_moves)
    if len(groups) < len(shares) and not parts:
        raise LabelError(
            f"{where}: its labels come from {plural(len(groups), 'group')}, "
            f"too few to split {len(shares)} ways; if that is wrong, set them with `c2fnet groups`"
        )
    groups = [names for names in groups if min(names) not in parts]
    groups.sort(key=lambda names: (-len(names), zlib.crc32(min(names).encode()), min(names)))
    sizes = dict.fromkeys(shares, 0) | Counter(parts.values())
    for done, names in enumerate(groups):
        unused = [part for part, size in sizes.items() if not size]
        open_to = unused if len(unused) >= len(groups) - done else list(shares)
        part = min(open_to, key=lambda part: (sizes[part] + len(names) / 2) / shares[part])
        sizes[part] += len(names)
        parts |= dict.fromkeys(names, part)
    return parts


def _groups(members: Sequence[Member], read: Reader, progress: Progress) -> list[set[str]]:
    from scipy.cluster.hierarchy import DisjointSet  # Slow to import.

    joined = DisjointSet(member.name for member in members)
    alike = defaultdict(list)
    for member in members:
        alike["file", member.fingerprint].append(member.name)
        if member.group:
            alike["group", member.group].append(member.name)
    for first, *others in alike.values():
        for other in others:
            joined.merge(first, other)
    stills = [member.name for member in members if member.still]
    for first, other in _near_copies(read, stills, progress):
        joined.merge(first, other)
    return joined.subsets()


def _near_copies(
    read: Reader, names: Sequence[str], progress: Progress
) -> Iterator[tuple[str, str]]:
    """Pairs each image with an earlier one of each scene that it is a near copy of."""
    signatures = np.zeros((4, len(names)), np.uint64)
    scenes = np.arange(len(names))
    for i, (name, found) in enumerate(in_threads(lambda n: _signature(read(n)), names)):
        progress("Looking for near copies", i, len(names))
        try:
            signatures[:, i] = found.result()
        except ImageError:  # The export reports it.
            continue
        distances = np.bitwise_count(signatures[:, :i] ^ signatures[:, i, None]).sum(0, np.uint16)
        if (near := np.unique(scenes[:i][distances <= NEAR])).size:
            yield from ((names[scene], name) for scene in near.tolist())
            scenes[i] = near[0]


def _signature(image: np.ndarray) -> np.ndarray:
    """A perceptual hash: it outlasts rescaling, compression and a change of exposure."""
    small = cv2.resize(
        cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (64, 64), interpolation=cv2.INTER_AREA
    )
    waves = cv2.dct(small.astype(np.float32))[:16, :16]
    return np.packbits(waves > np.median(waves)).view(np.uint64)
