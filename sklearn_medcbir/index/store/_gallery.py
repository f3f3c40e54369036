"""Reading vectors, from either format."""

from collections.abc import Iterator, Sequence

import numpy as np

from . import _format_1
from ._database import Database, damaged
from ._items import count_items
from ._vectors import VECTORS, Gallery


def read_vectors(db: Database, ids: Sequence[int]) -> np.ndarray:
    """The vectors of some items, in the order given. Each takes a few page reads."""
    return _format_1.read_vectors(db, ids) if db.format == 1 else VECTORS.get(db, ids)


def vector_batches(db: Database) -> Iterator[Gallery]:
    """All vectors, a megabyte or less at a time. Only format 2 gives the batches in order."""
    return _format_1.vector_batches(db) if db.format == 1 else VECTORS.batches(db)


def load_gallery(db: Database) -> Gallery:
    """Read all vectors into one array, a batch at a time, so that they are never held twice."""
    count, width = count_items(db), db.get("n_features") or 0
    ids, is_hu = np.empty(count, np.int64), np.empty(count, bool)
    gallery = Gallery(ids, np.empty((count, width), np.float32), is_hu)
    if db.format == 1:
        listed = b"".join(db.column("SELECT frames FROM chunks"))
        ids[:] = np.sort(np.frombuffer(listed, "<i8"))
    done = 0
    for batch in vector_batches(db):
        start, done = done, done + len(batch.ids)
        if done > count:
            break
        rows = gallery.rows(batch.ids) if db.format == 1 else slice(start, done)
        ids[rows], gallery.vectors[rows], is_hu[rows] = batch.ids, batch.vectors, batch.is_hu
    if done != count:
        raise damaged(db.path, f"its {count} items do not have one vector each")
    return gallery
