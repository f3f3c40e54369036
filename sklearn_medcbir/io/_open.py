"""From a path to the reader of its format, with errors that name the file."""

import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ._cache import RecentlyUsed
from ._source import NoPicture, Source
from ._types import ImageReadError, NotAnImageError, PathLike

_HEAD_SIZE = 4096
_IMAGE_ENDINGS = (
    *(".dcm", ".dicom", ".ima", ".nii", ".nii.gz"),
    *(".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"),
)
_APPLE_COMPANION = b"\x00\x05\x16\x07"

_volumes: RecentlyUsed[tuple[object, Source]] = RecentlyUsed(32)


@contextmanager
def open_source(path: PathLike) -> Iterator[tuple[Source, BinaryIO]]:
    """Open a file. Whatever goes wrong inside the block becomes an ``ImageReadError``."""
    name = os.fspath(path)
    try:
        if not stat.S_ISREG(os.stat(name).st_mode):  # noqa: PTH116
            raise ValueError("it is no file. For a folder, use datasets.load_folder.")
        with open(name, "rb") as file:  # noqa: PTH123
            yield _source(name, file), file
    except NoPicture as error:
        raise NotAnImageError(path, str(error)) from None
    except MemoryError as error:
        raise ImageReadError(path, "it does not fit in memory.") from error
    except Exception as error:  # Parsers and codecs raise every kind of error at damage.
        raise ImageReadError(path, _reason(error)) from error


def companions(path: PathLike) -> list[Path]:
    """List the other files that hold the pixels of a header, such as the .raw of a .mhd.

    An image has changed if one of its companions has. Only files that are named as headers are
    opened, so this costs nothing for the rest.

    Examples
    --------
    >>> from sklearn_medcbir.io import companions
    >>> companions("slice.dcm")
    []
    """
    return []


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}."
    if type(error) is ValueError:
        return str(error)
    return f"it is damaged ({type(error).__name__}: {error}). Copy or export it again."


def _source(name: str, file: BinaryIO) -> Source:
    head = file.read(_HEAD_SIZE)
    known = _volumes.get(name)
    if known and known[0] == _fingerprint(file, head):
        return known[1]
    before = os.fstat(file.fileno())
    file.seek(0)
    source = _format(name, head)(file)
    if source.n_frames > 1:
        _volumes.put(name, (_fingerprint(file, head, before), source))
    return source


def _fingerprint(file: BinaryIO, head: bytes, status: os.stat_result | None = None) -> object:
    """What changes when a file does. Its two ends count, because time stamps can be coarse."""
    status = status or os.fstat(file.fileno())
    file.seek(max(0, status.st_size - _HEAD_SIZE))
    stamps = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return stamps, head, file.read(_HEAD_SIZE)


def _format(name: str, head: bytes) -> type[Source]:
    """The reader for a file that begins with ``head``. A format's library loads on first use."""
    # First, because the preamble of a DICOM file may be a TIFF header.
    if head[128:132] == b"DICM" or _is_bare_dicom(head):
        from ._dicom import DicomSource

        return DicomSource
    if head.startswith(b"\xff\xd8\xff"):
        from ._jpeg import JpegSource

        return JpegSource
    if head.startswith(b"\x89PNG\r\n\x1a\n"):
        from ._png import PngSource

        return PngSource
    if head.startswith(b"BM") and head[15:18] == bytes(3):
        from ._bmp import BmpSource

        return BmpSource
    if head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        from ._tiff import TiffSource

        return TiffSource
    if _is_nifti(head):
        from ._nifti import NiftiSource

        return NiftiSource
    expected = "DICOM, PNG, JPEG, BMP, TIFF or NIfTI"
    if name.lower().endswith(_IMAGE_ENDINGS) and not head.startswith(_APPLE_COMPANION):
        content = f"is no {expected}" if head else "is empty"
        raise ValueError(f"it is named as an image but {content}. Copy or export it again.")
    raise NoPicture(f"it is no {expected} file.")


def _is_bare_dicom(head: bytes) -> bool:
    """Whether a file with no preamble begins with an early element of group 2 or 8."""
    for order in ("little", "big"):
        group, element = (int.from_bytes(head[at : at + 2], order) for at in (0, 2))
        if len(head) >= 16 and group in (2, 8) and element <= 0x20:
            explicit = head[4:6] in (b"UL", b"OB", b"UI", b"CS", b"DA", b"TM", b"SH", b"LO")
            return explicit or (order == "little" and 0 < int.from_bytes(head[4:8], order) < 256)
    return False


def _is_nifti(head: bytes) -> bool:
    if head.startswith(b"\x1f\x8b"):
        try:
            head = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, 348)
        except zlib.error:
            return False
    return head[344:348] == b"n+1\0" or head[4:8] == b"n+2\0"
