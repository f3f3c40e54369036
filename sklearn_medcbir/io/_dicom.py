"""DICOM: from stored values to the modality's units."""

from dataclasses import replace
from typing import BinaryIO

import numpy as np
from pydicom import FileMetaDataset, config, uid
from pydicom.pixels import apply_color_lut

from . import _dicom_details as meaning
from ._dicom_header import Tags, read_header
from ._dicom_pixels import StoredPixels
from ._source import CUT_SHORT, NoPicture, Source
from ._types import FrameDetails, Picture
from ._values import fill_non_finite, fill_padding, rescale, unit_of

# The padding tag is often absent or wrong, and nothing real is this far below air.
_PADDING_BELOW_HU = -1500
_NOT_PICTURES = ("RTDOSE", "SEG")
_NOT_PICTURE_CLASSES = (uid.RTDoseStorage, uid.SegmentationStorage)
_GROUPS = (
    "PixelValueTransformationSequence",
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
)


class DicomSource(Source):
    def __init__(self, file: BinaryIO) -> None:
        header = read_header(file)
        self._tags = tags = header.tags
        sop_class = tags.text("SOPClassUID") or tags.text("MediaStorageSOPClassUID")
        if sop_class in _NOT_PICTURE_CLASSES or tags.text("Modality") in _NOT_PICTURES:
            raise NoPicture("it is a dose grid or a segmentation, not a picture of the patient.")
        if header.pixels is None:
            raise _without_pixels(sop_class, tags)
        self._stored = StoredPixels(file, header, header.pixels)
        self.n_frames = self._stored.n_frames
        shared = tags.items("SharedFunctionalGroupsSequence")
        self._shared = (
            _groups(shared[0], [tags] * len(_GROUPS)) if shared else [tags] * len(_GROUPS)
        )
        self._per_frame = tags.items("PerFrameFunctionalGroupsSequence")

    def check_complete(self, file: BinaryIO) -> None:
        self._stored.check_complete(file)

    def details(self, index: int) -> FrameDetails:
        return self._describe(index)[0]

    def _describe(self, index: int) -> tuple[FrameDetails, Tags, str | None]:
        """A frame's details, the tags with its rescale, and its unit if the header settles it."""
        tags, stored, groups = self._tags, self._stored, self._shared
        if index < len(self._per_frame):
            groups = _groups(self._per_frame[index], groups)
        transform, place, plane, measures = groups
        grey = stored.channels == 1 and stored.photometric != "PALETTE COLOR"
        unit = meaning.unit(tags, transform, stored.bits) if grey else "relative"
        spacing = measures.numbers("PixelSpacing", 2) or tags.numbers("ImagerPixelSpacing", 2)
        number = tags.numbers("InstanceNumber")
        details = FrameDetails(
            patient=meaning.patient(tags),
            study=tags.text("StudyInstanceUID") or None,
            series=tags.text("SeriesInstanceUID") or None,
            instance=tags.text("SOPInstanceUID") or None,
            modality=tags.text("Modality") or None,
            body_part=tags.text("BodyPartExamined") or None,
            position=meaning.position(
                place.numbers("ImagePositionPatient", 3),
                plane.numbers("ImageOrientationPatient", 6),
            ),
            number=int(number[0]) if number else None,
            spacing=(spacing[0], spacing[1]) if spacing else None,
            shape=stored.shape,
            unit=unit or "relative",
            localizer=meaning.is_localizer(tags),
        )
        return details, transform, unit

    def picture(self, file: BinaryIO, index: int) -> Picture:
        details, transform, unit = self._describe(index)
        stored = self._stored.frame(file, index)
        if stored.ndim == 3:
            return Picture(stored, details)
        if self._stored.photometric == "PALETTE COLOR":
            return Picture(self._apply_palette(stored), details)
        padding = self._declared_padding(stored)
        values = self._modality_values(fill_non_finite(stored), transform)
        if unit is None:
            details = replace(details, unit=unit_of(values))
        if details.unit == "hu":
            if values.min() < _PADDING_BELOW_HU:
                outside = values < _PADDING_BELOW_HU
                padding = outside if padding is None else padding | outside
        elif self._stored.photometric == "MONOCHROME1":
            values = rescale(values, -1, self._sum_of_extremes(stored.dtype, transform))
        return Picture(values if padding is None else fill_padding(values, padding), details)

    def _declared_padding(self, stored: np.ndarray) -> np.ndarray | None:
        # The pixels' sign decides, because writers often give these tags the wrong one.
        first = self._tags.short("PixelPaddingValue", signed=self._stored.signed)
        last = self._tags.short("PixelPaddingRangeLimit", signed=self._stored.signed)
        if first is None:
            return None
        if last is None:
            return stored == first
        return (stored >= min(first, last)) & (stored <= max(first, last))

    def _modality_values(self, stored: np.ndarray, transform: Tags) -> np.ndarray:
        for table in self._tags.items("ModalityLUTSequence")[:1]:
            order = "<" if table.little_endian else ">"
            count = np.frombuffer(table.raw("LUTDescriptor"), f"{order}u2")[0] or 65536
            first = np.frombuffer(table.raw("LUTDescriptor"), f"{order}{stored.dtype.kind}2")[1]
            data = table.raw("LUTData")
            entries = np.frombuffer(data, f"{order}u{1 if len(data) < 2 * int(count) else 2}")
            return entries.astype(np.uint16).take(stored.astype(np.int64) - first, mode="clip")
        [slope] = transform.numbers("RescaleSlope") or [1]
        [intercept] = transform.numbers("RescaleIntercept") or [0]
        return rescale(stored, slope or 1, intercept)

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


def _groups(item: Tags, defaults: list[Tags]) -> list[Tags]:
    """The functional groups that we use, each from ``item`` if it has it."""
    return [(item.items(name) or [other])[0] for name, other in zip(_GROUPS, defaults, strict=True)]


def _without_pixels(sop_class: str, tags: Tags) -> Exception:
    """A cut image and a report both end without pixels, so the class tells them apart."""
    name = uid.UID(sop_class, config.IGNORE).name
    if "Image Storage" in name or tags.raw("BitsAllocated"):
        return ValueError(f"it is a DICOM image with no pixels, so {CUT_SHORT}")
    if name == sop_class and not tags.text("Modality"):  # Too little is left to know the class.
        return ValueError(CUT_SHORT)
    return NoPicture(f"it is a DICOM file with no picture ({name}).")
