"""Which images belong to one patient or video, as far as their paths tell.

In doubt the coarser answer is taken: it makes a split less even, but never lets it leak.
"""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import takewhile

from napari_c2fnet.images.folder_names import AUGMENTED, is_generic, place

NUMBER = re.compile(r"\d+(?=[-_ .]+\S)")
SEPARATOR = re.compile(r"(?<=.)[-_ (]+")


def default_groups(paths: Iterable[str], videos: Container[str] = ()) -> dict[str, str]:
    """The group of each relative path, or "" for an image that stands alone.

    It is the first folder that tells images apart. Without one it is the start of the file's name,
    as `case3` in `case3_0041.jpg`; or else the video; or else the picture that it is a copy of.
    """
    folders = {path: [f for f in path.split("/")[:-1] if not is_generic(f)] for path in paths}
    shared = shared_length({tuple(map(place, each)) for each in folders.values()})
    firsts = {path: each[shared] for path, each in folders.items() if each[shared:]}
    patients = _of_folders(set(firsts.values()))
    groups = {path: patients[folder] for path, folder in firsts.items()}
    loose = {path: path.rpartition("/")[2] for path in folders if path not in groups}
    for path, group in _by_names(loose, videos).items():
        # One folder that holds them all may be one patient's, unless it is a data set's `images`.
        parent = "".join(path.split("/")[-2:-1])
        groups[path] = group or parent * (not is_generic(parent))
    return groups


def first_guess(path: str, video: bool) -> str:
    """The group that an image has until all have been seen."""
    folders = (folder for folder in path.split("/")[:-1] if not is_generic(folder))
    return next(folders, "") or _by_names({path: path.rpartition("/")[2]}, [path] * video)[path]


def shared_length(paths: Iterable[Sequence[str]]) -> int:
    """How many parts they all start with."""
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))


def _of_folders(names: set[str]) -> dict[str, str]:
    """`case1_1` and `case1_2` are clips of `case1`, and `crab_1` belongs with `crab`."""
    starts = {name: [*_starts(first), first] for name, first in _originals(names).items()}
    level = shared_length(starts.values())
    return {name: each[min(level, len(each) - 1)] for name, each in starts.items()}


def _by_names(files: Mapping[str, str], videos: Container[str]) -> dict[str, str]:
    stems = {path: file.rpartition(".")[0] or file for path, file in files.items()}
    originals = _originals(stems.values())
    copied = {original for stem, original in originals.items() if stem != original}
    starts = {}
    for path, stem in stems.items():
        if path in videos:
            starts[path] = [*_starts(stem), files[path]]
        else:  # The last number counts the frames.
            name = originals[stem]
            counted = _starts(re.sub(r"\d+\D*$", "0", name))
            starts[path] = counted or [name] * (name in copied)
    level = shared_length(filter(None, starts.values()))
    return {path: each[min(level, len(each) - 1)] if each else "" for path, each in starts.items()}


def _starts(stem: str) -> list[str]:
    """`P1` and `P1_visit2` for `P1_visit2_003`."""
    return [stem[: number.end()] for number in NUMBER.finditer(stem)]


def _originals(stems: Iterable[str]) -> dict[str, str]:
    """`a` for `a_flip` and `a (2)`, if there is an `a`. Also for `a_aug1`, if there is none."""
    plain = {stem: AUGMENTED.sub("", stem) or stem for stem in stems}
    known = set(plain.values())
    return {
        stem: next((name[: at.start()] for at in SEPARATOR.finditer(name)
                    if name[: at.start()] in known), name)
        for stem, name in plain.items()
    }  # fmt: skip
