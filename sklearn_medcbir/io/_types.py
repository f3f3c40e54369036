"""The records and errors that reading gives."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..utils.pickling import public
from ..utils.validation import check_integer

PathLike = str | os.PathLike[str]
Box = tuple[int, int, int, int]


@public
@dataclass(frozen=True, init=False, order=True, slots=True)
class Frame:
    """A reference to one frame of a file. It holds no pixels.

    Parameters
    ----------
    path : str or path-like
        The file. It is kept as a :class:`pathlib.Path`.
    frame : int, default=0
        The frame's number in the file, from 0.

    Examples
    --------
    >>> from sklearn_medcbir.io import Frame
    >>> Frame("chest.nii.gz", 40).frame
    40
    """

    path: Path
    frame: int

    def __init__(self, path: PathLike, frame: int = 0) -> None:
        check_integer("frame", frame, minimum=0)
        object.__setattr__(self, "path", path if isinstance(path, Path) else Path(path))
        object.__setattr__(self, "frame", int(frame))


@public
@dataclass(frozen=True, kw_only=True, slots=True)
class FrameDetails:
    """What a file says about one frame. Whatever it does not say is None.

    Attributes
    ----------
    patient : str or None
        The patient id, followed by ``@issuer`` if there is one. None for a placeholder.
    study, series, instance : str or None
        The DICOM unique ids.
    modality, body_part : str or None
        As DICOM spells them, such as ``"CT"`` and ``"CHEST"``.
    position : float or None
        Millimetres along the slice normal, growing towards the head, the back or the left.
    number : int or None
        The DICOM instance number.
    spacing : (float, float) or None
        Millimetres between rows and between columns.
    shape : (int, int)
        Rows and columns.
    unit : {"hu", "relative"}
        Whether the values are Hounsfield units.
    localizer : bool
        Whether the frame is a scout view.
    stack : str or None
        Text that differs between the orientations, echoes, phases and time points of one series
        or file. Only its equality has a meaning. :func:`split_stacks` uses it.
    label_map : bool
        Whether the header says that the values are labels, as in a segmentation.
    """

    patient: str | None = None
    study: str | None = None
    series: str | None = None
    instance: str | None = None
    modality: str | None = None
    body_part: str | None = None
    position: float | None = None
    number: int | None = None
    spacing: tuple[float, float] | None = None
    shape: tuple[int, int]
    unit: str = "relative"
    localizer: bool = False
    stack: str | None = None
    label_map: bool = False


@public
@dataclass(frozen=True, eq=False, slots=True)
class Picture:
    """One decoded frame.

    Attributes
    ----------
    pixels : ndarray of shape (rows, cols) or (rows, cols, 3)
        The values, in a dtype that holds them exactly.
    details : FrameDetails
        What is known about the frame.
    """

    pixels: np.ndarray
    details: FrameDetails


class ImageReadError(ValueError):
    """A file cannot be read as an image.

    Attributes
    ----------
    path : pathlib.Path
        The file.
    reason : str
        What is wrong with it, without its name.
    """

    def __init__(self, path: PathLike, reason: str) -> None:
        super().__init__(path, reason)
        self.path = Path(path)
        self.reason = reason

    @property
    def may_pass(self) -> bool:
        """Whether the fault lies with the disk, permissions, memory or a missing library."""
        cause = self.__cause__
        return isinstance(cause, MemoryError | ImportError) or bool(getattr(cause, "errno", None))

    def __str__(self) -> str:
        return f"Cannot read {self.path}: {self.reason}"


class NotAnImageError(ImageReadError):
    """A file is sound but holds no picture, as a report or a table does. Pass over it."""


class UnreadFormatError(NotAnImageError):
    """A file holds images in a format that is not read. Its ``reason`` names the format."""
