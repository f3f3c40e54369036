"""The tables of format 2, and the operations that concern all of them."""

from collections.abc import Collection

from ._cells import CELL_OF_ITEM, CELLS, erase_from_cells
from ._database import APPLICATION_ID, FORMAT_VERSION, Database
from ._files import FILES, ROOTS
from ._items import ITEMS, count_items, erase_item_rows
from ._models import MODELS
from ._table import BlobTable
from ._vectors import NEXT_VECTORS, VECTORS

REGION_SUMMARIES = BlobTable("region_summaries")
REGION_MAPS = BlobTable("region_maps")
# What a slow fit has described of its sample, so that a stopped build can carry on.
DRAFTS = BlobTable("drafts")
# The traits of some items, which show what is typical of the index.
TRAITS = BlobTable("traits")
BLOB_TABLES = (REGION_SUMMARIES, REGION_MAPS, DRAFTS, TRAITS)
_FEW_ERASED_ROWS = 10_000


def create_tables(db: Database) -> None:
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    db.execute("CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value)")
    for table in (
        MODELS,
        ROOTS,
        FILES,
        ITEMS,
        VECTORS,
        NEXT_VECTORS,
        CELLS,
        CELL_OF_ITEM,
        *BLOB_TABLES,
    ):
        table.create(db)
    db.format = FORMAT_VERSION


def erase_items(db: Database, ids: Collection[int]) -> None:
    """Erase items, with all that was derived from them."""
    erase_item_rows(db, ids)
    erase_from_cells(db, ids)
    for vectors in (VECTORS, NEXT_VECTORS):
        vectors.erase_slots(db, list(ids))
    for table in (REGION_SUMMARIES, REGION_MAPS, TRAITS):
        table.erase(db, ids)


def reclaim_space(db: Database) -> None:
    """Rewrite the file once most of it is unused. That is seldom, so it costs little on average."""
    n_free, n_pages = db.value("PRAGMA freelist_count"), db.value("PRAGMA page_count")
    if 2 * n_free > n_pages or (db.get("n_erased") or 0) > 4 * count_items(db) + _FEW_ERASED_ROWS:
        for name in db.column("SELECT name FROM sqlite_master WHERE type = 'view'"):
            db.execute(f"DELETE FROM {name}_rows WHERE id IS NULL")
        db.put("n_erased", 0)
        db.put("has_traces", True)
    purge_traces(db)


def purge_traces(db: Database) -> None:
    """Rewrite the file if rows have moved, since their copies could not be erased later."""
    if db.get("has_traces"):
        db.commit_and_lock(vacuum=True)
        db.put("has_traces", False)
        db.commit_and_lock()
