"""What the names of a data set's folders and files say that they hold."""

import re
from functools import lru_cache
from pathlib import PurePosixPath

from napari_c2fnet.files import fold_name

PLAIN_MASK_WORDS = {"mask", "gt", "groundtruth"}
"""The other words also begin or end the names of folders of photographs: "edge cases"."""
ROLES = {
    "outline": {"edge", "contour", "boundary", "boundaries", "scribble", "trimap"},
    "objects": {"instance"},
    "mask": PLAIN_MASK_WORDS | {"truth", "label", "annotation", "seg", "segmentation", "semantic"},
    "image": {"image", "img", "original", "frame", "jpegimage", "photo", "picture"},
}
DRAWN_WORDS = ROLES["outline"] | ROLES["objects"] | ROLES["mask"]
KIND_WORDS = ROLES["image"] | ROLES["objects"] | ROLES["mask"]
KIND_WORDS |= {"object", "class", "pred", "prediction"}
SPLIT_WORDS = {"train", "val", "valid", "validation", "test"}
QUALIFIERS = SPLIT_WORDS | {"training", "tr", "ts", "class", "object", "binary", "map", "png"}
_AFFIX = "(?:mask|gt|label|seg|segmentation|annotation|anno|pred|prediction)s?"
AFFIXED = re.compile(
    rf"(.+?)[-_. ]?{_AFFIX}|{_AFFIX}[-_. ]?(.+)|p(\d+)|(.+)\.(?:png|jpe?g|tiff?|bmp|webp)"
)


def unaffixed(stem: str) -> str:
    """The image's stem within a mask's folded one, as `12` in `12_mask` or `p12`; else empty."""
    match = AFFIXED.fullmatch(stem)
    return next(filter(None, match.groups())) if match else ""


def outlined(stem: str) -> str:
    """Likewise for ColonDB's outlines: `12` in `cp12`."""
    return stem[2:] if re.fullmatch(r"cp\d+", stem) else ""


def is_mask_folder(name: str) -> bool:
    """Whether it surely holds no photographs: `GT_Object`, `Ground Truth`, `labelsTr`."""
    words = _words(re.sub(r"\d+", " ", name))
    telling = set(words) - QUALIFIERS
    return bool(PLAIN_MASK_WORDS & {*words[:1], *words[-1:]} or set() < telling <= DRAWN_WORDS)


def role(name: str) -> str:
    """What the nearest telling folder says that a file is: a key of `ROLES`, or "" if none does."""
    for folder in reversed(name.split("/")[:-1]):
        words = set(_words(folder))
        if {"segmentation", "object"} <= words:
            return "objects"
        for kind, telling in ROLES.items():
            if words & telling:
                return kind
    return ""


def place_of(name: str) -> tuple[str, ...]:
    """A name's folders, less the words that only say what kind of file it is."""
    folders = (" ".join(w for w in _words(f) if w not in KIND_WORDS) for f in name.split("/")[:-1])
    return tuple(filter(None, folders))


@lru_cache(4096)
def _words(folder: str) -> tuple[str, ...]:
    """In lower case, and those of this module in the singular."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", folder)
    words = re.findall(r"[^\W_]+", re.sub(r"(?i)ground[\W_]+truth", "groundtruth", spaced))
    known = KIND_WORDS | DRAWN_WORDS | {"map"}
    return tuple(w[:-1] if w[-1] == "s" and w[:-1] in known else w for w in map(fold_name, words))


def group_of(file: str) -> str:
    """`case3_0041.jpg` is a frame of `case3`; other files are grouped by their sub-folder."""
    path = PurePosixPath(file)
    if numbered := re.fullmatch(r"(.*\d(?![a-zA-Z]).*?)[-_ ]+[a-zA-Z]*\d+", path.stem):
        return str(path.with_name(numbered[1]))
    return "/".join(path.parent.parts)
