"""Seeing that an update has nothing to do, in less time than importing scikit-learn takes."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .. import __version__
from ._file import Database, reading
from ._roots import normal
from ._vectors import count_vectors


def stamp(db: Database, folder: Path, table: str | os.PathLike[str] | None) -> str | None:
    """What an update of a folder depends on, other than the files in it."""
    with suppress(OSError):
        state = (table := Path(table).resolve()).stat() if table else None
        marks = state and (state.st_size, state.st_mtime_ns)
        return json.dumps([__version__, str(db.path), str(folder), str(table), marks])
    return None


def remembered_table(db: Database, root: int, folder: Path) -> Path | None:
    stored = db.value("SELECT label_table FROM roots WHERE id = ?", root)
    return normal(folder / os.fsdecode(stored)) if stored else None


def count_if_settled(index: Path, folder: Path, table: Path | None) -> int | None:
    """The frames in an index, if its last update was a faultless one of this folder as it is now.

    At any doubt the answer is None, and a real update decides.
    """
    folder = folder.resolve()
    with suppress(OSError, ValueError), reading(index.resolve()) as db:
        root = db.value("SELECT id FROM roots WHERE absolute = ?", os.fsencode(folder))
        now = stamp(db, folder, table or remembered_table(db, root, folder))
        if now and db.get("finished") and db.get("settled") == now:
            stored = db.execute("SELECT path, size, mtime_ns FROM files WHERE root = ?", (root,))
            if set(stored) == set(_listing(folder, b"", db.path)):
                return count_vectors(db)
    return None


def _listing(folder: Path, prefix: bytes, index: Path) -> Iterator[tuple[bytes, int, int]]:
    """Everything under a folder. A link to a folder counts as a file, so it equals no row."""
    with os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        name = prefix + os.fsencode(entry.name)
        if entry.is_dir(follow_symlinks=False):
            yield from _listing(folder / entry.name, name + b"/", index)
        elif entry.path != str(index):
            yield name, entry.stat().st_size, entry.stat().st_mtime_ns
