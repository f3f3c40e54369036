"""What every format provides, and the limits that all of them keep."""

import os
from abc import ABC, abstractmethod
from typing import BinaryIO

import numpy as np

from ._types import FrameDetails, Picture

MAX_PIXELS = 16384 * 16384
MAX_FRAMES = 500_000

CUT_SHORT = "the file is cut short. Copy or export it again."


class NoPicture(Exception):
    """The file is sound, and is something other than an image."""


class Source(ABC):
    """The layout of one file, read from its header.

    Each call is lent an open file. So a source can be kept between calls and shared by
    threads and forked processes, and never holds a file open.
    """

    n_frames: int = 1

    @abstractmethod
    def __init__(self, file: BinaryIO) -> None: ...

    @abstractmethod
    def details(self, index: int) -> FrameDetails:
        """What the header says of a frame."""

    @abstractmethod
    def picture(self, file: BinaryIO, index: int) -> Picture:
        """Decode a frame into an array that the caller owns."""

    def check_complete(self, file: BinaryIO) -> None:  # noqa: B027
        """Raise if the file is cut short in a way that opening it does not show."""


def check_limits(rows: int, cols: int, n_frames: int = 1) -> None:
    """Refuse the size that a header claims, before anything is allocated for it."""
    if min(rows, cols, n_frames) < 1:
        raise ValueError(f"its header claims {n_frames} frames of {rows} x {cols} pixels.")
    if rows * cols > MAX_PIXELS:
        raise ValueError(
            f"its header claims {rows} x {cols} pixels, and the limit is {MAX_PIXELS:,} a frame. "
            "If that size is true, cut the image into tiles."
        )
    if n_frames > MAX_FRAMES:
        raise ValueError(
            f"its header claims {n_frames:,} frames, and the limit is {MAX_FRAMES:,} a file. "
            "If that number is true, split the file."
        )


def file_size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def read_exactly(file: BinaryIO, offset: int, size: int) -> np.ndarray:
    """The ``size`` bytes at ``offset``, as a writable uint8 array."""
    data = np.empty(size, np.uint8)
    file.seek(offset)
    if file.readinto(data) != size:  # type: ignore[attr-defined]
        raise ValueError(CUT_SHORT)
    return data
