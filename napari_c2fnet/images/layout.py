"""What each picture in a tree of folders is: an image, a mask, or something made from those."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from napari_c2fnet.errors import LabelError
from napari_c2fnet.files import fold_name
from napari_c2fnet.images.folder_names import (
    IGNORE,
    IMAGES,
    MASKS,
    OBJECTS,
    folder_role,
    is_generic,
    outlined,
    unaffixed,
)

DRAWN = (MASKS, OBJECTS)
CHOICES = (IMAGES, MASKS, OBJECTS, IGNORE)


class Role(NamedTuple):
    kind: str
    """One of `CHOICES`, or "" if no name says."""
    source: str
    """The folder, or the file itself, whose name has decided."""
    variant: bool = False
    """Whether it is one of several kinds of mask beside an image: `a_color_mask.png`."""


def roles(
    names: Iterable[str], folders: Mapping[str, str] | None = None, top: str = ""
) -> dict[str, Role]:
    """The role of each relative path. `top` is that of the tree itself.

    `folders` are the user's word, by a folder's name or by its path in the tree.
    """
    told = {fold_name(name.strip("/")): kind for name, kind in (folders or {}).items()}
    if wrong := set(told.values()) - set(CHOICES):
        raise LabelError(f"a folder cannot hold {min(wrong)!r}; choose from {', '.join(CHOICES)}")
    found = dict.fromkeys(names, Role("", ""))
    _assign(list(found), "", Role(top, ""), False, told, found)
    return found


def _assign(
    names: list[str],
    folder: str,
    role: Role,
    sure: bool,
    told: dict[str, str],
    out: dict[str, Role],
) -> None:
    """`sure` says that the files here all have the folder's role, whatever their own names."""
    below, files = defaultdict[str, list[str]](list), list[str]()
    for name in names:
        child, slash, _ = name[len(folder) :].partition("/")
        (below[child] if slash else files).append(name)
    out.update(dict.fromkeys(files, role))
    if not sure and role.kind != IGNORE:
        _pair_neighbours(files, role, out)
    said = {c: told.get(fold_name(folder + c)) or told.get(fold_name(c), "") for c in below}
    kinds = {child: said[child] or folder_role(child) for child in below}
    beside_masks = any(kind in DRAWN for kind in kinds.values())
    if not beside_masks:  # Then `frames_01` is the name of a video.
        kinds |= {c: "" for c in below if kinds[c] == IMAGES and not (said[c] or is_generic(c))}
    pictures = {
        _stem(name, folder + child)
        for child, kind in kinds.items()
        if kind == IMAGES and beside_masks
        for name in below[child]
    }
    for child, kind in kinds.items():
        path = folder + child
        if not kind and pictures and not is_generic(child):
            # Beside images and their masks, the same names again are previews or weak labels.
            kind = IGNORE if all(_stem(name, path) in pictures for name in below[child]) else ""
        # All below a folder of masks are masks, unless images and masks lie side by side again.
        weaker = {IGNORE: CHOICES, OBJECTS: (MASKS, IMAGES), MASKS: (IMAGES,)}.get(role.kind, ())
        counts = said[child] or (kind and (kind not in weaker or (kind == IMAGES and beside_masks)))
        certain = bool(said[child] or (kind == IMAGES and beside_masks) or (sure and not counts))
        _assign(below[child], f"{path}/", Role(kind, path) if counts else role, certain, told, out)


def _pair_neighbours(files: list[str], role: Role, out: dict[str, Role]) -> None:
    """Masks that lie beside their images, such as `a_mask.png` beside `a.jpg`."""
    stems = {name: fold_name(name.rpartition("/")[2]).rpartition(".")[0] for name in files}
    by_stem = {stem: name for name, stem in stems.items() if stem}
    for name, stem in stems.items():
        image = by_stem.get(unaffixed(stem))
        # Among masks, `p7.png` is the mask of `p7.jpg`.
        if image and not (role.kind in DRAWN and stem == f"p{stems[image]}"):
            out[name], out[image] = Role(MASKS, name), Role(IMAGES, image)
        elif role.kind not in DRAWN and unaffixed(stem).rpartition("_")[0] in by_stem:
            out[name] = Role(MASKS, name, variant=True)
        elif outlined(stem) in by_stem:
            out[name] = Role(IGNORE, name)


def _stem(name: str, folder: str) -> str:
    return fold_name(name[len(folder) :]).rpartition(".")[0]
