"""The SQLite file: its tables, its transactions, and what its faults mean to a user."""

import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"MCBI")
FRAME_BITS = 24  # A frame's id is its file's id, shifted by this, plus its number.
_PATIENCE_MS = 600_000  # Searches and commits wait for each other, and both are short.

_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value);
CREATE TABLE arrays (sha256 TEXT PRIMARY KEY, model TEXT NOT NULL, npy BLOB NOT NULL);
CREATE TABLE roots (
    id INTEGER PRIMARY KEY, absolute BLOB NOT NULL, relative BLOB NOT NULL,
    is_folder INTEGER NOT NULL DEFAULT 0, label_table BLOB
);
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, root INTEGER REFERENCES roots, path BLOB NOT NULL,
    size INTEGER, mtime_ns INTEGER, mount_depth INTEGER,
    status TEXT NOT NULL, reason TEXT, n_frames INTEGER, modality TEXT, patient TEXT, study TEXT,
    UNIQUE (root, path)
);
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY, unit TEXT NOT NULL, frames BLOB NOT NULL, vectors BLOB NOT NULL
);
CREATE TABLE frames (
    id INTEGER PRIMARY KEY, file INTEGER NOT NULL REFERENCES files, frame INTEGER NOT NULL,
    chunk INTEGER, label, given_patient TEXT, header_patient TEXT,
    patient TEXT AS (coalesce(given_patient, header_patient)),
    study TEXT, series TEXT, instance TEXT, modality TEXT, body_part TEXT, position REAL,
    row_spacing REAL, column_spacing REAL, n_rows INTEGER, n_columns INTEGER,
    unit TEXT, localizer INTEGER, pixel_hash BLOB
);
CREATE INDEX frames_by_file ON frames (file);
CREATE INDEX frames_by_patient ON frames (patient);
CREATE INDEX frames_by_header_patient ON frames (header_patient);
CREATE INDEX frames_by_study ON frames (study);
CREATE INDEX frames_by_series ON frames (series);
CREATE INDEX frames_by_hash ON frames (pixel_hash);
CREATE TABLE descriptions (
    frame INTEGER PRIMARY KEY REFERENCES frames ON DELETE CASCADE, npy BLOB NOT NULL
)
"""


@dataclass
class StoredModel:
    """JSON text, and the ``.npy`` files that it names by their SHA-256."""

    text: str = ""
    arrays: dict[str, bytes] = field(default_factory=dict)
    foreign: set[type] = field(default_factory=set)  # Classes that a reader has to trust.


class Database(sqlite3.Connection):
    """A connection to an index, inside a transaction."""

    path: Path
    _saved_changes = 0

    @property
    def changed(self) -> bool:
        return self.total_changes != self._saved_changes

    def value(self, query: str, *parameters: Any) -> Any:
        """The first value of the first row, or None."""
        row = self.execute(query, parameters).fetchone()
        return None if row is None else row[0]

    def get(self, key: str) -> Any:
        return self.value("SELECT value FROM meta WHERE key = ?", key)

    def put(self, key: str, value: Any) -> None:
        if self.get(key) != value:
            self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))

    def column(self, query: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.execute(query, parameters)]

    def get_model(self, key: str) -> StoredModel:
        arrays = self.execute("SELECT sha256, npy FROM arrays WHERE model IN ('recipe', ?)", (key,))
        return StoredModel(self.get(key), dict(arrays))

    def put_model(self, key: str, model: StoredModel | None) -> None:
        """Store the "recipe", which is unfitted, or the "model", which shares its arrays."""
        self.execute("DELETE FROM arrays WHERE model = ?", (key,))
        self.put(key, model and model.text)
        for digest, npy in model.arrays.items() if model else ():
            self.execute("INSERT OR IGNORE INTO arrays VALUES (?, ?, ?)", (digest, key, npy))

    def save(self) -> None:
        """Commit a part of an update."""
        if self.changed:
            self.put("finished", False)
            self._commit()

    def compact(self) -> None:
        """If anything was deleted, rewrite the file without it.

        ``secure_delete`` alone can leave copies of a row in pages that it once passed through.
        """
        if self.get("has_traces"):
            self.put("finished", False)
            self._commit(then="VACUUM")
            self.put("has_traces", False)

    def finish(self, *, complete: bool = True, settled: str | None = None) -> None:
        """Commit the end of an update. ``settled`` is its stamp, if it went without a fault."""
        self.compact()
        self.put("settled", settled)
        unread = self.value("SELECT 1 FROM files WHERE status = 'new'")
        self.put("finished", bool(complete and not unread))
        if self.changed:
            self._commit()

    def _commit(self, then: str = "") -> None:
        """Commit and take the write lock back, so that one writer has it for a whole update."""
        revision = secrets.token_hex(8)
        self.put("revision", revision)
        self.execute("COMMIT")
        self.execute(then)
        _lock(self)
        self._saved_changes = self.total_changes
        if self.get("revision") != revision:
            raise _busy(self.path)


@contextmanager
def reading(path: Path) -> Iterator[Database]:
    """One unchanging view of an index, finished or not."""
    with _connect(path) as db:
        db.execute("BEGIN")
        if _is_blank(db):
            raise unfinished(path)
        yield db


@contextmanager
def writing(path: Path, *, create: bool = False) -> Iterator[Database]:
    """The only writer's view of an index. What has not been saved is undone at the end."""
    if create:
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    with _connect(path) as db:
        for setting in ("page_size = 8192", "foreign_keys = ON", "secure_delete = FAST"):
            db.execute(f"PRAGMA {setting}")
        _lock(db)
        if _is_blank(db):
            if not create:
                raise unfinished(path)
            path.chmod(0o600)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            for statement in _SCHEMA.split(";"):
                db.execute(statement)
        yield db


def storable(value: Any) -> Any:
    """A label or a message as SQLite takes it. File names may hold bytes that are no text."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def unfinished(path: Path) -> ValueError:
    return ValueError(
        f"The index {path} is unfinished: its build has not stored a searchable image yet. "
        "If the build was stopped, run it again and it will carry on."
    )


@contextmanager
def _connect(path: Path) -> Iterator[Database]:
    # Only SQLite may open the file: closing any other handle drops this process's locks on it.
    if not path.exists():
        raise FileNotFoundError(f"There is no index at {path}. Check the path, or build one.")
    if not path.is_file():
        raise _foreign(path)
    try:
        db = sqlite3.connect(
            f"{path.as_uri()}?mode=rw",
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


def _lock(db: Database) -> None:
    db.execute("PRAGMA busy_timeout = 100")
    db.execute("BEGIN IMMEDIATE")
    db.execute(f"PRAGMA busy_timeout = {_PATIENCE_MS}")


def _is_blank(db: Database) -> bool:
    """Whether the file is empty, as a build leaves it at first. Anything else must be an index."""
    application, version = db.value("PRAGMA application_id"), db.value("PRAGMA user_version")
    size = db.path.stat().st_size
    if size == 0:
        return True
    if application != APPLICATION_ID:
        raise _foreign(db.path)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"The index {db.path} has format {version}, newer than this release reads "
            f"({FORMAT_VERSION}). Upgrade sklearn-medcbir."
        )
    if size < db.value("PRAGMA page_count") * db.value("PRAGMA page_size"):
        raise damaged(db.path, "it is cut short")
    return False


def _explain(error: sqlite3.DatabaseError, path: Path) -> Exception:
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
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
    return damaged(path, str(error))


def damaged(path: Path, symptom: str) -> ValueError:
    return ValueError(
        f"The index {path} is damaged ({symptom}). Restore a copy, or delete it and build again."
    )


def _foreign(path: Path) -> ValueError:
    return ValueError(f"{path} is not an index, and was left as it is. Give another path.")


def _busy(path: Path) -> OSError:
    return BlockingIOError(f"Another update is writing to {path}. Try again when it has ended.")
