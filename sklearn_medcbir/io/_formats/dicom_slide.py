"""DICOM slides. The frames of a file are tiles, and each level of the pyramid is a file."""

from contextlib import nullcontext, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from .._reader import NoPicture, Reader, UnreadFormat, check_limits
from .._region import Region
from .._resize import region_details
from .._types import FrameDetails, Picture
from . import dicom_details
from .dicom_header import Tags, read_header
from .dicom_pixels import StoredPixels
from .tiles import Level, assemble, read_region

_BESIDE_A_SLIDE = {"LABEL", "OVERVIEW", "THUMBNAIL", "LOCALIZER"}
_PLACE = ("RowPositionInTotalImagePixelMatrix", "ColumnPositionInTotalImagePixelMatrix")


class _LevelFile(NamedTuple):
    path: Path
    slide: tuple[str, ...]
    shape: tuple[int, int]


class DicomSlideReader(Reader):
    """The file of the finest level stands for the slide. Each plane of focus is a frame."""

    def __init__(self, file: BinaryIO, tags: Tags, stored: StoredPixels) -> None:
        path = Path(file.name).absolute()
        if _BESIDE_A_SLIDE.intersection(dicom_details.image_type(tags)):
            raise NoPicture("it is the label, the overview or a thumbnail of a slide.")
        if tags.text("ConcatenationUID"):
            raise UnreadFormat(
                "its format (a DICOM slide level in several files) is not read. Convert it to TIFF."
            )
        own = _level_file(path, tags)
        folder = _level_files(path.parent, path.parent.stat().st_mtime_ns)
        levels = [other for other in folder if other.slide == own.slide and other.path != path]
        if finer := [other.path.name for other in levels if other.shape > own.shape]:
            raise NoPicture(f"it is a smaller level of the slide in {finer[0]}.")
        self.other_files = [other.path for other in levels if other.shape < own.shape]
        self._full = _levels(tags, stored, None)
        self._smaller: list[list[Level]] | None = None
        self.n_frames = len(self._full)
        groups = dicom_details.shared_groups(tags)
        self._details = dicom_details.describe(tags, groups, own.shape, "relative")
        self.bytes_held = 200 * stored.n_frames

    def details(self, index: int) -> FrameDetails:
        return self._details

    def picture(self, file: BinaryIO, index: int) -> Picture:
        return Picture(assemble(self._full[index], file), self._details)

    def part(self, file: BinaryIO, index: int, region: Region) -> Picture:
        levels = [self._full[index]]
        if region.shrink > 1:
            if self._smaller is None:
                self._smaller = [_levels_in(path) for path in self.other_files]
            levels += [planes[index] for planes in self._smaller if len(planes) == self.n_frames]
        return Picture(read_region(levels, file, region), region_details(self._details, region))


def _level_shape(tags: Tags) -> tuple[int, int]:
    rows, cols = (
        tags.integer(f"TotalPixelMatrix{axis}", size=4) or tags.integer(axis) or 0
        for axis in ("Rows", "Columns")
    )
    return rows, cols


def _level_file(path: Path, tags: Tags) -> _LevelFile:
    ids = [tags.text(name) for name in ("SeriesInstanceUID", "PyramidUID", "ContainerIdentifier")]
    ids += [item.text("OpticalPathIdentifier") for item in tags.items("OpticalPathSequence")]
    return _LevelFile(path, tuple(ids) if ids[0] else (str(path),), _level_shape(tags))


@lru_cache(maxsize=16)
def _level_files(folder: Path, changed: int) -> list[_LevelFile]:
    """The levels of all slides in a folder. ``changed`` makes a folder that gained files new."""
    found = []
    for path in filter(Path.is_file, sorted(folder.iterdir())):
        # A damaged neighbour gets its own error when it is read.
        with suppress(Exception), path.open("rb") as file:
            if file.read(132)[128:] == b"DICM":
                file.seek(0)
                header = read_header(file)
                kinds = dicom_details.image_type(header.tags)
                if header.pixels and "VOLUME" in kinds and not header.tags.text("ConcatenationUID"):
                    found.append(_level_file(path, header.tags))
    return found


def _levels_in(path: Path) -> list[Level]:
    with path.open("rb") as file:
        header = read_header(file)
        if header.pixels is None:
            return []
        return _levels(header.tags, StoredPixels(file, header, header.pixels), path)


def _levels(tags: Tags, stored: StoredPixels, elsewhere: Path | None) -> list[Level]:
    """A level for each plane of a file. Its tiles are in the lent file, or ``elsewhere``."""
    shape = _level_shape(tags)
    check_limits(*shape, in_tiles=True)

    def decode(frames: dict[tuple[int, int], int], lent: BinaryIO, *place: int) -> np.ndarray:
        if place not in frames:  # Scanners leave out tiles of glass.
            dtype = np.min_scalar_type(2**stored.bits - 1)
            glass = np.full((*stored.shape, 3), 2**stored.bits - 1, dtype)
            return glass if stored.channels == 3 else np.zeros(stored.shape, dtype)
        with elsewhere.open("rb") if elsewhere else nullcontext(lent) as source:
            return stored.frame(source, frames[place[0], place[1]])

    planes = _sparse_planes(tags, stored) or _full_planes(shape, stored)
    return [Level(shape, stored.shape, partial(decode, frames)) for frames in planes]


def _full_planes(shape: tuple[int, int], stored: StoredPixels) -> list[dict[tuple[int, int], int]]:
    """The frame at each row and column of each plane, where the tiles come row by row."""
    rows, cols = (-(-side // tile) for side, tile in zip(shape, stored.shape, strict=True))
    if stored.n_frames % (rows * cols):
        raise ValueError(
            f"its header claims {rows} x {cols} tiles, but it holds {stored.n_frames} and does not "
            "say where they lie. Export it again."
        )
    return [
        {divmod(at, cols): first + at for at in range(rows * cols)}
        for first in range(0, stored.n_frames, rows * cols)
    ]


def _sparse_planes(tags: Tags, stored: StoredPixels) -> list[dict[tuple[int, int], int]]:
    """As ``_full_planes``, where each tile says where it lies."""
    if tags.text("DimensionOrganizationType") == "TILED_FULL":
        return []
    planes: dict[object, dict[tuple[int, int], int]] = {}
    for frame, groups in enumerate(tags.items("PerFrameFunctionalGroupsSequence")):
        for place in groups.items("PlanePositionSlideSequence"):
            (row, down), (col, across) = (
                divmod((place.integer(name, size=4, signed=True) or 1) - 1, side)
                for name, side in zip(_PLACE, stored.shape, strict=True)
            )
            if down or across:
                raise UnreadFormat(
                    "its format (a DICOM slide with no grid) is not read. Convert it to TIFF."
                )
            paths = groups.items("OpticalPathIdentificationSequence")
            light = [path.text("OpticalPathIdentifier") for path in paths]
            plane = place.text("ZOffsetInSlideCoordinateSystem"), *light
            planes.setdefault(plane, {})[row, col] = frame
    return list(planes.values())
