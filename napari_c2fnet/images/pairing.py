"""Which label belongs to which image, going by their paths alone."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from napari_c2fnet.errors import LabelError
from napari_c2fnet.files import fold_name
from napari_c2fnet.images.folder_names import (
    IMAGES,
    MASKS,
    OBJECTS,
    SIDES,
    UPLOADED,
    folder_role,
    place,
    place_of,
    unaffixed,
)
from napari_c2fnet.images.layout import roles
from napari_c2fnet.images.scan import IGNORED, SUFFIXES, natural_key
from napari_c2fnet.images.stems import FRAME, plain_stem, unique_stems

PICTURES = SUFFIXES | {".gif"}
COUNTER = re.compile(r"(frame|im|img|image)?[-_ ]?\d+")
"""A name that any patient's folder could hold."""
ABOVE = 3
"""How many folders above a named one can say whose its files are."""

Place = tuple[str, ...]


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
    namesakes: dict[str, str]
    """For an unpaired label, an image with its name whose folders do not agree."""

    @property
    def doubts(self) -> list[str]:
        """One line for each pairing that could go two ways."""
        images = [f"{image}: fits {either(labels)}" for image, labels in self.contested.items()]
        return images + [f"{label}: fits {either(to)}" for label, to in self.ambiguous.items()]


def either(names: Sequence[str]) -> str:
    more = f" and {len(names) - 2} more" if len(names) > 2 else ""
    return f"both {names[0]} and {names[1]}{more}"


def pair(
    images: Sequence[str],
    labels: Sequence[str],
    *,
    same_suffix: bool = False,
    within: str = "",
    files: Mapping[str, tuple[str, str]] | None = None,
    plain: Collection[str] = (),
) -> Pairing:
    """Pairs two lists of relative paths, such as `train/images/a.jpg` and `train/gt/a_mask.png`.

    Stems must agree, but for case and an affix on the label, and folders must not disagree.
    What `unique_stems` makes of the images' names pairs too. With `same_suffix` the labels are
    names of images, as in a COCO file, so that `a.jpg` is not `a.png` when there are both.
    `within` is the labels' own folder. `files` gives each image's folder, and its path below that.
    Folders with a name in `plain` say nothing about whose a file is.
    """
    finder = _Finder(images, files or {}, labels, within, set(map(place, plain)))
    claims: defaultdict[str, list[tuple[tuple[int, int], str]]] = defaultdict(list)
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
    unpaired = [label for label in labels if label not in used]
    return Pairing(
        pairs={image: found[0] for image, found in best.items() if len(found) == 1},
        contested={image: found for image, found in best.items() if len(found) > 1},
        ambiguous=ambiguous,
        unpaired_images=[image for image in images if image not in best],
        unpaired_labels=unpaired,
        namesakes={label: twin for label in unpaired if (twin := finder.namesake(label))},
    )


class _Finder:
    """Looks labels up in tables, as a data set may hold `0001.jpg` in thousands of folders."""

    def __init__(
        self,
        images: Sequence[str],
        files: Mapping[str, tuple[str, str]],
        labels: Sequence[str],
        within: str,
        plain: set[str],
    ) -> None:
        self._plain, self._places, self._videos = plain, dict[str, Place](), dict[str, Place]()
        self._ends: defaultdict[tuple[Place, str], list[str]] = defaultdict(list)
        """Images by each ending of their folders, and by stem."""
        self._whole: defaultdict[tuple[Place, str], list[str]] = defaultdict(list)
        """Images by all of their folders below the added one, and by stem."""
        self._exported = {stem: image for image, stem in unique_stems(images).items()}
        frames = {image: found for image in images if (found := FRAME.fullmatch(image))}
        one_video = len({found[1] for found in frames.values()}) == 1
        homes: dict[str, tuple[Place, Place]] = {}
        for image in images:
            root, file = files.get(image, ("", image))
            above, own = homes.get(root) or homes.setdefault(root, self._home(root, IMAGES))
            own, stem = own + self._place(file), fold_name(plain_stem(image))
            self._places[image] = above + own
            self._enter(image, stem, above + own, own, 0)
            if frame := frames.get(image):  # CVAT names a video's frames by their numbers alone.
                video = self._place(f"{PurePosixPath(frame[1]).stem}/")
                self._videos[image] = video
                counter = f"frame_{frame[2]:0>6}"
                self._enter(image, counter, above + own + video, own + video, int(not one_video))
        self._above, self._own = self._home(within, MASKS, OBJECTS)
        self._image_folders = {folder for each in self._places.values() for folder in each}
        self._label_folders = {folder for label in labels for folder in self._place(label)}

    def find(self, label: str, same_suffix: bool) -> tuple[tuple[int, int], list[str]]:
        for rank, fits in self._candidates(label):
            if fits:
                spelling = (lambda name: name.rpartition("/")[2]) if same_suffix else plain_stem
                exact = [image for image in fits[:9] if spelling(image) == spelling(label)]
                return rank, exact if len(exact) == 1 and len(fits) <= 9 else fits
        return (0, 0), []

    def namesake(self, label: str) -> str | None:
        return next(
            (image for key in _keys(label) for image in self._ends.get(((), key), ())), None
        )

    def _candidates(self, label: str) -> Iterator[tuple[tuple[int, int], list[str]]]:
        """The best first: the stem as it is, and then the most folders in common."""
        stem = plain_stem(label)
        own = self._own + (() if UPLOADED.match(stem) else self._place(label))
        full = self._above + own

        def agreeing(images: Sequence[str], key: str) -> list[str]:
            # Among very many the answer is "ambiguous" in any case.
            return [i for i in images[:99] if not self._disagree(full, own, i, key)]

        for rank, key in enumerate(_keys(label)):
            for start in range(len(full) + 1):
                # A label's own folders may only be left over if the image has no more.
                tables = (self._whole, self._ends)[: 1 + (start <= len(self._above))]
                for table in tables:
                    yield (
                        (rank, start - len(full)),
                        agreeing(table.get((full[start:], key), ()), key),
                    )
        if stem in self._exported and all(folder in SIDES for folder in own):
            yield (9, 0), agreeing([self._exported[stem]], fold_name(stem))

    def _disagree(self, label: Place, own: Place, name: str, stem: str) -> bool:
        """Whether the two lie in the folders of different patients, videos or data sets."""
        counter, image = COUNTER.fullmatch(stem), self._places[name]
        if counter and not {*image, *self._videos.get(name, ()), *SIDES}.issuperset(own):
            return True
        ours, theirs = (
            next((folder for folder in reversed(one) if folder not in other), "")
            for one, other in ((label, image), (image, label))
        )
        if ours in SIDES and theirs in SIDES:
            return bool(counter) and SIDES[ours] != SIDES[theirs]
        known = ours in self._image_folders or theirs in self._label_folders
        return bool(ours and theirs) and (known or _pattern(ours) == _pattern(theirs))

    def _enter(self, image: str, stem: str, full: Place, own: Place, fewest: int) -> None:
        self._whole[own, stem].append(image)
        for start in range(len(full) + 1 - fewest):
            self._ends[full[start:], stem].append(image)

    def _home(self, root: str, *kinds: str) -> tuple[Place, Place]:
        """The places above a named folder, and those that are its files' own: `masks/case2`."""
        folders = [folder for folder in root.split("/")[-ABOVE - 1 :] if folder]
        start = max(
            (i for i, f in enumerate(folders) if folder_role(f) in kinds), default=ABOVE + 1
        )
        above, own = ("/".join([*each, ""]) for each in (folders[:start], folders[start:]))
        return self._place(above), self._place(own)

    def _place(self, path: str) -> Place:
        return tuple(folder for folder in place_of(path) if folder not in self._plain)


def _keys(label: str) -> list[str]:
    stem = fold_name(plain_stem(label))
    return [key for key in dict.fromkeys([stem, unaffixed(stem), UPLOADED.sub("", stem)]) if key]


def _pattern(folder: str) -> str:
    """The same for `case1` and `case2`, and for `patientA` and `patientB`."""
    return re.sub(r"\d+| [a-z]$", "#", folder)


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


def pictures(names: Sequence[str]) -> list[str]:
    return [name for name in names if f".{name.rpartition('.')[2].lower()}" in PICTURES]


def labelled_images(folder: Path) -> list[tuple[Path, Path]]:
    """The (image, mask) files of a data set. Of a mask and an id map, the mask is taken.

    Raises `LabelError` if there are none, or if a pairing could go two ways.
    """
    found = {name: role.kind for name, role in roles(pictures(list_files(folder))).items()}
    images = [name for name, kind in found.items() if kind in (IMAGES, "")]
    masks = [name for name, kind in found.items() if kind == MASKS]
    pairing = pair(images, masks or [name for name, kind in found.items() if kind == OBJECTS])
    if doubts := pairing.doubts:
        raise LabelError(f"{folder}: {doubts[0]}")
    if not pairing.pairs:
        raise LabelError(f"{folder}: holds no images with masks, such as images/ beside masks/")
    return [(folder / image, folder / mask) for image, mask in pairing.pairs.items()]
