"""From a path to the reader of its format, with errors that name the file."""

import logging
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from ..utils.recent import RecentlyUsed
from ._formats import HEAD_SIZE, HEADER_ENDINGS, reader_for
from ._reader import CUT_SHORT, NoPicture, Reader, UnreadFormat
from ._types import ImageReadError, NotAnImageError, PathLike, UnreadFormatError

_BUFFER_BYTES = 8192  # Newer Pythons would read 128 KB at each look at a header.
_READER_BYTES = 1 << 20  # What a kept reader counts for, at the least.
_readers: RecentlyUsed[tuple[object, Reader]] = RecentlyUsed(128 * _READER_BYTES)

# Libraries log each oddity of each file. Those that matter become our errors.
_open_files = ContextVar("open_files", default=0)
for _library in ("imagecodecs", "nibabel.global", "pydicom", "tifffile", "PIL.TiffImagePlugin"):
    logging.getLogger(_library).addFilter(lambda record: _open_files.get() <= 0)


@contextmanager
def open_reader(path: PathLike, *, keep: bool = False) -> Iterator[tuple[Reader, BinaryIO]]:
    """Open a file. Whatever goes wrong inside the block becomes an ``ImageReadError``.

    The reader is remembered for the next call if the file has several frames, or with ``keep``.
    """
    name = os.fspath(path)
    _open_files.set(_open_files.get() + 1)
    try:
        if not stat.S_ISREG(os.stat(name).st_mode):  # noqa: PTH116
            raise ValueError("it is no file. List a folder first (datasets.load_folder in Python).")
        with open(name, "rb", buffering=_BUFFER_BYTES) as file:  # noqa: PTH123
            yield _reader(name, file, keep), file
    except NoPicture as error:
        kind = UnreadFormatError if isinstance(error, UnreadFormat) else NotAnImageError
        raise kind(path, str(error)) from None
    except MemoryError as error:
        raise ImageReadError(path, "it does not fit in memory.") from error
    except Exception as error:  # Parsers and codecs raise every kind of error at damage.
        raise ImageReadError(path, _reason(error)) from error
    finally:
        _open_files.set(_open_files.get() - 1)


def companions(path: PathLike) -> list[Path]:
    """List the other files that hold the pixels of a header, such as the .raw of a .mhd.

    An image has changed if one of its companions has. Only files that are named as headers are
    opened, so this costs nothing for the rest. A header that cannot be read has no companions.

    Examples
    --------
    >>> from sklearn_medcbir.io import companions
    >>> companions("slice.dcm")
    []
    """
    if not os.fspath(path).lower().endswith(HEADER_ENDINGS):
        return []
    try:
        with open_reader(path) as (reader, _):
            return list(reader.other_files)
    except ImageReadError:
        return []


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}."
    if isinstance(error, EOFError):
        return CUT_SHORT
    if type(error) is ValueError:
        return str(error)
    return f"it is damaged ({type(error).__name__}: {error}). Copy or export it again."


def _reader(name: str, file: BinaryIO, keep: bool) -> Reader:
    head = file.read(HEAD_SIZE)
    before = os.fstat(file.fileno())
    known = _readers.get(name)
    if known and known[0] == _fingerprint(file, head, before, known[1]):
        return known[1]
    file.seek(0)
    reader = reader_for(name, head)(file)
    if keep or reader.n_frames > 1:
        kept = _fingerprint(file, head, before, reader), reader
        _readers.put(name, kept, max(reader.bytes_held, _READER_BYTES))
    return reader


def _fingerprint(file: BinaryIO, head: bytes, status: os.stat_result, reader: Reader) -> object:
    """What changes when a file does. Its two ends count, because time stamps can be coarse."""
    others = [other.stat() for other in reader.other_files if other.exists()]
    stamps = [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in (status, *others)]
    file.seek(max(0, status.st_size - HEAD_SIZE))
    return stamps, head, file.read(HEAD_SIZE)
