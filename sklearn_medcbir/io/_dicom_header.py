"""The header of a DICOM file, up to its pixels."""

import math
from typing import Any, BinaryIO, NamedTuple

from pydicom import Dataset, uid
from pydicom.datadict import tag_for_keyword
from pydicom.filereader import data_element_generator
from pydicom.tag import Tag

from ._inflate import Inflater
from ._source import file_size

_KEYWORDS = """
    MediaStorageSOPClassUID TransferSyntaxUID SpecificCharacterSet
    SOPClassUID SOPInstanceUID StudyInstanceUID SeriesInstanceUID InstanceNumber
    PatientID IssuerOfPatientID Modality BodyPartExamined ImageType
    ImagePositionPatient ImageOrientationPatient PixelSpacing ImagerPixelSpacing
    Rows Columns NumberOfFrames SamplesPerPixel PhotometricInterpretation PlanarConfiguration
    BitsAllocated BitsStored PixelRepresentation PixelPaddingValue PixelPaddingRangeLimit
    RescaleSlope RescaleIntercept RescaleType ModalityLUTSequence LUTDescriptor LUTData
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
    PixelValueTransformationSequence PlanePositionSequence PlaneOrientationSequence
    PixelMeasuresSequence
""".split()  # noqa: SIM905
_TAGS = {keyword: Tag(tag_for_keyword(keyword) or 0) for keyword in _KEYWORDS}
_PALETTE_TAGS = range(0x00281101, 0x00281225)
_WANTED = frozenset([*map(int, _TAGS.values()), *_PALETTE_TAGS])

_LONGEST_DEFLATED_VALUE = 1 << 28
UNDEFINED_LENGTH = 0xFFFFFFFF
FLOAT_PIXEL_TAGS = (0x7FE00008, 0x7FE00009)
_PIXEL_TAGS = frozenset([*FLOAT_PIXEL_TAGS, 0x7FE00010])


class Tags:
    """The elements of a data set, read from their bytes.

    pydicom's own conversion takes longer than reading the pixels, and warns of every harmless
    breach of the standard, such as an id that is too long.
    """

    def __init__(self, elements: dict[int, Any], little_endian: bool = True) -> None:
        self._elements = elements
        self.little_endian = little_endian

    def raw(self, keyword: str) -> Any:
        element = self._elements.get(int(_TAGS[keyword]))
        return None if element is None else element.value

    def text(self, keyword: str) -> str:
        value = self.raw(keyword) or b""
        if not value.isascii() or b"\x1b" in value:  # Only then does the character set matter.
            return str(self.dataset().get(keyword))
        return value.decode().strip(" \0")

    def numbers(self, keyword: str, count: int = 1) -> list[float] | None:
        """A decimal string's values, or None unless it holds ``count`` finite numbers."""
        try:
            values = [float(part) for part in self.text(keyword).replace(",", ".").split("\\")]
        except ValueError:
            return None
        return values if len(values) == count and all(map(math.isfinite, values)) else None

    def short(self, keyword: str, *, signed: bool = False) -> int | None:
        value = self.raw(keyword)
        order: Any = "little" if self.little_endian else "big"
        return int.from_bytes(value[:2], order, signed=signed) if value else None

    def items(self, keyword: str) -> list["Tags"]:
        """The items of a sequence."""
        if not self.raw(keyword):
            return []
        return [
            Tags({int(tag): element for tag, element in item.items()}, self.little_endian)
            for item in self.dataset()[_TAGS[keyword]].value
        ]

    def dataset(self) -> Dataset:
        return Dataset({Tag(tag): element for tag, element in self._elements.items()})


class PixelElement(NamedTuple):
    tag: int
    vr: str | None
    offset: int
    length: int


class Header(NamedTuple):
    tags: Tags
    syntax: str
    inflater: Inflater | None
    pixels: PixelElement | None


def read_header(file: BinaryIO) -> Header:
    """Read the elements that we use, and find the pixels without reading them."""
    file.seek(132 if file.read(132)[128:] == b"DICM" else 0)
    longest = file_size(file)

    def too_long(length: int) -> bool:
        """Whether pydicom would allocate more for a value than the file can hold."""
        return longest < length != UNDEFINED_LENGTH

    elements = _read_elements(file, True, lambda tag, _, size: tag >> 16 != 2 or too_long(size))
    syntax = Tags(elements).text("TransferSyntaxUID")
    inflater = None
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        inflater = Inflater(file.tell(), gzip=False)
        file, longest = inflater.open(file), _LONGEST_DEFLATED_VALUE
    little_endian = syntax != uid.ExplicitVRBigEndian if syntax else _peek(file)[:2] != b"\0\x08"
    found = []

    def at_pixels(tag: int, vr: str | None, length: int) -> bool:
        if (number := int(tag)) in _PIXEL_TAGS:
            found.append(PixelElement(number, vr, file.tell(), length))
        return bool(found) or too_long(length)

    elements |= _read_elements(file, little_endian, at_pixels)
    return Header(Tags(elements, little_endian), syntax, inflater, found[0] if found else None)


def _peek(file: BinaryIO) -> bytes:
    start = file.read(6)
    file.seek(-len(start), 1)
    return start


def _read_elements(file: BinaryIO, little_endian: bool, stop_when: Any) -> dict[int, Any]:
    # Files do not always use the encoding that they declare, so look.
    vr = _peek(file)[4:]
    implicit = not (vr.isalpha() and vr.isupper())
    elements = data_element_generator(file, implicit, little_endian, stop_when)
    return {tag: element for element in elements if (tag := int(element.tag)) in _WANTED}
