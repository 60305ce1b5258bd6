"""The table of label formats. Import, export, the command, the form and the manual all read it.

To add a format, write a module here and give it a line in `FORMATS`. The module may define:

- `write(folder, items, classes)`, to export;
- `load(path, frame)`, to read each image in its own way first, or `load = None` for no images;
- `CHANNELS_FIRST`, if that is how its `load` gives pixels;
- `check(item)`, which raises `LabelError` for a label that the format cannot hold;
- `NOTE`, a sentence for the end of an export;
- `find(source)`, to import: it returns the `LabelFile`s of this format among the source's files;
- for JSON, `recognises(document)` and `find_in(source, name, document)` in place of `find`.

The docstrings of `write`, `find` and `find_in` appear in the manual.
"""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType


@dataclass(frozen=True)
class Format:
    name: str
    """As `--format` takes it. The module has this name, with `_` for `-`."""
    title: str
    exports: bool = True
    imports: bool = True
    boxes_only: bool = False
    clips: bool = False
    """Whether it holds clips, with all their labelled frames, and no other images."""
    common_suffix: bool = False
    """Whether other files have its suffix too, so that a file which fits no image is no fault."""
    names_images: bool = False
    """Whether its files give each image's whole name, with the suffix."""
    suffixes: tuple[str, ...] = ()
    """Import loads the module only for a source with such a file; if empty, always."""

    @property
    def module(self) -> ModuleType:
        """Imported on first use, so that `c2fnet --help` can list the formats at once."""
        return import_module(f"{__name__}.{self.name.replace('-', '_')}")


FORMATS = (
    Format("png", "PNG masks"),
    Format("png-classes", "PNG class maps", imports=False),
    Format("png-ids", "PNG id and class maps", imports=False),
    Format("coco", "COCO", names_images=True, suffixes=(".json",)),
    Format("yolo", "YOLO", common_suffix=True, suffixes=(".txt",)),
    Format("voc", "Pascal VOC", boxes_only=True, common_suffix=True, suffixes=(".xml",)),
    Format("ome-zarr", "OME-Zarr", suffixes=("zarr.json", ".zattrs")),
    Format("csv", "CSV of objects", imports=False),
    Format("davis", "DAVIS", clips=True, suffixes=("meta.json",)),
    Format("cvat-video", "CVAT for video", clips=True, suffixes=(".xml",)),
    Format("overlay", "Overlay video", imports=False, clips=True),
    Format("cvat", "CVAT for images", exports=False, names_images=True, suffixes=(".xml",)),
    Format("label-studio", "Label Studio", exports=False, names_images=True, suffixes=(".json",)),
    Format("labelme", "LabelMe", exports=False, suffixes=(".json",)),
    Format("kvasir", "Kvasir-SEG's boxes", exports=False, boxes_only=True, suffixes=(".json",)),
)
EXPORTS = {each.name: each for each in FORMATS if each.exports}
