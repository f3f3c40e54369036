"""TIFF, with its stacks and slides. tifffile says which pages are pictures, and decodes them."""

import math
import re
from dataclasses import replace
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from .._reader import CUT_SHORT, MAX_PIXELS, Reader, check_limits, file_size, read_exactly
from .._region import Region
from .._resize import region_details
from .._types import FrameDetails, Picture
from .._units import unit_of
from .._values import finish_values
from .exif import UPRIGHT, turn_upright, upright_shape
from .tiff_page import GREY, Page, detach, grey_samples, level_of, orientation_of, white_is_zero
from .tiff_scale import Scale, read_scale
from .tiles import Level, assemble, read_region

_BESIDE_A_SLIDE = re.compile(r"(thumbnail|label|macro|overview|map)( image)?", re.IGNORECASE)


class _Plane(NamedTuple):
    pyramid: list[Page]
    number: int  # Among the planes of its page.
    details: FrameDetails


class TiffReader(Reader):
    def __init__(self, file: BinaryIO) -> None:
        tiff = _open_alone(file)
        _check_last_page(tiff, file)
        found = [item for series in _pictures(tiff) for item in _planes(tiff, series, file)]
        self._planes = [plane for _, plane in sorted(found, key=lambda item: item[0])]
        if not self._planes:
            raise ValueError("it has no page of full resolution. Export it again.")
        self.n_frames = len(self._planes)
        check_limits(1, 1, self.n_frames)
        self.bytes_held = 80 * sum(len(plane.pyramid[0].offsets) for plane in self._planes)
        self._levels: dict[int, list[Level]] = {}
        self._unit: str | None = None

    def details(self, index: int) -> FrameDetails:
        return self._planes[index].details

    def picture(self, file: BinaryIO, index: int) -> Picture:
        pixels = self._whole(file, index)
        if self.n_frames == 1 and _may_hold_air(self._planes[0]):
            self._unit = unit_of([pixels])
        return Picture(pixels, self._with_unit(file, index))

    def part(self, file: BinaryIO, index: int, region: Region) -> Picture | None:
        if orientation_of(self._planes[index].pyramid[0].layout) != UPRIGHT:
            return None
        pixels = finish_values(read_region(self._pyramid(index), file, region))
        return Picture(pixels, region_details(self._with_unit(file, index), region))

    def _pyramid(self, index: int) -> list[Level]:
        if index not in self._levels:
            plane = self._planes[index]
            self._levels[index] = [level_of(page, plane.number) for page in plane.pyramid]
        return self._levels[index]

    def _whole(self, file: BinaryIO, index: int) -> np.ndarray:
        (page, *_), number, _ = self._planes[index]
        pixels = finish_values(assemble(level_of(page, number, whole=True), file))
        return turn_upright(pixels, orientation_of(page.layout))

    def _with_unit(self, file: BinaryIO, index: int) -> FrameDetails:
        """A frame's details with the unit, which all frames of the file share."""
        if not _may_hold_air(self._planes[index]):
            return self.details(index)
        if self._unit is None:
            frames = (at for at, plane in enumerate(self._planes) if _may_hold_air(plane))
            self._unit = unit_of(self._whole(file, at) for at in frames)
        return replace(self.details(index), unit=self._unit)


def _open_alone(file: BinaryIO) -> TiffFile:
    """tifffile would join the files of a set. Here each stands for its own pages."""
    tiff = TiffFile(file, is_mmstack=False, is_ndtiff=False)
    ome = tiff.ome_metadata or ""
    own = re.findall(r'OME\b[^>]*\sUUID="(.*?)"', ome)
    if set(re.findall(r"<(?:\w+:)?UUID\b[^>]*>([^<]*)", ome)) <= set(own):
        return tiff
    file.seek(0)
    return TiffFile(file, is_mmstack=False, is_ndtiff=False, is_ome=False)


def _may_hold_air(plane: _Plane) -> bool:
    page = plane.pyramid[0].layout
    signed = np.dtype(page.dtype).kind in "if" and page.photometric in GREY
    return signed and not white_is_zero(page) and math.prod(plane.details.shape) <= MAX_PIXELS


def _check_last_page(tiff: TiffFile, file: BinaryIO) -> None:
    """tifffile takes a broken link for the end, and a cut ImageJ stack for its first image."""
    if not len(tiff.pages):
        raise ValueError(CUT_SHORT)
    link = read_exactly(file, tiff.pages.next_page_offset or 0, tiff.tiff.offsetsize)
    following = int.from_bytes(link.tobytes(), "little" if tiff.byteorder == "<" else "big")
    stacked = (tiff.imagej_metadata or {}).get("images", 1) if len(tiff.pages) == 1 else 1
    first = tiff.pages.first
    if first.is_final and first.dataoffsets[0] + stacked * first.nbytes > file_size(file):
        raise ValueError(CUT_SHORT)
    if following and following not in {page.offset for page in tiff.pages}:
        raise ValueError(CUT_SHORT)


def _pictures(tiff: TiffFile) -> list[list[TiffPageSeries]]:
    """The levels of each series of pictures, without thumbnails, labels and masks."""
    pictures = [series.levels for series in tiff.series]
    if tiff.series[0].kind in ("generic", "shaped"):
        pictures = _stack_levels([level for levels in pictures for level in levels])
    if any(len(levels) > 1 and levels[0].keyframe.is_tiled for levels in pictures):
        pictures = [levels for levels in pictures if levels[0].keyframe.is_tiled]
    full = [
        levels
        for levels in pictures
        if not (levels[0].keyframe.is_reduced or levels[0].keyframe.is_mask)
        and not _BESIDE_A_SLIDE.fullmatch(levels[0].name)
    ]
    return full or (pictures if len(tiff.pages) == 1 else [])


def _stack_levels(all_series: list[TiffPageSeries]) -> list[list[TiffPageSeries]]:
    """Find the pyramids where no dialect names them.

    tifffile looks only for one exact factor, and takes any page of half the size for a level.
    """
    pyramids: list[list[TiffPageSeries]] = []
    for series in all_series:
        if pyramids and _is_level(series, pyramids[-1][0]):
            pyramids[-1].append(series)
        else:
            pyramids.append([series])
    return pyramids


def _is_level(small: TiffPageSeries, full: TiffPageSeries) -> bool:
    page, base = small.keyframe, full.keyframe
    factor = base.imagewidth / page.imagewidth
    same_form = abs(base.imagelength / factor - page.imagelength) <= 2 and factor > 1.4
    same_planes = (small.axes, small.dtype, len(small)) == (full.axes, full.dtype, len(full))
    marked = page.is_tiled or page.is_subifd or page.is_reduced
    return same_form and same_planes and marked and not page.is_mask


def _planes(tiff: TiffFile, levels: list[TiffPageSeries], file: BinaryIO) -> list[Any]:
    """The planes of a series, each after the number of its page in the file."""
    series, layout = levels[0], levels[0].keyframe
    shape = upright_shape(layout.imagelength, layout.imagewidth, orientation_of(layout))
    check_limits(*shape, series.size // layout.size, in_tiles=True)
    pages = [_pages(level, file) for level in levels]
    scale, per_page = read_scale(tiff, series), layout.imagedepth * grey_samples(layout)
    planes = []
    for at, (page_number, page) in pages[0].items():
        pyramid = [page] + [level[at][1] for level in pages[1:] if at in level]
        for number in range(per_page):
            details = _details(series, scale, shape, at * per_page + number)
            planes.append((page_number, _Plane(pyramid, number, details)))
    return planes


def _pages(series: TiffPageSeries, file: BinaryIO) -> dict[int, tuple[int, Page]]:
    """The pages of one level by their places in it, each after its number in the file."""
    layout, pages = series.keyframe, {}
    if series.is_truncated:  # Many images share one header, as in the large stacks of ImageJ.
        for at in range(series.size // layout.size):
            start = layout.dataoffsets[0] + at * layout.nbytes
            pages[at] = layout.treeindex[0], Page(layout, [start], [layout.nbytes])
    else:
        for at, page in enumerate(series):
            if page is not None:
                data = Page(page.keyframe or layout, page.dataoffsets, page.databytecounts)
                pages[at] = page.treeindex[0], data
    for used in {page.layout.offset: page.layout for _, page in pages.values()}.values():
        detach(used)
    size = file_size(file)
    if any(np.add(page.offsets, page.sizes).max() > size for _, page in pages.values()):
        raise ValueError(CUT_SHORT)
    return pages


def _details(series: TiffPageSeries, scale: Scale, shape: Any, number: int) -> FrameDetails:
    """The details of a plane. Its place along every axis but depth names its stack."""
    flat = "YX" if grey_samples(series.keyframe) > 1 else "YXS"
    axes = [pair for pair in zip(series.axes, series.shape, strict=True) if pair[0] not in flat]
    # Other files make a series of each page that was appended.
    stack, depth = [series.name] * (series.kind == "ome"), None
    for axis, length in reversed(axes):
        number, place = divmod(number, length)
        if axis == "Z":
            depth = place * scale.depth if scale.depth else None
        elif axis not in "IQ" and len(axes) > 1:
            stack.append(f"{axis}{place}")
    name = " ".join(stack) or None
    return FrameDetails(shape=shape, spacing=scale.spacing, position=depth, stack=name)
