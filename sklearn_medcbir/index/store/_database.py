"""A connection to the file, its transactions, and what its faults mean to a user."""

import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"MCBI")
_PATIENCE_MS = 600_000  # Searches and commits wait for each other, and both are short.


class Database(sqlite3.Connection):
    """A connection to an index, inside a transaction."""

    path: Path
    format: int
    _saved_changes = 0

    def value(self, query: str, *parameters: Any) -> Any:
        """The first value of the first row, or None."""
        row = self.execute(query, parameters).fetchone()
        return None if row is None else row[0]

    def column(self, query: str, *parameters: Any) -> list[Any]:
        """The first value of each row."""
        return [row[0] for row in self.execute(query, parameters)]

    def get(self, key: str) -> Any:
        """A setting or a counter, or None."""
        return self.value("SELECT value FROM meta WHERE key = ?", key)

    def put(self, key: str, value: Any) -> None:
        """Store a setting or a counter. It cannot be erased, so it must not tell of an image."""
        if self.get(key) != value:
            self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))

    def count_up(self, key: str, step: int) -> int:
        """Add to a counter, and return its former value."""
        before = self.get(key) or 0
        self.put(key, before + step)
        return before

    @property
    def changed(self) -> bool:
        return self.total_changes != self._saved_changes

    def save(self, *, finished: bool = False) -> None:
        """Commit what has changed, and say whether that ends the update."""
        if self.changed or finished:
            self.put("finished", finished)
        if self.changed:
            self.commit_and_lock()

    def commit_and_lock(self, *, vacuum: bool = False) -> None:
        """Commit and take the write lock back, so that one writer has it for a whole update."""
        revision = secrets.token_hex(8)
        self.put("revision", revision)
        self.execute("COMMIT")
        if vacuum:
            self.execute("VACUUM")
        self.lock()
        self._saved_changes = self.total_changes
        if self.get("revision") != revision:
            raise _busy(self.path)

    def lock(self) -> None:
        self.execute("PRAGMA busy_timeout = 100")
        self.execute("BEGIN IMMEDIATE")
        self.execute(f"PRAGMA busy_timeout = {_PATIENCE_MS}")

    def read_format(self) -> int:
        """The file's format, or 0 if it is empty, as a build leaves it at first."""
        application = self.value("PRAGMA application_id")
        version = self.value("PRAGMA user_version")
        size = self.path.stat().st_size
        if size == 0:
            return 0
        if application != APPLICATION_ID:
            raise _foreign(self.path)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"The index {self.path} has format {version}, newer than this release reads "
                f"({FORMAT_VERSION}). Upgrade sklearn-medcbir."
            )
        if size < self.value("PRAGMA page_count") * self.value("PRAGMA page_size"):
            raise damaged(self.path, "it is cut short")
        return version


@contextmanager
def connect(path: Path) -> Iterator[Database]:
    # Only SQLite may open the file: closing any other handle drops this process's locks on it.
    if not path.exists():
        raise FileNotFoundError(f"There is no index at {path}. Check the path, or build one.")
    if not path.is_file():
        raise _foreign(path)
    try:
        db = sqlite3.connect(
            f"{sqlite_uri(path)}?mode=rw",
            uri=True,
            isolation_level=None,
            check_same_thread=False,
            factory=Database,
        )
        with closing(db):
            db.path = path
            db.execute(f"PRAGMA busy_timeout = {_PATIENCE_MS}")
            yield db
    except sqlite3.DatabaseError as error:
        raise _explain(error, path) from error


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses a host in a URI, so the host of a Windows share becomes part of the path."""
    rest = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file://{rest}" if rest.startswith("/") else f"file:///{rest}"


def _explain(error: sqlite3.DatabaseError, path: Path) -> Exception:
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_CORRUPT:
            return damaged(path, str(error))
        case sqlite3.SQLITE_NOTADB:
            return _foreign(path)
        case sqlite3.SQLITE_BUSY:
            return _busy(path)
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            return OSError(
                f"The disk of the index {path} is full or failing ({error}). Finished work is "
                "kept: make room, then run this again."
            )
        case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
            return PermissionError(
                f"Could not use the index {path} ({error}). "
                "Check your permissions on it and on its folder."
            )
    return ValueError(
        f"SQLite {sqlite3.sqlite_version} could not use the index {path} ({error}). The index may "
        "be sound, so keep it, and report this message."
    )


def unfinished(path: Path) -> ValueError:
    return ValueError(
        f"The index {path} is unfinished: its build has not stored a searchable image yet. "
        "If the build was stopped, run it again and it will carry on."
    )


def damaged(path: Path, symptom: str) -> ValueError:
    return ValueError(
        f"The index {path} is damaged ({symptom}). Restore a copy, or delete it and build again."
    )


def _foreign(path: Path) -> ValueError:
    return ValueError(f"{path} is not an index, and was left as it is. Give another path.")


def _busy(path: Path) -> OSError:
    return BlockingIOError(f"Another update is writing to {path}. Try again when it has ended.")
