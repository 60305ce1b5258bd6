import struct
import sys
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps
from pydicom import Dataset, uid
from skimage import data

import napari_c2fnet.images
from napari_c2fnet import Project, read_image
from napari_c2fnet.errors import ImageError
from napari_c2fnet.images.reading import image_shapes, read_raster

RGB = np.ascontiguousarray(data.chelsea()[::5, ::5])
GREY = np.array(Image.fromarray(RGB).convert("L"))
WIDE = RGB.astype(np.uint16)


def pillow(kind, mode="RGB", **options):
    return lambda path: Image.fromarray(RGB).convert(mode).save(path, kind, **options)


def tiff(array, **options):
    return lambda path: tifffile.imwrite(path, array, **options)


def png(array):
    return lambda path: path.write_bytes(imagecodecs.png_encode(array))


def dicom(array, colours, bits=8, syntax=None, **tags):
    def save(path):
        dataset = Dataset()
        dataset.SOPClassUID, dataset.PatientName = uid.VLEndoscopicImageStorage, "Secret^Patient"
        dataset.set_pixel_data(array, colours, bits)
        dataset.update(tags)
        if syntax == uid.RLELossless:
            dataset.compress(syntax)
        elif syntax:
            dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(path, enforce_file_format=True)

    return save


COLOUR = {
    "png": pillow("PNG"),
    "png with alpha": pillow("PNG", "RGBA"),
    "png with a transparent colour": pillow("PNG", transparency=(1, 2, 3)),
    "png of 16 bits": png(WIDE * 257),
    "png of 12 bits": png(WIDE << 4),
    "bmp": pillow("BMP"),
    "webp": pillow("WEBP", lossless=True),
    "tiff lzw": pillow("TIFF", compression="tiff_lzw"),
    "tiff cmyk": pillow("TIFF", "CMYK"),
    "tiff planar": tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate"),
    "tiff big-endian": tiff(WIDE << 8, photometric="rgb", byteorder=">", bigtiff=True),
    "tiff float": tiff(RGB / 255, photometric="rgb", tile=(32, 32), compression="zlib"),
    "tiff claiming grey": tiff(RGB, photometric="minisblack", planarconfig="contig"),
    "tiff with a page a row": tiff(RGB / 255, photometric="minisblack"),
    "tiff from imagej": tiff(np.moveaxis(WIDE, 2, 0), imagej=True, metadata={"axes": "CYX"}),
    "dicom": dicom(RGB, "RGB"),
    "dicom rle": dicom(RGB, "RGB", syntax=uid.RLELossless),
    "dicom deflated": dicom(RGB, "RGB", syntax=uid.DeflatedExplicitVRLittleEndian),
}
LOSSY = {
    "jpeg": pillow("JPEG", quality=95),
    "jpeg progressive": pillow("JPEG", quality=95, progressive=True),
    "jpeg without conversion": pillow("JPEG", quality=95, keep_rgb=True),
    "jpeg cmyk": pillow("JPEG", "CMYK", quality=95),
    "jpeg with a second picture": pillow(
        "MPO", quality=95, save_all=True, append_images=[Image.new("RGB", (8, 8))]
    ),
    "jpeg with damaged tags": pillow("JPEG", quality=95, exif=b"Exif\0\0nonsense"),
    "tiff jpeg": tiff(RGB, compression="jpeg"),
    "tiff ycbcr": pillow("TIFF", "YCbCr"),
    "png palette": lambda path: Image.fromarray(RGB).quantize().save(path, "PNG"),
    "tiff palette": lambda path: Image.fromarray(RGB).quantize().save(path, "TIFF"),
}
GREYS = {
    "png": pillow("PNG", "L"),
    "png with alpha": pillow("PNG", "LA"),
    "png of 16 bits": png(GREY * np.uint16(257)),
    "tiff with white as zero": tiff(255 - GREY, photometric="miniswhite"),
    "tiff float": tiff(GREY.astype(np.float32)),
    "dicom of 12 bits": dicom(GREY * np.uint16(16), "MONOCHROME2", 12),
    "dicom inverted": dicom(255 - GREY, "MONOCHROME1"),
    "dicom windowed": dicom(
        GREY + np.uint16(2000),
        "MONOCHROME2",
        12,
        RescaleSlope=1,
        RescaleIntercept=-1000,
        WindowCenter=[1128, 0],
        WindowWidth=[256, 9],
    ),
}


@pytest.fixture
def path(tmp_path):
    """Misnamed for nearly every format."""
    return tmp_path / "息肉 ü.JPG"


def check(path, save, expected, error=0):
    save(path)
    image = read_image(path)
    assert (image.shape, image.dtype, image.flags.writeable) == (expected.shape, np.uint8, True)
    assert image_shapes(path) == {None: expected.shape[:2]}
    assert np.abs(image.astype(int) - expected).mean() <= error


@pytest.mark.parametrize("way", COLOUR)
def test_lossless_files_give_the_same_pixels(path, way):
    check(path, COLOUR[way], RGB)


@pytest.mark.parametrize("way", LOSSY)
def test_lossy_files_give_nearly_the_same_pixels(path, way):
    check(path, LOSSY[way], RGB, error=3.5)


@pytest.mark.parametrize("way", GREYS)
def test_grey_files_give_the_same_pixels(path, way):
    check(path, GREYS[way], np.dstack([GREY] * 3))


def test_cmyk_is_read_through_its_profile(path):
    press = Path("/usr/share/color/icc/ghostscript/default_cmyk.icc")
    if not press.is_file():
        pytest.skip("needs Ghostscript's press profile")
    screen, photoshop = ImageCms.createProfile("sRGB"), ImageCms.Flags.BLACKPOINTCOMPENSATION
    inks = ImageCms.profileToProfile(
        Image.fromarray(RGB), screen, str(press), 1, "CMYK", flags=photoshop
    )
    assert np.abs(np.array(inks.convert("RGB"), int) - RGB).mean() > 8
    check(path, lambda p: inks.save(p, "TIFF", icc_profile=press.read_bytes()), RGB, error=4)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_every_orientation_is_turned_upright(path, kind):
    for orientation in range(1, 9):
        stored = Image.fromarray(RGB)
        stored.getexif()[0x0112] = orientation
        save = pillow(kind, exif=stored.getexif().tobytes(), quality=95) if kind != "TIFF" else None
        save = save or tiff(RGB, extratags=[(0x0112, "H", 1, orientation)])
        check(path, save, np.array(ImageOps.exif_transpose(stored)), error=3.5)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP"])
def test_masks_keep_their_indices_and_their_palette(path, kind):
    ids = GREY % 3
    image = Image.fromarray(ids)
    image.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    image.save(path, kind)
    raster = read_raster(path)
    assert np.array_equal(raster.samples, ids)
    assert raster.palette[:3].tolist() == [[0, 0, 0], [255, 0, 0], [0, 255, 0]]
    Image.fromarray(ids > 0).save(path, kind)
    assert np.array_equal(read_raster(path).samples, ids > 0)


def test_raw_samples_keep_their_depth(path):
    for save in png, tiff:
        save(WIDE + 300)(path)
        assert np.array_equal(read_raster(path).samples, WIDE + 300)


@pytest.mark.parametrize(
    "save", [lambda a: tiff(a, photometric="rgb"), lambda a: dicom(a, "RGB")], ids=["tiff", "dicom"]
)
def test_pages_are_frames(path, save):
    pages = np.stack([RGB, RGB[::-1], 255 - RGB])
    save(pages)(path)
    assert image_shapes(path) == dict.fromkeys(range(3), RGB.shape[:2])
    assert np.array_equal([read_image(path, n) for n in range(3)], pages)
    for missing in 3, -1:
        with pytest.raises(ImageError, match=f"has no frame {missing}"):
            read_image(path, missing)


def test_a_thumbnail_is_not_a_frame(path):
    def save(path):
        with tifffile.TiffWriter(path) as writer:
            writer.write(RGB[::4, ::4], subfiletype=1)
            writer.write(RGB)

    check(path, save, RGB)


def test_no_patient_tag_reaches_a_project(tmp_path):
    (tmp_path / "scans").mkdir()
    dicom(np.stack([RGB, RGB]), "RGB", PatientID="Secret-1")(tmp_path / "scans" / "IM0001")
    with Project.open(tmp_path / "p.c2fnet", create=True) as project:
        project.add(tmp_path / "scans")
        project.accept("IM0001#1", GREY > 128)
    files = [file for file in project.path.rglob("*") if file.is_file()]
    assert not any(b"Secret" in file.read_bytes() for file in files)


def test_dicom_without_pydicom_names_the_extra(path, monkeypatch):
    dicom(RGB, "RGB")(path)
    monkeypatch.setitem(sys.modules, "pydicom", None)
    monkeypatch.delitem(sys.modules, "napari_c2fnet.images.dicom_reader", raising=False)
    monkeypatch.delattr(napari_c2fnet.images, "dicom_reader", raising=False)
    with pytest.raises(ImageError, match=r"ü.JPG: .*pip install pydicom"):
        read_image(path)


@pytest.mark.parametrize("way", ["jpeg", "png", "bmp", "webp", "tiff lzw", "tiff planar", "dicom"])
@pytest.mark.filterwarnings("ignore")
@given(share=st.floats(0, 0.95))
def test_a_file_that_was_cut_short_is_named_in_one_line(path, way, share):
    (COLOUR | LOSSY)[way](path)
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ImageError) as caught:
        read_image(path)
    assert str(caught.value).startswith(f"{path}: ")
    assert "\n" not in str(caught.value)


def claiming(columns, rows):
    """A PNG with a true header and too few pixels."""
    content = imagecodecs.png_encode(GREY)
    header = b"IHDR" + struct.pack(">II", columns, rows) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.filterwarnings("error")
def test_shapes_and_the_limit_come_from_the_header(path):
    path.write_bytes(claiming(12_000, 10_000))
    assert image_shapes(path) == {None: (10_000, 12_000)}
    path.write_bytes(claiming(12_000, 10_001))
    for read in image_shapes, read_image:
        with pytest.raises(ImageError, match="past the limit of 120 megapixels"):
            read(path)


def test_a_photograph_of_50_megapixels_is_read(path):
    Image.new("RGB", (8688, 5792), (200, 100, 50)).save(path)
    image = read_image(path)
    assert image.shape == (5792, 8688, 3)
    assert np.allclose(image[-1, -1], (200, 100, 50), atol=2)


def test_clinicdb_tiffs_are_their_png_copies(real_data):
    for file in (real_data / "as-published").glob("clinicdb-tiff/*/*.tif"):
        copy = file.parents[2] / "clinicdb-png" / file.parent.name / f"{file.stem}.png"
        assert np.array_equal(read_image(file), Image.open(copy))


def test_avif_mpo_and_a_turned_heic_are_read(tmp_path):
    check(tmp_path / "a.avif", pillow("AVIF", quality=95), RGB, error=3.5)
    stereo = pillow("MPO", quality=95, save_all=True, append_images=[Image.fromarray(~RGB)])
    check(tmp_path / "b.MPO", stereo, RGB, error=3.5)
    heic = (Path(__file__).parent / "fixtures/red-corner-turned.heic").read_bytes()
    upright = np.zeros((96, 64, 3), np.uint8)
    upright[:32, 32:] = 200, 40, 40
    check(tmp_path / "c.HEIC", lambda path: path.write_bytes(heic), upright, error=2)
    (tmp_path / "d.HEIC").write_bytes(heic[:24])
    with Project.open(tmp_path / "p.c2fnet", create=True) as project:
        added = project.add(tmp_path)
    assert added.new == 3
    assert "is a HEIC file that is damaged" in added.problems[0]


def test_dicom_is_shown_by_its_stored_bits_or_its_table(path):
    dark = GREY.astype(np.uint16)
    check(path, dicom(dark, "MONOCHROME2", 12), np.dstack([GREY >> 4] * 3))
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [128, 20, 8])
    table.add_new("LUTData", "US", list(range(254, -1, -2)))
    expected = 254 - 2 * (GREY.astype(int) - 20).clip(0, 127)
    check(path, dicom(dark, "MONOCHROME2", 12, VOILUTSequence=[table]), np.dstack([expected] * 3))


def test_a_frames_brightness_does_not_depend_on_its_brightest_pixel(tmp_path):
    stack = np.full((3, 8, 9), 200, np.uint16)
    stack[1, 0, 0] = 4000
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack")
    assert {read_image(tmp_path / "a.tif", frame)[4, 4, 0] for frame in range(3)} == {200 >> 4}
