"""Names for output files: flat, portable, and never two alike."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from napari_c2fnet.files import fold_name

MAX_BYTES = 200
FRAME = re.compile(r"(.+\.\w+)#(\d+)", re.DOTALL)
FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.')
WINDOWS_DEVICE = re.compile(
    r"^(con|conin\$|conout\$|prn|aux|nul|(?:com|lpt)[\d¹²³])(?= *(?:\.|$))", re.IGNORECASE
)


def plain_stem(name: str) -> str:
    """`a` for `case1/a.jpg`, and `clip_000120` for `clip.mp4#120`."""
    path, frame = _parts(name)
    return path.stem + frame


def unique_stems(names: Sequence[str]) -> dict[str, str]:
    """A file name without a suffix for each image name, all fit for one folder.

    It is the plain stem where that is unique. Otherwise it takes in the sub-folders
    (`case1_a`), then the suffix (`case1_a_jpg`), then a number.
    """
    stems: dict[str, str] = {}
    taken: set[str] = set()
    left = list(dict.fromkeys(names))
    for detail in range(3):
        offers = {name: _spelled(name, detail) for name in left}
        counts = Counter(fold_name(stem) for stem in offers.values())
        free = {key for key, count in counts.items() if count == 1} - taken
        stems |= {name: stem for name, stem in offers.items() if fold_name(stem) in free}
        taken |= free
        left = [name for name in left if name not in stems]
    numbers: Counter[str] = Counter()
    for name in sorted(left):
        stem = base = _spelled(name, 2)
        while fold_name(stem) in taken:
            numbers[fold_name(base)] += 1
            stem = f"{base}_{numbers[fold_name(base)] + 1}"
        stems[name] = stem
        taken.add(fold_name(stem))
    return {name: stems[name] for name in names}


def _parts(name: str) -> tuple[PurePosixPath, str]:
    if frame := FRAME.fullmatch(name):
        return PurePosixPath(frame[1]), f"_{frame[2]:0>6}"
    return PurePosixPath(name), ""


def _spelled(name: str, detail: int) -> str:
    path, frame = _parts(name)
    words = [*(path.parent.parts if detail else ()), path.stem]
    if detail > 1 and path.suffix:
        words.append(path.suffix[1:])
    stem = "_".join(words) + frame
    while len(stem.encode(errors="replace")) > MAX_BYTES:
        stem = stem[max(1, len(stem) - MAX_BYTES) :]
    return WINDOWS_DEVICE.sub(r"\1_", FORBIDDEN.sub("_", stem)) or "_"
