"""What every format provides, and the limits that all of them keep."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ._region import Region
from ._types import FrameDetails, Picture

MAX_PIXELS = 16384 * 16384
MAX_FRAMES = 500_000
MAX_SIDE = 1 << 20

# The length of each unit that headers name.
MILLIMETRES = {"nm": 1e-6, "mm": 1.0, "cm": 10.0, "m": 1000.0}
MILLIMETRES |= dict.fromkeys(("um", "µm", "μm", r"\u00B5m", "micron", "microns"), 1e-3)

CUT_SHORT = "the file is cut short. Copy or export it again."
COMPLEX = "it holds complex numbers. Save their magnitude."


class NoPicture(Exception):
    """The file is sound, and is something other than an image."""


class UnreadFormat(NoPicture):
    """The file holds images in a format that is not read."""


class Reader(ABC):
    """The layout of one file, read from its header.

    Each call is lent an open file. So a reader can be kept between calls and shared by
    threads and forked processes, and never holds a file open.
    """

    n_frames: int = 1
    other_files: Sequence[Path] = ()  # The reader is out of date once one of these changes.
    bytes_held: int = 0

    @abstractmethod
    def details(self, index: int) -> FrameDetails:
        """What the header says of a frame."""

    @abstractmethod
    def picture(self, file: BinaryIO, index: int) -> Picture:
        """Decode a frame into an array that the caller owns."""

    def picture_without_unit(self, file: BinaryIO, index: int) -> Picture:
        """As ``picture``, but its unit may be wrong, since finding that can take long."""
        return self.picture(file, index)

    def part(self, file: BinaryIO, index: int, region: Region) -> Picture | None:
        """Decode only a region of a frame, or give None if the whole frame must be decoded."""
        return None

    def directions(self, index: int) -> np.ndarray | None:
        """Where in the patient down and right point in a frame, one a row, if the header says."""
        return None

    def check_complete(self, file: BinaryIO) -> None:  # noqa: B027
        """Raise if the file is cut short in a way that opening it does not show."""


def check_limits(rows: int, cols: int, n_frames: int = 1, *, in_tiles: bool = False) -> None:
    """Refuse the size that a header claims, before anything is allocated for it.

    A frame that is read ``in_tiles`` may have any number of pixels.
    """
    if min(rows, cols, n_frames) < 1:
        raise ValueError(f"its header claims {n_frames} frames of {rows} x {cols} pixels.")
    if max(rows, cols) > MAX_SIDE:
        raise ValueError(
            f"its header claims {rows} x {cols} pixels, and the limit is {MAX_SIDE:,} a side. "
            "If that size is true, split the image."
        )
    if rows * cols > MAX_PIXELS and not in_tiles:
        raise ValueError(
            f"its header claims {rows} x {cols} pixels, and the limit is {MAX_PIXELS:,} at once. "
            "A TIFF or DICOM slide that large can be cut up with --tile (tile= in Python)."
        )
    if n_frames > MAX_FRAMES:
        raise ValueError(
            f"its header claims {n_frames:,} frames, and the limit is {MAX_FRAMES:,} a file. "
            "If that number is true, split the file."
        )


def file_size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def read_exactly(file: Any, offset: int, size: int) -> np.ndarray:
    """The ``size`` bytes at ``offset``, as a writable uint8 array."""
    data = np.empty(size, np.uint8)
    file.seek(offset)
    if file.readinto(data) != size:
        raise ValueError(CUT_SHORT)
    return data


def slice_normal(across: Sequence[float], down: Sequence[float]) -> tuple[float, ...]:
    """The normal of a slice, signed so that flipping the image changes nothing.

    In DICOM's coordinates, which all formats are brought to, it points mostly to the patient's
    left, back or head.
    """
    (a, b, c), (d, e, f) = across, down
    normal = b * f - c * e, c * d - a * f, a * e - b * d
    return normal if max(normal, key=abs) > 0 else tuple(-part for part in normal)
