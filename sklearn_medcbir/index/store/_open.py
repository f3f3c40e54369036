"""Opening an index of any format, to read or to write."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ._database import Database, connect, unfinished
from ._format_1 import show_as_format_2
from ._migration import migrate
from ._schema import BLOB_TABLES, create_tables, purge_traces

_WRITER_SETTINGS = ("page_size = 8192", "secure_delete = ON", "cache_size = -32000")


@contextmanager
def reading(path: Path) -> Iterator[Database]:
    """One unchanging view of an index, finished or not. The file is not written to."""
    with connect(path) as db:
        db.execute("PRAGMA temp_store = MEMORY")
        db.execute("BEGIN")
        db.format = db.read_format()
        if not db.format:
            raise unfinished(path)
        if db.format == 1:
            show_as_format_2(db, BLOB_TABLES)
        yield db


@contextmanager
def writing(path: Path, *, create: bool = False) -> Iterator[Database]:
    """The only writer's view of an index, in format 2. What is not saved is undone at the end."""
    if create:
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    with connect(path) as db:
        for setting in _WRITER_SETTINGS:
            db.execute(f"PRAGMA {setting}")
        db.lock()
        db.format = db.read_format()
        if not db.format:
            if not create:
                raise unfinished(path)
            path.chmod(0o600)
            create_tables(db)
        if db.format == 1:
            migrate(db)
        purge_traces(db)
        yield db
