"""DICOM: from stored values to the modality's units."""

from itertools import takewhile
from typing import Any, BinaryIO

import numpy as np
from pydicom import FileMetaDataset, config, uid
from pydicom.pixels import apply_color_lut

from ...utils.recent import RecentlyUsed
from .._reader import CUT_SHORT, NoPicture, Reader, file_size
from .._types import FrameDetails, Picture
from .._values import fill_below, fill_padding, finish_values, rescale
from . import dicom_details
from .dicom_header import DicomHeader, Tags, read_header
from .dicom_pixels import StoredPixels

# The padding tag is often absent or wrong, and nothing real is this far below air.
_PADDING_BELOW_HU = -1500
_NOT_PICTURES = ("RTDOSE", "SEG")
_NOT_PICTURE_CLASSES = (uid.RTDoseStorage, uid.SegmentationStorage)
_TRANSFORM = "PixelValueTransformationSequence"
_mosaics: RecentlyUsed[np.ndarray] = RecentlyUsed(4)


def open_dicom(file: BinaryIO) -> Reader:
    header = read_header(file)
    tags = header.tags
    sop_class = tags.text("SOPClassUID") or tags.text("MediaStorageSOPClassUID")
    if sop_class in _NOT_PICTURE_CLASSES or tags.text("Modality") in _NOT_PICTURES:
        raise NoPicture("it is a dose grid or a segmentation, not a picture of the patient.")
    if header.pixels is None:
        raise _without_pixels(sop_class, tags)
    stored = StoredPixels(file, header, header.pixels)
    if sop_class == uid.VLWholeSlideMicroscopyImageStorage:
        from .dicom_slide import DicomSlideReader

        return DicomSlideReader(file, tags, stored)
    return DicomReader(file, header, stored)


class DicomReader(Reader):
    def __init__(self, file: BinaryIO, header: DicomHeader, stored: StoredPixels) -> None:
        self._tags = tags = header.tags
        self._stored, self.n_frames = stored, stored.n_frames
        self._shared = dicom_details.shared_groups(tags)
        self._per_frame = tags.items("PerFrameFunctionalGroupsSequence")
        self.bytes_held = file_size(file) if header.inflated else 4096 * len(self._per_frame)
        self._mosaic = None
        if self.n_frames == 1 and b"MOSAIC" in (tags.raw("ImageType") or b""):
            from .dicom_mosaic import read_mosaic

            self._mosaic = read_mosaic(tags, dicom_details.normal_of(self._shared))
            self.n_frames = self._mosaic.n_slices if self._mosaic else 1

    def check_complete(self, file: BinaryIO) -> None:
        self._stored.check_complete()

    def _groups(self, index: int) -> dicom_details.Groups:
        return dicom_details.with_groups_of(self._per_frame[index : index + 1], self._shared)

    def details(self, index: int) -> FrameDetails:
        return self._describe(index, self._groups(index))

    def directions(self, index: int) -> np.ndarray | None:
        axes = dicom_details.orientation(self._groups(index))
        return np.array([axes[3:], axes[:3]]) if axes else None

    def _describe(self, index: int, groups: dicom_details.Groups) -> FrameDetails:
        stored, unit = self._stored, "relative"
        if stored.channels == 1 and stored.photometric != "PALETTE COLOR":
            signed = stored.signed or stored.is_float
            unit = dicom_details.unit(self._tags, groups[_TRANSFORM], stored.bits, signed)
        details = dicom_details.describe(self._tags, groups, stored.shape, unit)
        return self._mosaic.details(details, index) if self._mosaic else details

    def _stored_values(self, file: BinaryIO, index: int) -> np.ndarray:
        if self._mosaic is None:
            return self._stored.frame(file, index)
        if (whole := _mosaics.get(self)) is None:
            _mosaics.put(self, whole := self._stored.frame(file, 0))
        return self._mosaic.cut(whole, index)

    def picture(self, file: BinaryIO, index: int) -> Picture:
        groups, stored = self._groups(index), self._stored_values(file, index)
        details, transform = self._describe(index, groups), groups[_TRANSFORM]
        if stored.ndim == 3:
            return Picture(stored, details)
        if self._stored.photometric == "PALETTE COLOR":
            return Picture(self._apply_palette(stored), details)
        ends, padding = self._padding_values(stored.dtype), None
        if ends and not (details.unit == "hu" and self._is_far_below_air(ends, transform)):
            padding = (stored >= min(ends)) & (stored <= max(ends))
        values = self._modality_values(finish_values(stored), transform)
        if details.unit == "hu":
            if padding is None:
                return Picture(fill_below(values, _PADDING_BELOW_HU), details)
            padding |= values < _PADDING_BELOW_HU
        elif self._stored.photometric == "MONOCHROME1":
            values = rescale(values, -1, self._sum_of_extremes(stored.dtype, transform))
        return Picture(values if padding is None else fill_padding(values, padding), details)

    def _padding_values(self, dtype: np.dtype) -> list[Any]:
        """The stored value that marks padding, or the two ends of a range of them."""
        kind = {"f4": "Float", "f8": "DoubleFloat"}.get(dtype.str[1:], "")
        names = f"{kind}PixelPaddingValue", f"{kind}PixelPaddingRangeLimit"
        given = list(takewhile(self._tags.raw, names))
        if kind:
            return [self._tags.dataset(name)[name].value for name in given]
        # The pixels' sign decides, because writers often give these tags the wrong one.
        return [self._tags.integer(name, signed=self._stored.signed) for name in given]

    def _is_far_below_air(self, stored: list[Any], transform: Tags) -> bool:
        slope, intercept = _rescale_of(transform)
        below = all(value * slope + intercept < _PADDING_BELOW_HU for value in stored)
        return below and not self._tags.raw("ModalityLUTSequence")

    def _modality_values(self, stored: np.ndarray, transform: Tags) -> np.ndarray:
        for table in self._tags.items("ModalityLUTSequence")[:1]:
            order = "<" if table.little_endian else ">"
            count = np.frombuffer(table.raw("LUTDescriptor"), f"{order}u2")[0] or 65536
            first = np.frombuffer(table.raw("LUTDescriptor"), f"{order}{stored.dtype.kind}2")[1]
            data = table.raw("LUTData")
            entries = np.frombuffer(data, f"{order}u{1 if len(data) < 2 * int(count) else 2}")
            return entries.astype(np.uint16).take(stored.astype(np.int64) - first, mode="clip")
        return rescale(stored, *_rescale_of(transform))

    def _sum_of_extremes(self, dtype: np.dtype, transform: Tags) -> float:
        """What to subtract values from, so that inverting keeps them in their own range."""
        if dtype.kind == "f":
            return 0
        span = 2**self._stored.bits
        lowest = -span // 2 if self._stored.signed else 0
        extremes = np.array([lowest, lowest + span - 1], f"{dtype.kind}8")
        return float(self._modality_values(extremes, transform).sum())

    def _apply_palette(self, indices: np.ndarray) -> np.ndarray:
        dataset = self._tags.dataset()
        dataset.file_meta = FileMetaDataset()
        little = self._tags.little_endian
        syntax = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = syntax
        return np.ascontiguousarray(apply_color_lut(indices, dataset)[..., :3])


def _rescale_of(transform: Tags) -> tuple[float, float]:
    [slope] = transform.numbers("RescaleSlope") or [1]
    [intercept] = transform.numbers("RescaleIntercept") or [0]
    return slope or 1, intercept


def _without_pixels(sop_class: str, tags: Tags) -> Exception:
    """A cut image and a report both end without pixels, so the class tells them apart."""
    name = uid.UID(sop_class, config.IGNORE).name
    if "Image Storage" in name or tags.raw("BitsAllocated"):
        return ValueError(f"it is a DICOM image with no pixels, so {CUT_SHORT}")
    if name == sop_class and not tags.text("Modality"):  # Too little is left to know the class.
        return ValueError(CUT_SHORT)
    return NoPicture(f"it is a DICOM file with no picture ({name}).")
