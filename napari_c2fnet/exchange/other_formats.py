"""Label formats that are recognised but not read, each with what to export instead."""

import re
from typing import Any

TO_COCO = "convert them to COCO or to PNG masks"
LABEL_STUDIO = "export the project from Label Studio as JSON"
BY_NAME = {
    r"task-\d+-annotation-\d+-by-.*\.(png|npy)": ("Label Studio's brush files", LABEL_STUDIO),
    r".*\.tfrecords?": ("TFRecord files", "export them as COCO"),
    r".*\.(nii(\.gz)?|nrrd|mha)": ("volumes", "export a PNG mask for each slice"),
    r"_annotations\.(csv|txt|createml\.json)": ("Roboflow's boxes", "export COCO Segmentation"),
    r".*\.ndjson": ("NDJSON, as from Labelbox", TO_COCO),
    r".*\.zip": ("a ZIP archive", "unpack it first"),
}
BY_KEY = {
    "shape_attributes": ("VGG Image Annotator (VIA) files", "export them from VIA as COCO"),
    "geometryType": ("Supervisely files", "export them from Supervisely as COCO"),
    "label_id": ("Datumaro files", "export them as COCO or as CVAT for images"),
    "slot_names": ("V7 Darwin files", "export them from V7 as COCO"),
    "annotation_id": ("Label Studio's JSON-MIN", LABEL_STUDIO),
    "imgHeight": ("Cityscapes polygons", "import its PNG masks"),
}
BY_TEXT = {
    r"\d+(\s*\n(\s*\d+){4})*": ("LDPolypVideo's boxes", TO_COCO),
    r"([a-zA-Z_]+([ \t]+\d+){4}\s*)+": ("PolypGen's boxes", "import its masks"),
}

Other = tuple[str, str]
"""What the files are, and what to do."""


def by_name(name: str) -> Other | None:
    file = name.rpartition("/")[2].lower()
    return next((other for key, other in BY_NAME.items() if re.fullmatch(key, file)), None)


def by_text(text: str) -> Other | None:
    return next((other for key, other in BY_TEXT.items() if re.fullmatch(key, text.strip())), None)


def by_keys(document: Any, depth: int = 6) -> Other | None:
    """Of a JSON file, by a key that only one tool writes. It looks at the start of each list."""
    if isinstance(document, dict):
        if keys := document.keys() & BY_KEY.keys():
            return BY_KEY[min(keys)]
        document = list(document.values())
    parts = document[:20] if isinstance(document, list) and depth else ()
    return next(filter(None, (by_keys(part, depth - 1) for part in parts)), None)
