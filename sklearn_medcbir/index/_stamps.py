"""Telling whether a file or an array is the one that was indexed."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from .store import Database, FileRow

_BLOCK_BYTES, _MOST_BLOCKS = 2**16, 256
PIXEL_HASH = "xxh3_128"
_HASHES: dict[str, Any] = {PIXEL_HASH: xxhash.xxh3_128, "sha256": hashlib.sha256}


class Stamp(NamedTuple):
    """What the file system says of a file. While it stays the same, so does the content."""

    size: int
    mtime_ns: int
    inode: int
    ctime_ns: int


def stamp_of(path: Path) -> Stamp:
    """The stamp of a file, with the files that hold its pixels folded in."""
    found, *others = map(os.stat, _parts_of(path))
    size, mtime_ns, ctime_ns = found.st_size, found.st_mtime_ns, found.st_ctime_ns
    for other in others:
        size += other.st_size
        mtime_ns, ctime_ns = mtime_ns ^ other.st_mtime_ns >> 1, ctime_ns ^ other.st_ctime_ns >> 1
    return Stamp(size, mtime_ns, inode_of(found), ctime_ns)


def inode_of(found: os.stat_result) -> int:
    return found.st_ino % 2**63  # SQLite's integers end there.


def digest_of(path: Path) -> bytes:
    """A hash of a file's content. Of a file over 16 MB, it takes 16 MB from all over it."""
    digest = xxhash.xxh3_128()
    for part in _parts_of(path):
        with part.open("rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            if size <= _BLOCK_BYTES * _MOST_BLOCKS:
                digest.update(file.readall())
                continue
            for at in range(_MOST_BLOCKS):
                file.seek((size - _BLOCK_BYTES) * at // (_MOST_BLOCKS - 1))
                digest.update(file.read(_BLOCK_BYTES))
    return digest.digest()


def pixel_hash(pixels: np.ndarray, hash_name: str) -> bytes:
    digest = _HASHES[hash_name](f"{pixels.dtype.str}{pixels.shape}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.digest()[:16]


def hash_name_of(db: Database) -> str:
    """An index that began in format 1 keeps its slower hash, as its arrays cannot be read again."""
    return db.get("pixel_hash") or "sha256"


def has_stamp(row: FileRow, stamp: Stamp) -> bool:
    """Whether a file is untouched. Format 1 recorded only the size and the modification time."""
    if row.inode is None:
        return (row.size, row.mtime_ns) == stamp[:2]
    return (row.size, row.mtime_ns, row.inode, row.ctime_ns) == stamp


def is_same_file(row: FileRow, path: Path, stamp: Stamp | None = None) -> bool:
    """Whether the file at a path has the content that was indexed.

    A file that was copied or touched gets another stamp, and then its content decides.
    """
    try:
        stamp = stamp or stamp_of(path)
        if has_stamp(row, stamp):
            return True
        is_hashed_whole = stamp.size <= _BLOCK_BYTES * _MOST_BLOCKS
        if row.size != stamp.size or not (is_hashed_whole or row.mtime_ns == stamp.mtime_ns):
            return False
        return row.digest is not None and row.digest == _digest_while(path, stamp)
    except OSError:
        return False


def seems_same_file(row: FileRow, path: Path) -> bool:
    """As ``is_same_file``. Where format 1 left no digest, a copy that kept its time passes."""
    return is_same_file(row._replace(inode=None) if row.digest is None else row, path)


def is_absent(path: Path) -> bool:
    """Whether there is surely nothing at a path."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


@lru_cache(maxsize=1024)
def _digest_while(path: Path, stamp: Stamp) -> bytes:
    return digest_of(path)


def _parts_of(path: Path) -> list[Path]:
    from ..io import companions  # A command that only looks at an index need not wait for this.

    return [path, *companions(path)]
