"""Telling a file's format from its first bytes. A format's library loads on first use."""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from .._reader import NoPicture, Reader, UnreadFormat

HEAD_SIZE = 4096
HEADER_ENDINGS = (".hdr", ".hdr.gz", ".mhd", ".mha", ".nhdr")

# How files begin, and the module and the name of what opens them.
_SIGNATURES = [
    (re.compile(pattern, re.DOTALL), module, reader)
    for pattern, module, reader in (
        # First, because the preamble of a DICOM file may be a TIFF header.
        (rb".{128}DICM", "dicom", "open_dicom"),
        (rb"\xff\xd8\xff", "jpeg", "JpegReader"),
        (rb"\x89PNG\r\n\x1a\n", "png", "PngReader"),
        (rb"II[*+]\0|MM\0[*+]", "tiff", "TiffReader"),
        (rb".{344}n[+i]1\0|.{4}n[+i]2\0|\x5c\x01\0\0|\0\0\x01\x5c", "nifti", "NiftiReader"),
        (rb"NRRD000", "nrrd", "NrrdReader"),
        (rb"(\w+ *=[^\n]*\n\s*){0,40}DimSize *=", "metaimage", "MetaImageReader"),
        (rb"BM.{13}\0\0\0|GIF8[79]a|RIFF.{4}WEBP", "pillow", "PillowReader"),
    )
]
_IMAGE_ENDINGS = (
    *(".dcm", ".dicom", ".ima", ".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", ".svs"),
    *(".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".gif", ".webp", ".jp2", ".pgm", ".ppm"),
)
_UNREAD = {
    "raw pixels with no header": (".raw", ".img"),
    "NumPy": (".npy", ".npz"),
    "HDF5 or MATLAB": (".h5", ".hdf5", ".mat"),
    "MINC": (".mnc", ".mnc.gz"),
    "FreeSurfer MGH": (".mgh", ".mgz"),
    "Philips PAR/REC": (".par",),
    "AFNI": (".head",),
    "a microscope's own": (".czi", ".lif", ".nd2", ".oib", ".vsi", ".ims", ".mrc"),
    "a slide scanner's own": (".mrxs", ".isyntax", ".vms", ".kfb"),
    "HEIF or JPEG XL": (".heic", ".heif", ".jxl"),
    "video": (".avi", ".mp4", ".mov", ".mpg", ".mpeg", ".mkv", ".wmv"),
    "compressed DICOM": (".dcm.gz",),
}
_APPLE_COMPANION = b"\x00\x05\x16\x07"


def reader_for(name: str, head: bytes) -> Callable[[BinaryIO], Reader]:
    """The reader for a file that begins with ``head``."""
    lower = name.lower()
    if head.startswith(_APPLE_COMPANION):
        raise NoPicture("it holds what macOS notes about another file.")
    if lower.endswith((".raw", ".zraw", ".raw.gz", ".img", ".img.gz")) and _has_header(name):
        raise NoPicture("it holds the pixels of the header beside it. Read the header's file.")
    if head.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            inflated = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, 348)
            if _by_signature(inflated) == ("nifti", "NiftiReader"):
                head = inflated
    if known := _by_signature(head):
        return _load(*known)
    for kind, endings in _UNREAD.items():
        if lower.endswith(endings):
            raise UnreadFormat(f"its format ({kind}) is not read. Convert it to NIfTI or TIFF.")
    from .pillow import PillowReader, is_for_pillow

    if is_for_pillow(name):
        return PillowReader
    if lower.endswith(_IMAGE_ENDINGS):
        content = "holds something else" if head else "is empty"
        raise ValueError(f"it is named as an image but {content}. Copy or export it again.")
    raise NoPicture("it is no image file.")


def _by_signature(head: bytes) -> tuple[str, str] | None:
    for pattern, module, reader in _SIGNATURES:
        if pattern.match(head):
            return module, reader
    return ("dicom", "open_dicom") if _is_bare_dicom(head) else None


@cache
def _load(module: str, reader: str) -> Callable[[BinaryIO], Reader]:
    return getattr(import_module(f"{__name__}.{module}"), reader)


def _has_header(name: str) -> bool:
    path = Path(name.removesuffix(".gz"))
    endings = (*HEADER_ENDINGS, *map(str.upper, HEADER_ENDINGS))
    if any(path.with_name(path.stem + ending).exists() for ending in endings):
        return True
    return "raw" in path.suffix and any(path.parent.glob("*.[mn]hd*"))  # These may name any file.


def _is_bare_dicom(head: bytes) -> bool:
    """Whether a file with no preamble begins with an early element of group 2 or 8."""
    for order in ("little", "big"):
        group, element = (int.from_bytes(head[at : at + 2], order) for at in (0, 2))
        if len(head) >= 16 and group in (2, 8) and element <= 0x20:
            explicit = head[4:6] in (b"UL", b"OB", b"UI", b"CS", b"DA", b"TM", b"SH", b"LO")
            return explicit or (order == "little" and 0 < int.from_bytes(head[4:8], order) < 256)
    return False
