"""The store writes zarr's files itself, many at a time."""

import json

import numpy as np
import pytest
import zarr
from studies import NAMES, blob, study

from napari_c2fnet import check_project


@pytest.mark.parametrize("top", [1, 300])
def test_an_array_is_described_as_zarr_itself_would(tmp_path, top):
    with study(tmp_path) as project:
        key = project.accept(NAMES[0], mask := blob(2).astype(np.uint16) * top).key
    ours = zarr.open_array(project.path / "labels.zarr" / key, mode="r")
    np.testing.assert_array_equal(ours[...], mask)
    zarr.from_array(tmp_path / "copy", data=ours, attributes=ours.attrs.asdict())
    written, theirs = (
        json.loads((folder / "zarr.json").read_bytes())
        for folder in (project.path / "labels.zarr" / key, tmp_path / "copy")
    )
    assert written == theirs


def test_a_batch_that_fails_saves_nothing_and_the_next_one_works(tmp_path):
    def save_two(then):
        with project.batch():
            for name in NAMES[:2]:
                project.accept(name, blob(2))
            then()

    with study(tmp_path) as project:
        with pytest.raises(ZeroDivisionError):
            save_two(lambda: 1 / 0)
        assert (project.labels(), project.store.keys()) == ([], [])
        save_two(lambda: None)
        assert [label.name for label in project.labels()] == list(NAMES[:2])
    assert check_project(project.path).repaired == []
