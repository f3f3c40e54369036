import tracemalloc

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import uid

from sklearn_medcbir.io import (
    Frame,
    ImageReadError,
    NotAnImageError,
    Region,
    read_details,
    read_image,
    read_pictures,
    tissue_tiles,
)

from .files import dicom, item, noise, save

TILE, PINK = 64, np.array([190, 110, 160], np.uint8)
SLIDE = noise((320, 500, 3), 236, 244)
SLIDE[64:192, 128:384] = PINK + noise((128, 256, 3), 0, 40)
TISSUE = [(top, left, top + 64, left + 64) for top in (64, 128) for left in (128, 192, 256, 320)]
# The smaller level is a little darker, so that a test can tell which level was read.
SMALL = np.asarray(Image.fromarray(SLIDE).reduce(4)) - 7
TILED = {"tile": (TILE, TILE), "photometric": "rgb", "compression": "zlib"}


def save_svs(path):
    notes = {"description": "Aperio Image Library\r\n500x320|MPP = 0.2510", "metadata": None}
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(SLIDE, **TILED, **notes)
        tiff.write(SLIDE[::8, ::8], **notes)
        tiff.write(SMALL, **TILED, **notes)
        tiff.write(SLIDE[:40, :40], subfiletype=1, **notes)


def save_ome(path):
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(SLIDE, subifds=1, metadata={"PhysicalSizeX": 0.251}, **TILED)
        tiff.write(SMALL, subfiletype=1, **TILED)
        tiff.write(SLIDE[:40, :40], metadata={"Name": "label"})


def save_pyramid(path):
    scale = {"resolution": (1e4 / 0.251,) * 2, "resolutionunit": "centimeter", "metadata": None}
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(SLIDE, **TILED, **scale)
        tiff.write(SMALL, **TILED, metadata=None)


def dicom_level(pixels, kind="VOLUME", sparse=False):
    rows, cols = pixels.shape[:2]
    padded = np.pad(pixels, [(0, -rows % TILE), (0, -cols % TILE), (0, 0)])
    corners = [(y, x) for y in range(0, rows, TILE) for x in range(0, cols, TILE)]
    places = None
    if sparse:
        corners = [box[:2] for box in reversed(TISSUE)]
        places = [
            item(
                PlanePositionSlideSequence=[
                    item(
                        RowPositionInTotalImagePixelMatrix=y + 1,
                        ColumnPositionInTotalImagePixelMatrix=x + 1,
                    )
                ]
            )
            for y, x in corners
        ]
    measures = item(PixelMeasuresSequence=[item(PixelSpacing=[0.000251] * 2)])
    return dicom(
        np.array([padded[y : y + TILE, x : x + TILE] for y, x in corners]),
        syntax=uid.JPEGLSLossless,
        codec=imagecodecs.jpegls_encode,
        table=False,
        SOPClassUID=uid.VLWholeSlideMicroscopyImageStorage,
        Modality="SM",
        SeriesInstanceUID="1.2",
        ImageType=["ORIGINAL", "PRIMARY", kind, "NONE"],
        TotalPixelMatrixRows=rows,
        TotalPixelMatrixColumns=cols,
        SharedFunctionalGroupsSequence=[measures],
        PerFrameFunctionalGroupsSequence=places,
    )


def save_dicom(path):
    save(dicom_level(SLIDE), path)
    save(dicom_level(SMALL), path.with_name("small.dcm"))
    save(dicom_level(SLIDE[:TILE, :TILE], "LABEL"), path.with_name("label.dcm"))


WRITERS = {"x.svs": save_svs, "x.ome.tif": save_ome, "x.tif": save_pyramid, "x.dcm": save_dicom}


@pytest.fixture(params=WRITERS)
def path(request, tmp_path):
    WRITERS[request.param](tmp_path / request.param)
    return tmp_path / request.param


def pixels_of(image):
    [picture] = read_pictures([image])
    return picture.pixels


def test_a_slide_is_one_frame_without_its_levels_and_label(path):
    assert_array_equal(read_image(path, color=True), [SLIDE])
    assert_allclose(read_details(path)[0].spacing, 0.000251, rtol=1e-4)
    for other in set(path.parent.iterdir()) - {path}:
        with pytest.raises(NotAnImageError, match="slide"):
            read_details(other)


def test_a_box_is_put_together_from_the_tiles_that_it_touches(path):
    assert_array_equal(pixels_of(Region(path, (50, 301, 320, 500))), SLIDE[50:, 301:])


def test_a_shrunk_box_comes_from_the_nearest_level_that_is_fine_enough(path):
    assert_array_equal(pixels_of(Region(path, (40, 80, 320, 500), shrink=4)), SMALL[10:, 20:])
    whole = (0, 0, 320, 500)
    halved = Region(path, whole, shrink=2), Region(SLIDE, whole, shrink=2)
    assert_array_equal(*map(pixels_of, halved))


def test_a_level_can_first_be_read_in_a_later_call(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "x.tif") as tiff:
        for level in SLIDE, SMALL:
            tiff.write(level, **TILED | {"compression": "jpeg"}, metadata=None)
    pixels_of(Region(path, (0, 0, 8, 8)))
    assert_allclose(pixels_of(Region(path, (0, 0, 32, 32), shrink=4)), SMALL[:8, :8], atol=4)


def test_the_levels_of_a_plain_pyramid_may_have_any_factors(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "x.tif") as tiff:
        for level in SLIDE, SMALL, SMALL[::2, ::2]:
            tiff.write(level, **TILED, metadata=None)
        tiff.write(SLIDE[:40, :40], metadata=None)
    assert len(read_details(path)) == 1
    assert_array_equal(pixels_of(Region(path, (0, 0, 64, 64), shrink=8)), SMALL[:16:2, :16:2])


def test_tiles_hold_the_tissue_and_no_glass(path):
    assert [tile.box for tile in tissue_tiles(path, 64)] == TISSUE
    coarse = tissue_tiles(path, 16, mpp=1.0)
    assert [(tile.box, tile.shrink) for tile in coarse] == [(box, 4) for box in TISSUE]
    assert pixels_of(coarse[0]).shape == (16, 16, 3)
    assert pixels_of(tissue_tiles(path, 40, mpp=0.4)[0]).shape == (40, 40, 3)


def test_a_scale_that_the_slide_lacks_is_refused(tmp_path):
    save_svs(tmp_path / "x.svs")
    with pytest.raises(ImageReadError, match=r"0\.251 microns"):
        tissue_tiles(tmp_path / "x.svs", 64, mpp=0.1)
    tifffile.imwrite(tmp_path / "x.tif", SLIDE, resolution=(72, 72))
    with pytest.raises(ImageReadError, match="does not record the size"):
        tissue_tiles(tmp_path / "x.tif", 64, mpp=0.5)


def test_a_dicom_slide_may_leave_out_its_glass(tmp_path):
    path = save(dicom_level(SLIDE, sparse=True), tmp_path / "x.dcm")
    expected = np.full_like(SLIDE, 255)
    expected[64:192, 128:384] = SLIDE[64:192, 128:384]
    assert_array_equal(pixels_of(path), expected)


def test_a_slide_far_past_the_limit_is_read_in_little_memory(tmp_path):
    side, tile = 40960, imagecodecs.zlib_encode(np.full((1024, 1024, 3), PINK))
    tiles = (tile if at == 41 else b"" for at in range(40 * 40))
    options = TILED | {"tile": (1024, 1024), "shape": (side, side, 3), "dtype": np.uint8}
    tifffile.imwrite(path := tmp_path / "x.tif", tiles, **options)
    assert read_details(path)[0].shape == (side, side)
    tracemalloc.start()
    try:
        pixels = pixels_of(Region(path, (1023, 1023, 1025, 1025)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert pixels.tolist() == [[[255] * 3] * 2, [[255] * 3, PINK.tolist()]]
    assert peak < 30 << 20
    with pytest.raises(ImageReadError, match="--tile"):
        pixels_of(path)


def test_an_overview_is_put_together_in_bands(tmp_path, monkeypatch):
    monkeypatch.setattr("sklearn_medcbir.io._formats.tiles._BAND_PIXELS", 50_000)
    smooth = np.add.outer(np.arange(320) // 2, np.arange(500) // 8).astype(np.uint8)
    tifffile.imwrite(path := tmp_path / "x.tif", smooth, rowsperstrip=7, compression="zlib")
    overviews = (pixels_of(Region(image, (0, 0, 320, 500), shrink=4)) for image in (path, smooth))
    assert_allclose(*overviews, atol=1)


@pytest.mark.parametrize(
    "picture",
    [
        SLIDE[..., 1],
        255 - SLIDE[..., 1],
        np.dstack([255 - SLIDE[..., 1]] * 3),
        (255 - SLIDE[..., 1]).astype(np.uint16) * 16,
        (SLIDE * [0.8, 0.78, 0.74]).astype(np.uint8),
        np.where(SLIDE[..., 1:2] > 200, 0, SLIDE),
    ],
    ids=["grey on light", "grey on dark", "grey as RGB", "16 bits", "dim lamp", "colour on black"],
)
def test_tissue_is_found_on_any_background(picture):
    assert [tile.box for tile in tissue_tiles(picture, 64)] == TISSUE


def test_a_picture_full_of_tissue_keeps_all_its_tiles_and_bare_glass_none():
    tissue = SLIDE[64:192, 128:300]
    assert [tile.box[1] for tile in tissue_tiles(tissue, 64)] == [0, 64, 108] * 2
    assert [tile.box for tile in tissue_tiles(tissue, 512)] == [(0, 0, 128, 172)]
    assert tissue_tiles(SLIDE[200:], 64) == []


def test_a_plain_picture_is_decoded_once_for_all_its_tiles(tmp_path, monkeypatch):
    Image.fromarray(SLIDE).save(path := tmp_path / "x.png")
    calls, decode = [], imagecodecs.png_decode
    monkeypatch.setattr(imagecodecs, "png_decode", lambda data: calls.append(1) or decode(data))
    for tile in tissue_tiles(Frame(path), 64):
        top, left, bottom, right = tile.box
        assert_array_equal(pixels_of(tile), SLIDE[top:bottom, left:right])
    assert len(calls) == 1
