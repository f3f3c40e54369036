import re
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps, PngImagePlugin

from sklearn_medcbir.io import (
    Frame,
    ImageReadError,
    count_frames,
    read_details,
    read_image,
    read_pictures,
    split_stacks,
    to_grey,
)

from .files import LUMA, noise, ramp

STACK = noise((5, 20, 28), 0, 65536, np.uint16)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "image"


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    + [("JPEG", mode) for mode in ("L", "RGB", "CMYK")]
    + [("BMP", mode) for mode in ("1", "L", "P", "RGB")]
    + [("TIFF", mode) for mode in ("L", "LA", "RGB", "RGBA", "CMYK")],
)
def test_eight_bit_pictures_read_as_pillow_shows_them(path, kind, mode):
    Image.fromarray(ramp()).convert(mode).save(path, kind)
    with Image.open(path) as image:
        expected = np.asarray(image.convert("RGB"))
    assert_allclose(read_image(path, color=True)[0], expected, atol=1)
    assert_allclose(read_image(path)[0], expected @ LUMA, atol=1)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_keeps_sixteen_bits(path, channels):
    path.write_bytes(imagecodecs.png_encode(np.dstack([STACK[0]] * channels)))
    assert_array_equal(read_image(path), STACK[:1])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF"])
def test_orientation_is_applied(path, kind, orientation):
    image = Image.fromarray(ramp())
    image.getexif()[0x0112] = orientation
    expected = np.asarray(ImageOps.exif_transpose(image))
    image.save(path, kind, exif=image.getexif())
    assert_allclose(read_image(path, color=True)[0], expected, atol=10)
    assert read_details(path)[0].shape == expected.shape[:2]


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def test_an_interlaced_png_with_a_bad_profile_reads_in_silence(path, caplog, capfd):
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", 2, 2, 8, 0, 0, 0, 1),
        b"iCCP": b"x\0\0" + zlib.compress(b"no profile"),
        b"IDAT": zlib.compress(bytes([0, 10, 0, 20, 0, 30, 40])),
        b"IEND": b"",
    }
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*pair) for pair in chunks.items()))
    assert read_image(path).tolist() == [[[10, 20], [30, 40]]]
    assert (caplog.text, capfd.readouterr().err) == ("", "")


def test_bytes_after_the_end_of_a_jpeg_do_no_harm(path):
    Image.fromarray(ramp()).save(path, "JPEG", progressive=True)
    expected = read_image(path)
    path.write_bytes(path.read_bytes() + bytes(5000))
    assert_array_equal(read_image(path), expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">", "bigtiff": True},
        {"compression": "lzw", "predictor": True},
        {"tile": (16, 16), "compression": "zlib"},
        {"tile": (16, 16), "volumetric": True},
        {"planarconfig": "separate"},
        {"imagej": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"truncate": True},
        {"ome": True},
    ],
    ids=str,
)
def test_tiff_stacks(path, options):
    tifffile.imwrite(path, STACK, photometric="minisblack", **options)
    assert_array_equal(read_image(path), STACK)


@pytest.mark.parametrize("options", [{"compression": "jpeg"}, {"planarconfig": "separate"}])
def test_colour_tiff(path, options):
    stored = ramp().transpose(2, 0, 1) if "planarconfig" in options else ramp()
    tifffile.imwrite(path, stored, photometric="rgb", **options)
    assert_allclose(read_image(path, color=True)[0], ramp(), atol=8)


def test_tiff_with_white_as_zero_or_a_palette(path):
    tifffile.imwrite(path, STACK[0], photometric="miniswhite")
    assert_array_equal(read_image(path)[0], 65535 - STACK[0])
    indices, colors = noise((9, 11)), noise((3, 256), 0, 65536, np.uint16)
    tifffile.imwrite(path, indices, colormap=colors)
    assert_array_equal(read_image(path, color=True)[0], colors.T[indices])


def test_a_thumbnail_is_no_frame(path):
    tifffile.imwrite(path, STACK[0])
    tifffile.imwrite(path, STACK[0, ::4, ::4], subfiletype=1, append=True)
    assert count_frames(path) == 1


def test_pages_of_different_sizes_make_no_single_array(path):
    tifffile.imwrite(path, STACK[0])
    tifffile.imwrite(path, STACK[0, :9], append=True)
    assert [frame.shape for frame in read_details(path)] == [(20, 28), (9, 28)]
    with pytest.raises(ImageReadError, match="no single array"):
        read_image(path)


@pytest.mark.parametrize(("lowest", "unit"), [(-1000, "hu"), (-400, "relative")])
def test_air_marks_hounsfield_units(path, lowest, unit):
    pixels = noise((9, 11), lowest, 500, np.int16)
    tifffile.imwrite(path, pixels)
    assert [picture.details.unit for picture in read_pictures([path, pixels])] == [unit, unit]


@pytest.mark.parametrize("name", ["x.gif", "x.pgm", "x.webp", "x.jp2", "x.tga", "x.pcx"])
def test_the_other_formats_of_pillow(tmp_path, name):
    grey = noise((20, 28))
    Image.fromarray(grey).save(tmp_path / name, lossless=True)
    assert_array_equal(read_image(tmp_path / name), [grey])


def test_an_animation_gives_its_frames_in_any_order(tmp_path):
    first, *rest = map(Image.fromarray, frames := noise((4, 20, 28)))
    first.save(path := tmp_path / "x.gif", save_all=True, append_images=rest)
    pictures = read_pictures([Frame(path, at) for at in (2, 0, 3)])
    assert_array_equal([to_grey(picture.pixels) for picture in pictures], frames[[2, 0, 3]])


@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
def test_the_gamma_and_transparency_of_a_png_change_no_value(path, mode):
    image = Image.fromarray(ramp()).convert(mode)
    notes = PngImagePlugin.PngInfo()
    notes.add(b"gAMA", struct.pack(">I", 100_000))
    image.save(path, "PNG", pnginfo=notes, transparency=image.getpixel((0, 0)))
    assert_array_equal(read_image(path, color=True)[0], image.convert("RGB"))


def test_white_as_zero_is_never_ct(path):
    tifffile.imwrite(path, noise((9, 11), 0, 4096, np.int16), photometric="miniswhite")
    assert [picture.details.unit for picture in read_pictures([path])] == ["relative"]


def test_pages_keep_their_order_and_half_the_size_is_no_pyramid(path):
    pages = [STACK[0], STACK[1, :10, :14], STACK[2]]
    for page in pages:
        tifffile.imwrite(path, page, append=True, metadata=None)
    for at, page in enumerate(pages):
        assert_array_equal(next(read_pictures([Frame(path, at)])).pixels, page)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "resolution": (2, 2), "metadata": {"spacing": 3, "unit": "um"}},
        {"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeZ": 3}},
    ],
    ids=["ImageJ", "OME"],
)
def test_the_channels_of_a_hyperstack_are_stacks(path, options):
    metadata = options["metadata"] | {"axes": "ZCYX"}
    tifffile.imwrite(path, np.stack([STACK] * 2, axis=1), **options | {"metadata": metadata})
    details = read_details(path)
    assert split_stacks(details) == [[0, 2, 4, 6, 8], [1, 3, 5, 7, 9]]
    assert_allclose([*details[4].spacing, details[4].position], [0.0005, 0.0005, 0.006])


def test_an_ome_tiff_gives_only_its_own_pages(tmp_path):
    tifffile.imwrite(tmp_path / "other.tif", STACK[1], ome=True, metadata={"UUID": "2"})
    tifffile.imwrite(path := tmp_path / "x.tif", STACK[0], ome=True)
    elsewhere = '<TiffData><UUID FileName="other.tif">urn:uuid:2</UUID></TiffData>'
    tifffile.tiffcomment(path, re.sub("<TiffData.*?/>", elsewhere, tifffile.tiffcomment(path)))
    assert_array_equal(read_image(path), STACK[:1])
