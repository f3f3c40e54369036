"""The files that items come from, and the folders that their paths start from."""

from collections.abc import Collection, Sequence
from itertools import starmap
from typing import Any, NamedTuple

from ._database import FORMAT_VERSION, Database
from ._table import Table, storable


class RootRow(NamedTuple):
    """A folder that stored paths start from."""

    id: int
    absolute: bytes
    relative: bytes  # The way to it from the index.
    inode: int | None = None
    options: str | None = None  # JSON, if it was indexed as a folder and not through a list.


class FileRow(NamedTuple):
    """A file, or an array, which has no root and whose path is its pixel hash and a copy number."""

    id: int  # It counts from 1, and is never used again.
    root: int | None
    path: bytes
    status: str = "image"  # Or "skipped", "failed" or "mask".
    reason: str | None = None
    size: int | None = None
    mtime_ns: int | None = None
    inode: int | None = None
    ctime_ns: int | None = None
    digest: bytes | None = None  # A hash of the content.
    mount_depth: int | None = None  # How many folders lie between it and the top of its drive.
    n_frames: int | None = None
    n_tiles: int | None = None
    reading: int = FORMAT_VERSION  # The format by whose rules it was read.
    in_folder: bool = False  # Whether it was judged as a part of its folder, and so as a mask.
    former_items: str | None = None  # JSON: what the caller said of it, until it is read again.


ROOTS = Table("roots", RootRow._fields)
FILES = Table("files", FileRow._fields, numbered=("root",), bucketed=("path", "inode"))


def all_roots(db: Database) -> list[RootRow]:
    return sorted(starmap(RootRow, ROOTS.select(db)))


def put_root(db: Database, root: RootRow) -> None:
    if root not in ROOTS.find(db, "id", [root.id]):
        ROOTS.replace(db, [root])


def erase_empty_roots(db: Database) -> None:
    query = "SELECT id FROM roots WHERE NOT EXISTS (SELECT 1 FROM files WHERE root = roots.id)"
    ROOTS.erase(db, db.column(query))


def erase_unused_arrays(db: Database) -> None:
    """Erase the arrays that a stopped update was given and did not store."""
    unused = "root IS NULL AND NOT EXISTS (SELECT 1 FROM items WHERE file = files.id)"
    FILES.erase(db, db.column(f"SELECT id FROM files WHERE {unused}"))


def new_file_ids(db: Database, count: int) -> range:
    first = db.count_up("last_file", count) + 1
    return range(first, first + count)


def find_files(db: Database, field: str, values: Collection[Any]) -> list[FileRow]:
    """The files in which a field has one of the values."""
    return list(starmap(FileRow, FILES.find(db, field, values)))


def sample_files(db: Database, root: int, count: int) -> list[FileRow]:
    """At most ``2 * count`` image files of a root: the first and the last that were stored."""
    query = f"SELECT {', '.join(FILES.columns)} FROM files WHERE root = ? AND status = 'image'"
    first = db.execute(f"{query} ORDER BY row LIMIT ?", (root, count))
    last = db.execute(f"{query} ORDER BY row DESC LIMIT ?", (root, count))
    return list(starmap(FileRow, dict.fromkeys([*first, *last])))


def put_files(db: Database, files: Sequence[FileRow]) -> None:
    """Store files, in place of any that have the same ids."""
    FILES.replace(db, [file._replace(reason=storable(file.reason)) for file in files])
