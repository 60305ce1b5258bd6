"""Which label belongs to which image, going by their names alone."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from napari_c2fnet.errors import LabelError
from napari_c2fnet.files import fold_name
from napari_c2fnet.images.folder_names import SPLIT_WORDS, outlined, place_of, role, unaffixed
from napari_c2fnet.images.scan import IGNORED, SUFFIXES, natural_key
from napari_c2fnet.images.stems import plain_stem, unique_stems

PICTURES = SUFFIXES | {".gif"}

Key = tuple[tuple[str, ...], str]


@dataclass(frozen=True)
class Pairing:
    """Every name is given back as it came."""

    pairs: dict[str, str]
    """Image to label, in the order of the images."""
    contested: dict[str, list[str]]
    """Images that several labels fit equally well."""
    ambiguous: dict[str, list[str]]
    """Labels that fit several images equally well."""
    unpaired_images: list[str]
    unpaired_labels: list[str]

    @property
    def doubts(self) -> list[str]:
        """One line for each pairing that could go two ways."""
        images = [f"{image}: fits {either(labels)}" for image, labels in self.contested.items()]
        return images + [f"{label}: fits {either(to)}" for label, to in self.ambiguous.items()]


def either(names: Sequence[str]) -> str:
    more = f" and {len(names) - 2} more" if len(names) > 2 else ""
    return f"both {names[0]} and {names[1]}{more}"


def pair(
    images: Sequence[str], labels: Sequence[str], *, same_suffix: bool = False, within: str = ""
) -> Pairing:
    """Pairs two lists of relative paths, such as `train/images/a.jpg` and `train/gt/a_mask.png`.

    Stems must agree, but for case and an affix on the label; sub-folders must not disagree.
    What `unique_stems` makes of the images' names pairs too. With `same_suffix` the labels are
    names of images, as in a COCO file, so that `a.jpg` is not `a.png` when there are both.
    `within` is the labels' own folder: from `masks/case2`, `1.png` goes to `case2/1.jpg` first.
    """
    finder = _Finder(images, place_of(f"{within}/")[-1:])
    claims: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    ambiguous: dict[str, list[str]] = {}
    for label in labels:
        rank, fits = finder.find(label, same_suffix)
        if len(fits) > 1:
            ambiguous[label] = fits
        elif fits:
            claims[fits[0]].append((rank, label))
    best: dict[str, list[str]] = {}
    for image in filter(claims.__contains__, images):
        first, _ = min(claims[image])
        best[image] = [label for rank, label in claims[image] if rank == first]
    used = {label for found in best.values() for label in found} | ambiguous.keys()
    return Pairing(
        pairs={image: found[0] for image, found in best.items() if len(found) == 1},
        contested={image: found for image, found in best.items() if len(found) > 1},
        ambiguous=ambiguous,
        unpaired_images=[image for image in images if image not in best],
        unpaired_labels=[label for label in labels if label not in used],
    )


class _Finder:
    """Looks labels up in tables, as a data set may hold `0001.jpg` in thousands of folders."""

    def __init__(self, images: Sequence[str], home: tuple[str, ...]) -> None:
        self._home = home
        self._whole: defaultdict[Key, list[str]] = defaultdict(list)
        self._tails: defaultdict[Key, list[str]] = defaultdict(list)
        self._exported = {stem: image for image, stem in unique_stems(images).items()}
        for image in images:
            place, stem = place_of(image), fold_name(plain_stem(image))
            self._whole[place, stem].append(image)
            for start in range(1, len(place) + 1):
                self._tails[place[start:], stem].append(image)

    def find(self, label: str, same_suffix: bool) -> tuple[int, list[str]]:
        for rank, fits in enumerate(self._candidates(label)):
            if fits:
                spelling = (lambda name: name.rpartition("/")[2]) if same_suffix else plain_stem
                exact = [image for image in fits[:9] if spelling(image) == spelling(label)]
                return rank, exact if len(exact) == 1 and len(fits) <= 9 else fits
        return 0, []

    def _candidates(self, label: str) -> Iterator[list[str]]:
        place, stem = place_of(label), plain_stem(label)
        for key in (fold_name(stem), unaffixed(fold_name(stem))):
            yield self._whole.get(((*self._home, *place), key), [])
            yield self._whole.get((place, key), [])
            yield self._tails.get((place, key), [])
            above = ((place[start:], key) for start in range(1, len(place) + 1))
            yield next((self._whole[tail] for tail in above if tail in self._whole), [])
        if stem in self._exported and SPLIT_WORDS.issuperset(place):
            yield [self._exported[stem]]


def list_files(folder: Path) -> list[str]:
    """Paths below `folder`, in natural order, without hidden files, projects or zarr's chunks."""
    names = []
    for parent, subfolders, files in os.walk(folder):
        subfolders[:] = [s for s in subfolders if s.endswith(".zarr") or not IGNORED.fullmatch(s)]
        if parent.endswith(".zarr"):  # Only the labels of an OME-Zarr image, not its chunks.
            subfolders[:] = [s for s in subfolders if s == "labels"]
        elif Path(parent).parent.parent.name.endswith(".zarr"):
            subfolders.clear()
        below = Path(parent).relative_to(folder)
        names += [(below / f).as_posix() for f in files if f[0] != "." or f == ".zattrs"]
    return sorted(names, key=natural_key)


def roles(names: Sequence[str]) -> dict[str, str]:
    """The `role` of each picture among `names`, also where masks lie beside their images."""
    paths = {name: PurePosixPath(fold_name(name)) for name in names}
    paths = {name: path for name, path in paths.items() if path.suffix in PICTURES}
    stems = {(path.parent, path.stem): name for name, path in paths.items()}
    found = {name: role(name) for name in paths}
    for name, path in paths.items():
        if image := stems.get((path.parent, unaffixed(path.stem))):
            found[name], found[image] = "mask", "image"
        elif (path.parent, outlined(path.stem)) in stems:
            found[name] = "outline"
    return found


def labelled_images(folder: Path) -> list[tuple[Path, Path]]:
    """The (image, mask) files of a data set. Of a mask and an id map, the mask is taken.

    Raises `LabelError` if there are none, or if a pairing could go two ways.
    """
    found = roles(list_files(folder))
    images = [name for name, kind in found.items() if kind in ("image", "")]
    masks = [name for name, kind in found.items() if kind == "mask"]
    pairing = pair(images, masks or [name for name, kind in found.items() if kind == "objects"])
    if doubts := pairing.doubts:
        raise LabelError(f"{folder}: {doubts[0]}")
    if not pairing.pairs:
        raise LabelError(f"{folder}: holds no images with masks, such as images/ beside masks/")
    return [(folder / image, folder / mask) for image, mask in pairing.pairs.items()]
