"""Decoding one page of a TIFF file, a tile or a strip at a time."""

from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from .._reader import COMPLEX, check_limits, read_exactly
from .exif import ORIENTATION_TAG, UPRIGHT
from .tiles import Level

GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_DECODED_TO_RGB = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.APERIO_JP2000_YCBC)
_STRIP_BYTES = 1 << 20


class Page(NamedTuple):
    """Where the data of one page lies. Pages of one kind share the ``layout``."""

    layout: TiffPage
    offsets: Any
    sizes: Any


def detach(layout: TiffPage) -> None:
    """Have tifffile read now what it would read on first use, when the file may be closed."""
    _ = layout.colormap, layout.decode


def grey_samples(page: TiffPage) -> int:
    """How many samples of a pixel are grey images of their own, and not colour or alpha."""
    has_alpha = any(extra != EXTRASAMPLE.UNSPECIFIED for extra in page.extrasamples)
    return page.samplesperpixel if page.photometric in GREY and not has_alpha else 1


def orientation_of(page: TiffPage) -> int:
    return page.tags.valueof(ORIENTATION_TAG, UPRIGHT)


def white_is_zero(page: TiffPage) -> bool:
    return page.photometric == PHOTOMETRIC.MINISWHITE and "PhotometricInterpretation" in page.tags


def level_of(page: Page, number: int, *, whole: bool = False) -> Level:
    """One plane of a page as a grid. Strips count as wide tiles."""
    layout = page.layout
    shape = layout.imagelength, layout.imagewidth
    if layout.is_tiled:
        tile = layout.tilelength, layout.tilewidth
    elif layout.is_final:  # Plain rows can be read in any number.
        tile = shape if whole else (max(1, _STRIP_BYTES * shape[0] // layout.nbytes), shape[1])
    else:
        tile = min(layout.rowsperstrip, shape[0]), shape[1]
    check_limits(tile[0], tile[1] * layout.tiledepth * max(1, layout.shaped[-1] // 4))
    return Level(shape, tile, partial(_decode, page, number, tile))


def _decode(
    page: Page, number: int, tile: tuple[int, int], file: BinaryIO, row: int, col: int
) -> np.ndarray:
    layout = page.layout
    depth, sample = divmod(number, grey_samples(layout))
    separate = [sample] if grey_samples(layout) > 1 else range(layout.shaped[0])
    if layout.shaped[0] == 1:
        samples = _segment(page, tile, file, (0, depth, row, col))
        return _interpret(layout, samples[..., sample:])
    parts = [_segment(page, tile, file, (plane, depth, row, col)) for plane in separate]
    return _interpret(layout, np.concatenate(parts, axis=2))


def _segment(page: Page, tile: tuple[int, int], file: BinaryIO, at: Any) -> np.ndarray:
    """The stored (rows, cols, samples) of a tile, ``at`` a sample, a depth, a row and a column."""
    layout, (plane, depth, row, col) = page.layout, at
    n_planes, n_deep, rows, cols, samples = layout.shaped
    dtype = np.dtype(layout.dtype)
    if layout.is_final and not layout.is_tiled:
        line, top = cols * samples * dtype.itemsize, row * tile[0]
        start = page.offsets[0] + ((plane * n_deep + depth) * rows + top) * line
        data = read_exactly(file, start, min(tile[0], rows - top) * line)
        return data.view(dtype.newbyteorder(layout.parent.byteorder)).reshape(-1, cols, samples)
    grid = n_planes, -(-n_deep // layout.tiledepth), -(-rows // tile[0]), -(-cols // tile[1])
    index = int(np.ravel_multi_index((plane, depth // layout.tiledepth, row, col), grid))
    if not (page.offsets[index] and page.sizes[index]):  # Scanners leave out tiles of glass.
        glass = layout.is_tiled and dtype == np.uint8 and layout.photometric not in GREY
        return np.full((*tile, samples), 255 if glass else layout.nodata, dtype)
    stream = read_exactly(file, page.offsets[index], page.sizes[index]).tobytes()
    tables = {"jpegtables": layout.jpegtables, "jpegheader": layout.jpegheader}
    decoded: Any = layout.decode(stream, index, **tables)[0]
    return decoded[depth % layout.tiledepth]


def _interpret(page: TiffPage, samples: np.ndarray) -> np.ndarray:
    """Stored samples as grey or RGB, with bright high."""
    if samples.dtype.kind == "b":
        samples = samples.astype(np.uint8)
    if samples.dtype.kind == "c":
        raise ValueError(COMPLEX)
    grey, top = samples[..., 0], 2**page.bitspersample - 1
    if white_is_zero(page):
        return (top if grey.dtype.kind == "u" else -1) - grey
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return page.colormap.T[grey]
    if page.photometric in GREY:
        return grey
    if page.photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] >= 4:
        return (top - samples[..., :3]) * ((top - samples[..., 3:4]) / top)
    if page.photometric == PHOTOMETRIC.RGB or page.compression in _DECODED_TO_RGB:
        return samples[..., :3]
    raise ValueError(f"its colours are {page.photometric!r}. Save it as RGB or grey.")
