"""Turning a file of format 1 into one of format 2. A kill leaves it in one format or the other."""

import numpy as np

from . import _format_1
from ._database import Database
from ._files import FILES, ROOTS
from ._items import ITEMS, count_items
from ._models import MODELS, get_model, put_model
from ._schema import BLOB_TABLES, create_tables
from ._vectors import VECTORS

_OLD_TABLES = ("descriptions", "frames", "chunks", "files", "roots", "arrays")
_OLD_SETTINGS = ("recipe", "model", "settled")


def migrate(db: Database) -> None:
    """Copy everything into the new tables, in the caller's transaction."""
    _format_1.show_as_format_2(db, BLOB_TABLES)
    models = {name: get_model(db, name) for name in ("recipe", "model")}
    for unit in ("hu", "relative"):
        db.put(f"n_{unit}", count_items(db, unit))
    db.put("last_file", db.value("SELECT seq FROM sqlite_sequence WHERE name = 'files'"))
    old_ids = np.array(db.column("SELECT id FROM items ORDER BY id"), np.int64)
    db.put("last_item", len(old_ids))
    db.put("last_root", db.value("SELECT max(id) FROM roots"))

    # The views of the old tables have the names that those of the new tables are to get.
    for table in (ROOTS, FILES, ITEMS, VECTORS):
        table.create_rows(db)
    for table in (ROOTS, FILES):
        table.append(db, table.select(db))
    rows = db.execute(f"SELECT {', '.join(ITEMS.columns[1:])} FROM items ORDER BY id")
    ITEMS.append(db, ((id, *row) for id, row in enumerate(rows, 1)))
    VECTORS.create(db)
    for batch in _format_1.vector_batches(db):
        ids = np.searchsorted(old_ids, batch.ids) + 1
        VECTORS.put(db, ids.tolist(), batch.vectors, batch.is_hu)

    for table in (ROOTS, FILES, ITEMS, MODELS, *BLOB_TABLES):
        db.execute(f"DROP VIEW temp.{table.name}")
    for name in _OLD_TABLES:
        db.execute(f"DROP TABLE {name}")
    db.executemany("DELETE FROM meta WHERE key = ?", zip(_OLD_SETTINGS))
    create_tables(db)
    for name, model in models.items():
        put_model(db, name, model)
    db.put("has_traces", True)
