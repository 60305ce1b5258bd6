"""What the names of a data set's folders and files say. All of the lists of words are here."""

import re
from functools import lru_cache

from napari_c2fnet.files import fold_name

IMAGES, MASKS, OBJECTS, IGNORE = "images", "masks", "objects", "ignore"
"""The roles of a folder. `OBJECTS` are masks of object ids."""
MASK_WORDS = {"mask", "gt", "groundtruth"}
"""These say enough at the start or the end of any name: `masks_C1`, `polyp_gt`."""
WORDS = {
    IGNORE: {"edge", "contour", "boundary", "boundaries", "scribble", "trimap"}
    | {"visualization", "visualisation", "preview", "overlay", "bbox"},
    OBJECTS: {"instance"},
    MASKS: MASK_WORDS | {"truth", "label", "annotation", "seg", "segmentation", "semantic"},
    IMAGES: {"image", "img", "original", "frame", "jpegimage", "photo", "picture"},
}
"""The first role that has one of a folder's words is the folder's."""
SIDES = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val"}
SIDES |= {"test": "test", "testing": "test"}
FILLERS = {"class", "object", "binary", "map", "png", "tr", "ts", "dataset", "pred", "prediction"}
FILLERS |= {"aug", "augmented", "data", "obj", "seen", "unseen"}
KNOWN = FILLERS.union(*WORDS.values())
BACKGROUNDS = ("background", "bg", "unlabeled", "unlabelled", "none")
"""Names that label files give to what is no object."""
_AFFIX = "(?:mask|gt|label|seg|segmentation|annotation|anno|pred|prediction)s?"
AFFIXED = re.compile(
    rf"(.+?)[-_. ]?{_AFFIX}|{_AFFIX}[-_. ]?(.+)|p(\d+)|(.+)\.(?:png|jpe?g|tiff?|bmp|webp)"
)
UPLOADED = re.compile(r"[0-9a-f]{8}(?:-|__)(?=.)")
"""What Label Studio puts before a file's name."""
AUGMENTED = re.compile(r"(?i)(_[a-z]+\.rf\.\w+|[-_ ]aug(mented)?(?![a-z]).*)$")
"""What Roboflow, and most scripts, put after the name of a changed copy."""


def unaffixed(stem: str) -> str:
    """The image's stem within a mask's folded one, as `12` in `12_mask` or `p12`; else empty."""
    match = AFFIXED.fullmatch(stem)
    return next(filter(None, match.groups())) if match else ""


def outlined(stem: str) -> str:
    """Likewise for ColonDB's outlines: `12` in `cp12`."""
    return stem[2:] if re.fullmatch(r"cp\d+", stem) else ""


def is_background(name: str, *, drawn: bool = False) -> bool:
    """A shape that was `drawn` and called "unlabelled" is an object without a class."""
    return name.strip("_ ").lower() in BACKGROUNDS[: 2 if drawn else None]


@lru_cache(4096)
def folder_role(name: str) -> str:
    """What a folder's name says that it holds, or "" if it says nothing.

    The whole name must be made of known words, and of codes such as `C1`. So `GT_Object` and
    `images_seq1` have a role, but `edge cases` and `Photo session 3` have none.
    """
    words = [re.sub(r"\d+$", "", word) for word in _words(name)]
    told = {_singular(word) for word in words} & KNOWN
    plain = all(_singular(w) in KNOWN or w in SIDES or w != whole or not w
                for w, whole in zip(words, _words(name), strict=True))  # fmt: skip
    plain |= name.lower().endswith(("labels", "annotations"))
    if not (plain or MASK_WORDS & {_singular(word) for word in words[:1] + words[-1:]}):
        return ""
    told |= {"instance"} if {"segmentation", "object"} <= told else set()
    return next((role for role, telling in WORDS.items() if told & telling), "")


def side_of(folder: str) -> str:
    """The side of a split that `valid` or `TestEasyDataset` is for; else empty."""
    sides = {SIDES[word] for word in _words(folder) if word in SIDES}
    return sides.pop() if len(sides) == 1 else ""


@lru_cache(4096)
def place(folder: str) -> str:
    """A folder's name, less the words that only say what kind of file it holds."""
    return " ".join(word for word in _words(folder) if word not in KNOWN or word in WORDS[IGNORE])


def place_of(name: str) -> tuple[str, ...]:
    """The places of a path's folders."""
    return tuple(filter(None, map(place, name.split("/")[:-1])))


def is_generic(folder: str) -> bool:
    """Whether its name could not be a patient's or a video's: `images`, `train`."""
    return not place(folder) or bool(side_of(folder) and not re.search(r"\d", folder))


def _words(folder: str) -> tuple[str, ...]:
    """In lower case, and those of this module in the singular."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", folder)
    words = re.findall(r"[^\W_]+", re.sub(r"(?i)ground[\W_]+truth", "groundtruth", spaced))
    return tuple(_singular(fold_name(word)) for word in words)


def _singular(word: str) -> str:
    return word[:-1] if word[-1:] == "s" and word[:-1] in KNOWN else word
