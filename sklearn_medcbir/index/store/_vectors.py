"""The vectors. Each has a slot that its item's id names, in a chunk of a fixed size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ...utils.grouping import group_places
from ._database import Database, damaged
from ._table import Table

_CHUNK_BYTES = 2**16  # Reaching a slot reads the pages before it in its chunk.
_CHUNKS_AT_ONCE = 8  # So many are checked and copied while they are in the processor's cache.
_EMPTY, _RELATIVE, _HU = 0, 1, 2


@dataclass(frozen=True)
class Gallery:
    """Vectors in the order of their items' ids, and whether each is of Hounsfield units."""

    ids: np.ndarray
    vectors: np.ndarray
    is_hu: np.ndarray

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """The rows of those ``ids`` that have a vector."""
        rows = np.minimum(np.searchsorted(self.ids, ids), len(self.ids) - 1)
        return rows[self.ids[rows] == ids]


class VectorTable(Table):
    """Chunks of slots. A slot is little-endian 32-bit words: a checksum, a unit and the vector.

    A chunk is written in place, so it never moves. The slot of no item is all zeros.
    """

    def __init__(self, name: str, width_key: str) -> None:
        super().__init__(name, ("id", "slots"))
        self.width_key = width_key  # The setting that holds the length of a vector.

    def put(self, db: Database, ids: Sequence[int], vectors: np.ndarray, is_hu: np.ndarray) -> None:
        """Store vectors, in place of any that the items have."""
        if db.get(self.width_key) not in (None, vectors.shape[1]):
            raise ValueError(
                f"The retriever gave vectors of length {vectors.shape[1]}, but the index holds "
                f"{db.get(self.width_key)}. Give it one size of image, with ImageLoader(size=...)."
            )
        db.put(self.width_key, vectors.shape[1])
        slots = np.zeros((len(ids), 2 + vectors.shape[1]), "<u4")
        slots[:, 1] = np.where(is_hu, _HU, _RELATIVE)
        slots[:, 2:].view("<f4")[:] = vectors
        slots[:, 0] = _checksums(np.asarray(ids), slots)
        self._write(db, np.asarray(ids), slots)

    def erase_slots(self, db: Database, ids: Sequence[int]) -> None:
        if len(ids) and (width := db.get(self.width_key)):
            self._write(db, np.asarray(ids), np.broadcast_to(np.uint32(0), (len(ids), 2 + width)))

    def clear(self, db: Database) -> None:
        super().clear(db)
        db.put(self.width_key, None)

    def get(self, db: Database, ids: Sequence[int]) -> np.ndarray:
        """The vectors of some items, in the order given."""
        n_slots, n_words = self._shape(db)
        slots = np.zeros((len(ids), n_words), "<u4")
        for at, id in enumerate(ids):
            chunk, slot = divmod(int(id), n_slots)
            if row := self._row(db, chunk):
                with db.blobopen(self.rows, "slots", row, readonly=True) as blob:
                    blob.seek(slot * 4 * n_words)
                    slots[at] = np.frombuffer(blob.read(4 * n_words), "<u4")
        if not _verified(db, np.asarray(ids, np.int64), slots).all():
            raise damaged(db.path, "an item has no vector")
        return slots[:, 2:].view("<f4").copy()

    def batches(self, db: Database) -> Iterator[Gallery]:
        """All vectors in the order of their ids, about half a megabyte at a time."""
        if db.get(self.width_key) is None:
            return
        n_slots, n_words = self._shape(db)
        chunks = iter(db.execute(f"SELECT id, row FROM {self.name} ORDER BY id").fetchall())
        while part := list(islice(chunks, _CHUNKS_AT_ONCE)):
            slots = np.concatenate([self._read(db, row, (n_slots, n_words)) for _, row in part])
            ids = (np.array(part)[:, :1] * n_slots + np.arange(n_slots)).ravel()
            if not (used := _verified(db, ids, slots)).all():
                ids, slots = ids[used], slots[used]
            yield Gallery(ids, slots[:, 2:].view("<f4"), slots[:, 1] == _HU)

    def _shape(self, db: Database) -> tuple[int, int]:
        n_words = 2 + db.get(self.width_key)
        return max(1, _CHUNK_BYTES // (4 * n_words)), n_words

    def _row(self, db: Database, chunk: int) -> int | None:
        return db.value(f"SELECT row FROM {self.name} WHERE id = ?", chunk)

    def _read(self, db: Database, row: int, shape: tuple[int, int]) -> np.ndarray:
        with db.blobopen(self.rows, "slots", row, readonly=True) as blob:
            if len(blob) != 4 * shape[0] * shape[1]:
                raise damaged(db.path, "a chunk of vectors has the wrong length")
            return np.frombuffer(blob.read(), "<u4").reshape(shape)

    def _write(self, db: Database, ids: np.ndarray, slots: np.ndarray) -> None:
        shape = self._shape(db)
        for chunk, members in group_places(ids // shape[0]):
            row = self._row(db, chunk)
            content = self._read(db, row, shape).copy() if row else np.zeros(shape, "<u4")
            content[ids[members] % shape[0]] = slots[members]
            if not content[:, 1].any():
                self.erase(db, [chunk])
            elif row:
                with db.blobopen(self.rows, "slots", row) as blob:
                    blob.write(content.data)
            else:
                self.append(db, [(chunk, content.data)])
        db.count_up("n_vector_writes", 1)  # SQLite does not count a write in place as a change.


VECTORS = VectorTable("vectors", "n_features")
# While the index is encoded again for a new model, searches go on using the former vectors.
NEXT_VECTORS = VectorTable("next_vectors", "next_n_features")


def adopt_next_vectors(db: Database) -> None:
    VECTORS.clear(db)
    db.execute(f"INSERT INTO {VECTORS.rows} (id, slots) SELECT id, slots FROM {NEXT_VECTORS.name}")
    db.put(VECTORS.width_key, db.get(NEXT_VECTORS.width_key))
    NEXT_VECTORS.clear(db)


def _checksums(ids: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """The sum of a slot's words and its id. It changes with any one bit, and costs no time."""
    return slots[:, 1:].sum(axis=1, dtype=np.uint32) + ids.astype(np.uint32)


def _verified(db: Database, ids: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Which slots are in use."""
    used = slots[:, 1] != _EMPTY
    if (slots[:, 0] != _checksums(ids * used, slots)).any():
        raise damaged(db.path, "a vector does not match its checksum")
    return used
