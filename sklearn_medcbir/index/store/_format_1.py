"""Format 1, shown through temporary views as if it were format 2. The file is only read."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ._database import Database, damaged
from ._files import FILES, ROOTS
from ._items import ITEMS, stack_number
from ._models import MODELS
from ._table import BlobTable, Table, storable
from ._vectors import Gallery

_MODEL_PARTS = """(
    SELECT key AS id, NULL AS sha256, value AS content FROM main.meta
    WHERE key IN ('recipe', 'model') AND value IS NOT NULL
    UNION ALL SELECT key, sha256, npy FROM main.arrays JOIN main.meta ON model IN ('recipe', key)
    WHERE key IN ('recipe', 'model') AND value IS NOT NULL
)"""

# Format 1 does not say where a label came from. A folder could only give its own name.
_N_TABLES = """(
    SELECT given_patient IS NOT NULL
        OR (label IS NOT NULL AND label IS NOT folder_name(absolute, path))
    FROM main.files LEFT JOIN main.roots ON roots.id = root WHERE files.id = file
)"""


def show_as_format_2(db: Database, blob_tables: Sequence[BlobTable]) -> None:
    """Make the views. ``blob_tables``, which format 1 lacks, appear as empty."""
    db.create_function("stack_number", 2, stack_number, deterministic=True)
    db.create_function("folder_name", 2, _folder_name, deterministic=True)
    db.create_function("pair", 2, _pair, deterministic=True)
    db.create_function("root_options", 2, _root_options, deterministic=True)
    items = {
        **dict.fromkeys(("box", "metadata", "stack_name", "number"), "NULL"),
        "shrink": "1",
        "n_tables": _N_TABLES,
        "stack": "stack_number(file, series)",
        "spacing": "pair(row_spacing, column_spacing)",
        "shape": "pair(n_rows, n_columns)",
    }
    files = dict.fromkeys(("inode", "ctime_ns", "digest", "n_tiles", "former_items"), "NULL")
    files |= {"reading": "1", "in_folder": "0"}
    roots = {"inode": "NULL", "options": "root_options(is_folder, label_table)"}
    _view(db, ITEMS, items, "main.frames WHERE chunk IS NOT NULL")
    _view(db, FILES, files, "main.files WHERE status != 'new'")
    _view(db, ROOTS, roots, "main.roots")
    _view(db, MODELS, {}, _MODEL_PARTS)
    for table in blob_tables:
        _view(db, table, dict.fromkeys(table.columns, "NULL"), "main.meta WHERE 0")


def _view(db: Database, table: Table, expressions: Mapping[str, str], source: str) -> None:
    """A view with the columns of a table. One without an expression has its name in the source."""
    columns = ", ".join(f"{expressions.get(name, name)} AS {name}" for name in table.columns)
    row = expressions.get("id", "id")
    db.execute(f"CREATE TEMP VIEW {table.name} AS SELECT {row} AS row, {columns} FROM {source}")


def _pair(first: float | None, second: float | None) -> str | None:
    return None if first is None else json.dumps([first, second])


def _folder_name(root: bytes | None, path: bytes) -> str | None:
    return storable(Path(os.fsdecode(root), os.fsdecode(path)).parent.name) if root else None


def _root_options(is_folder: int, table: bytes | None) -> str | None:
    return json.dumps({"table": os.fsdecode(table)} if table else {}) if is_folder else None


def vector_batches(db: Database) -> Iterator[Gallery]:
    """The chunks, in no order. Each holds int64 ids and float32 vectors of one unit."""
    for chunk in db.column("SELECT id FROM chunks"):
        yield _read_chunk(db, chunk)


def read_vectors(db: Database, ids: Sequence[int]) -> np.ndarray:
    vectors = np.empty((len(ids), db.get("n_features")), np.float32)
    chunks = np.array([db.value("SELECT chunk FROM frames WHERE id = ?", int(id)) for id in ids])
    for chunk in set(chunks.tolist()):
        held = _read_chunk(db, chunk)
        vectors[chunks == chunk] = held.vectors[held.rows(np.asarray(ids)[chunks == chunk])]
    return vectors


def _read_chunk(db: Database, chunk: int) -> Gallery:
    query = "SELECT unit, frames, vectors FROM chunks WHERE id = ?"
    unit, frames, values = db.execute(query, (chunk,)).fetchone()
    ids = np.frombuffer(frames, "<i8")
    if len(values) != 4 * len(ids) * db.get("n_features"):
        raise damaged(db.path, "a chunk of vectors has the wrong length")
    order = np.argsort(ids)
    vectors = np.frombuffer(values, "<f4").reshape(len(ids), -1)
    return Gallery(ids[order], vectors[order], np.full(len(ids), unit == "hu"))
