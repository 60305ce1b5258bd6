import pytest

from napari_c2fnet.errors import LabelError
from napari_c2fnet.evaluation.metadata_csv import categories, read_metadata

NAMES = ["a1.jpg", "a2.jpg", "a3.jpg"]
CLEAN = "image,centre\na1.jpg,Zürich\na2.jpg,Oslo\na3.jpg,Oslo\n"


def read(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "facts.csv").write_bytes(text.encode(encoding))
    return read_metadata(tmp_path / "facts.csv", NAMES, **options).values


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", ";").replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("Study sites,\n\n" + CLEAN + ",\n", "utf-8"),
        (CLEAN.replace(".jpg", ""), "utf-8"),
        (CLEAN.replace("\na", "\nC:\\data\\images\\a"), "utf-8"),
        (CLEAN.replace("centre\n", "centre\nother.jpg,Bern\n"), "utf-8"),
        (CLEAN.replace("a3.jpg,Oslo", " a3.jpg , OSLO."), "utf-8"),
        (",centre,image\n0,Zürich,a1.jpg\n1,Oslo,a2.jpg\n2,Oslo,a3.jpg", "utf-8"),
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, text, encoding):
    expected = {"centre": {"a1.jpg": "Zürich", "a2.jpg": "Oslo", "a3.jpg": "Oslo"}}
    assert read(tmp_path, text, encoding) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "column of image names"),
        (CLEAN.partition("\n")[2], "row of column names"),
        (CLEAN + "a1.jpg,Bern\n", "'Zürich' and also 'Bern'"),
        (CLEAN.replace("Zürich", "Zürich, east"), "more cells"),
        ("this,next\na1,a2\na2,a1\n", "could both name"),
    ],
)
def test_a_table_that_could_mean_two_things_is_refused(tmp_path, text, cause):
    with pytest.raises(LabelError, match=cause):
        read(tmp_path, text)


def test_an_unknown_column_is_refused_with_those_there_are(tmp_path):
    with pytest.raises(LabelError, match="only centre"):
        read(tmp_path, CLEAN, by=["center"])


def test_a_measurement_is_cut_into_quarters():
    found = categories([f"{n},5" for n in range(16)] + ["NA"])
    assert found[::4] == ["0.5 to 3.5", "4.5 to 7.5", "8.5 to 11.5", "12.5 to 15.5", ""]
