"""Random access into a deflate or gzip stream, in bounded memory."""

import io
import zlib
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ._source import CUT_SHORT, file_size

_CHUNK = 1 << 15
_MAX_MARKS = 64  # Up to 72 KB each.
_RECENT_MARKS = 8  # Enough for as many threads, each going through its own run of frames.
_BEST_RATIO = 1032  # Deflate cannot shrink anything further.


class _Mark(NamedTuple):
    """A place from which inflating can go on. Its state is only ever copied."""

    inflated: int
    compressed: int
    state: Any


class Inflater:
    """Reads any range of a stream's content, starting from the nearest place seen before.

    The marks are replaced whole and never changed, so threads need no lock: at worst one
    loses a mark that another has just made.
    """

    def __init__(self, start: int, *, gzip: bool) -> None:
        self._gzip = gzip
        self._marks: tuple[_Mark, ...] = (_Mark(0, start, self._new_state()),)
        self._recent: tuple[_Mark, ...] = ()
        self._spacing = 1 << 18

    def _new_state(self) -> Any:
        return zlib.decompressobj(zlib.MAX_WBITS | 16 if self._gzip else -zlib.MAX_WBITS)

    def read_into(self, file: BinaryIO, offset: int, out: memoryview) -> int:
        """Fill ``out`` from ``offset``, and return how many bytes there were."""
        behind = (mark for mark in self._marks + self._recent if mark.inflated <= offset)
        at, compressed, state = max(behind, key=lambda mark: mark.inflated)
        state, end = state.copy(), offset + len(out)
        while at < end:
            file.seek(compressed)
            data = file.read(_CHUNK)
            if state.eof:
                if not (self._gzip and data.startswith(b"\x1f\x8b")):
                    break
                state = self._new_state()  # A gzip file may be several streams in a row.
            wanted = (offset if at < offset else end) - at
            piece = state.decompress(data, min(wanted, 8 * _CHUNK))
            if not (piece or data or state.eof):
                raise ValueError(CUT_SHORT)
            compressed += len(data) - len(state.unused_data if state.eof else state.unconsumed_tail)
            if at >= offset:
                out[at - offset : at - offset + len(piece)] = piece
            at += len(piece)
            if at >= self._marks[-1].inflated + self._spacing:
                self._add_mark(_Mark(at, compressed, state.copy()))
        self._recent = (*self._recent[1 - _RECENT_MARKS :], _Mark(at, compressed, state))
        return max(0, at - offset)

    def _add_mark(self, mark: _Mark) -> None:
        marks = self._marks
        if len(marks) >= _MAX_MARKS:
            marks = marks[::2]
            self._spacing *= 2
        self._marks = (*marks, mark)

    def read_exactly(self, file: BinaryIO, offset: int, size: int) -> np.ndarray:
        """The ``size`` bytes at ``offset``, as a writable uint8 array."""
        if offset + size > _BEST_RATIO * file_size(file):
            raise ValueError(CUT_SHORT)
        data = np.empty(size, np.uint8)
        if self.read_into(file, offset, data.data) != size:
            raise ValueError(CUT_SHORT)
        return data

    def open(self, file: BinaryIO) -> BinaryIO:
        """The content as a file, for the parser of a header."""
        return io.BufferedReader(_InflatedFile(self, file), 4096)


class _InflatedFile(io.RawIOBase):
    def __init__(self, inflater: Inflater, file: BinaryIO) -> None:
        self._inflater, self._file, self._at = inflater, file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = {io.SEEK_SET: 0, io.SEEK_CUR: self._at}[whence] + offset
        return self._at

    def readinto(self, buffer: Any) -> int:
        count = self._inflater.read_into(self._file, self._at, memoryview(buffer))
        self._at += count
        return count
