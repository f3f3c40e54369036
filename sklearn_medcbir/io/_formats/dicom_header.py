"""The header of a DICOM file, up to its pixels. pydicom parses it."""

import math
import zlib
from io import BytesIO
from typing import Any, BinaryIO, NamedTuple

from pydicom import Dataset, uid
from pydicom.datadict import keyword_dict
from pydicom.filereader import data_element_generator
from pydicom.tag import Tag

from .._reader import file_size

UNDEFINED_LENGTH = 0xFFFFFFFF
PIXEL_KEYWORDS = {
    keyword_dict[name]: name for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
}
_LONGEST_DEFLATED_VALUE = 1 << 28
_LARGEST_SLICE = 1 << 21
_GZIP_HEADER = b"\x1f\x8b\x08" + bytes(7)


class Tags:
    """The elements of a data set, read from their bytes.

    pydicom's own conversion takes longer than reading the pixels, and warns of every harmless
    breach of the standard, such as an id that is too long.
    """

    def __init__(self, elements: dict[int, Any], little_endian: bool = True) -> None:
        self._elements = elements
        self.little_endian = little_endian

    def raw(self, keyword: str) -> Any:
        element = self._elements.get(keyword_dict[keyword])
        return None if element is None else element.value

    def text(self, keyword: str) -> str:
        value = self.raw(keyword) or b""
        if not value.isascii() or b"\x1b" in value:  # Only then does the character set matter.
            return str(self.dataset(keyword).get(keyword))
        return value.decode().strip(" \0")

    def numbers(self, keyword: str, count: int = 1) -> list[float] | None:
        """A decimal string's values, or None unless it holds ``count`` finite numbers."""
        if not (value := self.raw(keyword)):
            return None
        try:
            values = list(map(float, value.replace(b",", b".").strip(b"\0").split(b"\\")))
        except ValueError:
            return None
        return values if len(values) == count and all(map(math.isfinite, values)) else None

    def integer(self, keyword: str, *, size: int = 2, signed: bool = False) -> int | None:
        value = self.raw(keyword)
        order: Any = "little" if self.little_endian else "big"
        return int.from_bytes(value[:size], order, signed=signed) if value else None

    def items(self, keyword: str) -> list["Tags"]:
        """The items of a sequence."""
        if not self.raw(keyword):
            return []
        return [
            Tags({int(tag): element for tag, element in item.items()}, self.little_endian)
            for item in self.dataset(keyword)[keyword].value
        ]

    def dataset(self, keyword: str | None = None) -> Dataset:
        """The elements as pydicom converts them: all, or what it needs for one ``keyword``."""
        tags = [keyword_dict[keyword], 0x00080005] if keyword else list(self._elements)
        return Dataset({Tag(tag): self._elements[tag] for tag in tags if tag in self._elements})


class PixelElement(NamedTuple):
    keyword: str
    vr: str | None
    offset: int
    length: int


class DicomHeader(NamedTuple):
    tags: Tags
    syntax: str
    inflated: BinaryIO | None  # The data set of a deflated file. Offsets then count in this.
    pixels: PixelElement | None


def read_header(file: BinaryIO) -> DicomHeader:
    """Read the elements, and find the pixels without reading them."""
    file.seek(132 if file.read(132)[128:] == b"DICM" else 0)
    longest, found = file_size(file), []

    # A false length stops the parser, which would otherwise allocate that much.
    def after_meta(tag: int, vr: str | None, length: int) -> bool:
        return tag >> 16 != 2 or longest < length != UNDEFINED_LENGTH

    def at_pixels(tag: int, vr: str | None, length: int) -> bool:
        if keyword := PIXEL_KEYWORDS.get(int(tag)):
            found.append(PixelElement(keyword, vr, file.tell(), length))
        return bool(keyword) or longest < length != UNDEFINED_LENGTH

    elements = _read_elements(file, True, after_meta)
    syntax, inflated = Tags(elements).text("TransferSyntaxUID"), None
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        file = inflated = _inflate(file.read())
        longest = _LONGEST_DEFLATED_VALUE
    little_endian = syntax != uid.ExplicitVRBigEndian if syntax else _peek(file)[:2] != b"\0\x08"
    elements |= _read_elements(file, little_endian, at_pixels)
    return DicomHeader(Tags(elements, little_endian), syntax, inflated, found[0] if found else None)


def _inflate(deflated: bytes) -> BinaryIO:
    """The content as a file. A slice is inflated at once, and a volume as far as it is read."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    start = inflater.decompress(deflated, _LARGEST_SLICE)
    if len(start) < _LARGEST_SLICE:
        return BytesIO(start)
    from indexed_gzip import IndexedGzipFile

    as_gzip = BytesIO(_GZIP_HEADER + deflated + bytes(8))  # Deflated DICOM has no checksum.
    return IndexedGzipFile(as_gzip, spacing=1 << 20, buffer_size=1 << 21, skip_crc_check=True)


def _peek(file: BinaryIO) -> bytes:
    start = file.read(6)
    file.seek(-len(start), 1)
    return start


def _read_elements(file: BinaryIO, little_endian: bool, stop_when: Any) -> dict[int, Any]:
    # Files do not always use the encoding that they declare, so look.
    vr = _peek(file)[4:]
    implicit = not (vr.isalpha() and vr.isupper())
    elements = data_element_generator(file, implicit, little_endian, stop_when)
    return {int(element.tag): element for element in elements}
