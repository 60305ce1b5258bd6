"""Settings that labels cannot be used without. They stand in `labels.zarr` as well as the index."""

from typing import Any

from napari_c2fnet.project.index import Index, writing
from napari_c2fnet.project.store import MaskStore

FACTS = ("classes", "attributes", "grouping", "sides", "areas")


def facts(index: Index) -> dict[str, Any]:
    return {"classes": []} | {key: value for key in FACTS if (value := index.setting(key))}


def set_fact(index: Index, key: str, value: object) -> None:
    with index.transaction(), writing(index.path.parent):
        index.set(key, value)
        MaskStore(index.path.parent).describe(facts(index))
