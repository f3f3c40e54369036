"""The files that release 0.1 read in another way, whose stored vectors are out of date."""

from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

from ._open import open_reader
from ._types import FrameDetails, PathLike


def reads_differently(
    path: PathLike, old: Mapping[int, FrameDetails], old_n_frames: int, new: Sequence[FrameDetails]
) -> bool:
    """Tell from headers whether a file gives other pixels, units or frames than in release 0.1.

    Parameters
    ----------
    path : str or path-like
        The file, which has not changed since.
    old : dict of int to FrameDetails
        The details that release 0.1 gave with the pixels, by frame number.
    old_n_frames : int
        The number of frames that it found.
    new : sequence of FrameDetails
        What :func:`read_details` gives.

    Examples
    --------
    >>> from pydicom.examples import get_path
    >>> from sklearn_medcbir.io import read_details, reads_differently
    >>> details = read_details(get_path("ct"))
    >>> reads_differently(get_path("ct"), {0: details[0]}, 1, details)
    False
    """
    if old_n_frames != len(new) or any(_moved(old[at], new[at]) for at in old):
        return True
    units = {frame.unit for frame in old.values()}
    is_dicom = bool(new[0].modality or new[0].instance)
    if is_dicom:  # There the header alone gives the unit.
        if any(old[at].unit != new[at].unit for at in old):
            return True
    elif len(units) > 1:  # A volume has one unit.
        return True
    with open_reader(path) as (_, file):
        if is_dicom:
            return _has_other_dicom_values(file)
        return "hu" in units and _has_white_as_zero(file)


def _moved(old: FrameDetails, new: FrameDetails) -> bool:
    """Whether a frame has another shape or, in a volume, is another cut."""
    places = [[*(frame.spacing or [None] * 2), frame.position] for frame in (old, new)]
    pairs: list[Any] = [pair for pair in zip(*places, strict=True) if None not in pair]
    same_place = all(abs(before - after) <= 1e-3 for before, after in pairs)
    return tuple(old.shape) != new.shape or not same_place


def _has_white_as_zero(file: BinaryIO) -> bool:
    from tifffile import TiffFile, TiffFileError

    from ._formats.tiff_page import white_is_zero

    file.seek(0)
    try:
        return white_is_zero(TiffFile(file).pages.first)
    except TiffFileError:  # It is a NIfTI file.
        return False


def _has_other_dicom_values(file: BinaryIO) -> bool:
    """JPEG 2000 with subsampled colour was converted twice, and float padding was not filled."""
    from pydicom.uid import JPEG2000TransferSyntaxes

    from ._formats.dicom_header import read_header

    file.seek(0)
    tags, syntax, *_ = read_header(file)
    ybr = tags.text("PhotometricInterpretation").startswith("YBR_FULL")
    padded = tags.raw("FloatPixelPaddingValue") or tags.raw("DoubleFloatPixelPaddingValue")
    return bool(padded) or (ybr and syntax in JPEG2000TransferSyntaxes)
