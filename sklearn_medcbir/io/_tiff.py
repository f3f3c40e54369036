"""TIFF."""

import struct
from typing import BinaryIO, NamedTuple

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from ._exif import ORIENTATION_TAG, UPRIGHT, turn_upright, upright_shape
from ._source import CUT_SHORT, Source, check_limits, file_size, read_exactly
from ._types import FrameDetails, Picture
from ._values import picture_without_unit

_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)


class _Plane(NamedTuple):
    page_offset: int
    number: int  # Among the page's planes.
    shape: tuple[int, int]


class TiffSource(Source):
    def __init__(self, file: BinaryIO) -> None:
        self._planes: list[_Plane] = []
        self._opened: tuple[BinaryIO, TiffFile] | None = None
        tiff = self._open(file)
        offsets = _page_offsets(tiff, file)
        for offset in offsets:
            page = _page(tiff, offset)
            if len(offsets) > 1 and (page.is_reduced or page.is_mask):
                continue
            stacked = _stacked_behind(page, tiff) if len(offsets) == 1 else 1
            count = stacked * _count_planes(page)
            rows, cols = page.imagelength, page.imagewidth
            check_limits(rows, cols, len(self._planes) + count)
            _check_decoded_size(page)
            ends = np.add(page.dataoffsets, np.multiply(page.databytecounts, stacked))
            if ends.max() > file_size(file):
                raise ValueError(CUT_SHORT)
            shape = upright_shape(rows, cols, _orientation(page))
            self._planes += [_Plane(offset, number, shape) for number in range(count)]
        if not self._planes:
            raise ValueError("it has no page of full resolution. Export it again.")
        self.n_frames = len(self._planes)

    def details(self, index: int) -> FrameDetails:
        return FrameDetails(shape=self._planes[index].shape)

    def picture(self, file: BinaryIO, index: int) -> Picture:
        plane = self._planes[index]
        tiff = self._open(file)
        page = _page(tiff, plane.page_offset)
        behind, number = divmod(plane.number, _count_planes(page))
        if behind:
            data = read_exactly(file, page.dataoffsets[0] + behind * page.nbytes, page.nbytes)
            stored = data.view(np.dtype(page.dtype).newbyteorder(tiff.byteorder))
        else:
            stored = page.asarray(maxworkers=1)
        pixels = _interpret(page, stored.reshape(page.shaped), number)
        pixels = turn_upright(pixels, _orientation(page))
        return picture_without_unit(pixels, self.details(index))

    def _open(self, file: BinaryIO) -> TiffFile:
        """A parser on the caller's file, which serves for the caller's whole run of frames."""
        opened = self._opened
        if opened is None or opened[0] is not file:
            file.seek(0)
            self._opened = opened = file, TiffFile(file)
        return opened[1]


def _page(tiff: TiffFile, offset: int) -> TiffPage:
    """Go straight to a page: ``tiff.pages`` would walk past all before it."""
    if offset == tiff.pages.first.offset:
        return tiff.pages.first
    tiff.filehandle.seek(offset)
    return TiffPage(tiff, index=1)


def _page_offsets(tiff: TiffFile, file: BinaryIO) -> list[int]:
    """Follow the chain of pages. tifffile stops at a broken link as if it were the end."""

    def number_at(offset: int, layout: str) -> int:
        return struct.unpack(layout, read_exactly(file, offset, struct.calcsize(layout)).data)[0]

    form = tiff.tiff
    offsets: dict[int, None] = {}
    offset = number_at(form.offsetsize, form.offsetformat)
    while offset and offset not in offsets:
        offsets[offset] = None
        check_limits(1, 1, len(offsets))
        tags = number_at(offset, form.tagnoformat)
        offset = number_at(offset + form.tagnosize + tags * form.tagsize, form.offsetformat)
    return list(offsets)


def _check_decoded_size(page: TiffPage) -> None:
    """A page's planes are decoded together, and a tile may be larger than its page."""
    layers = max(_count_planes(page), page.imagedepth * page.samplesperpixel // 4)
    check_limits(
        max(page.imagelength, page.tilelength), max(page.imagewidth, page.tilewidth) * layers
    )


def _stacked_behind(page: TiffPage, tiff: TiffFile) -> int:
    """How many images share one page's header, as in the large stacks of ImageJ."""
    if page.is_imagej and page.is_final:
        return int((tiff.imagej_metadata or {}).get("images", 1))
    if page.is_shaped and page.is_final and '"truncated"' in page.description:
        return tiff.series[0].size // page.size
    return 1


def _grey_samples(page: TiffPage) -> int:
    """How many samples of a pixel are grey images of their own, and not colour or alpha."""
    if page.photometric not in _GREY or any(
        extra != EXTRASAMPLE.UNSPECIFIED for extra in page.extrasamples
    ):
        return 1
    return page.samplesperpixel


def _count_planes(page: TiffPage) -> int:
    return page.imagedepth * _grey_samples(page)


def _orientation(page: TiffPage) -> int:
    return page.tags.valueof(ORIENTATION_TAG, UPRIGHT)


def _interpret(page: TiffPage, stored: np.ndarray, number: int) -> np.ndarray:
    """One plane of a page as grey or RGB, with bright high."""
    depth, sample = divmod(number, _grey_samples(page))
    samples = np.moveaxis(stored[:, depth], 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    if samples.dtype.kind == "b":
        samples = samples.astype(np.uint8)
    if samples.dtype.kind == "c":
        raise ValueError("it holds complex numbers. Save their magnitude.")
    grey, top = samples[..., sample], 2**page.bitspersample - 1
    if page.photometric == PHOTOMETRIC.MINISWHITE and "PhotometricInterpretation" in page.tags:
        return (top if grey.dtype.kind == "u" else -1) - grey
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return page.colormap.T[grey]
    if page.photometric in _GREY:
        return grey
    if page.photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] >= 4:
        return (top - samples[..., :3]) * ((top - samples[..., 3:4]) / top)
    decoded_to_rgb = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    if page.photometric == PHOTOMETRIC.RGB or decoded_to_rgb:
        return samples[..., :3]
    raise ValueError(f"its colours are {page.photometric!r}. Save it as RGB or grey.")
