"""The vectors, stored in chunks of one unit each."""

from dataclasses import dataclass

import numpy as np

from ._file import Database, damaged

_CHUNK_BYTES = 2**20
_ID, _VALUE = np.dtype("<i8"), np.dtype("<f4")


@dataclass(frozen=True)
class Gallery:
    """Every vector of an index, in the order of the frames' ids."""

    ids: np.ndarray
    vectors: np.ndarray
    is_hu: np.ndarray

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """The rows of those ``ids`` that have a vector."""
        rows = np.minimum(np.searchsorted(self.ids, ids), len(self.ids) - 1)
        return rows[self.ids[rows] == ids]


def count_vectors(db: Database) -> int:
    return db.value("SELECT coalesce(sum(length(frames)), 0) FROM chunks") // _ID.itemsize


def add_vectors(db: Database, ids: np.ndarray, vectors: np.ndarray, units: np.ndarray) -> None:
    """Store the vectors of frames that have none, which makes the frames searchable."""
    if db.get("n_features") not in (None, vectors.shape[1]):
        raise ValueError(
            f"The retriever gave vectors of length {vectors.shape[1]}, but the index holds "
            f"{db.get('n_features')}. Give it one size of image, with ImageLoader(size=...)."
        )
    db.put("n_features", vectors.shape[1])
    step = max(1, _CHUNK_BYTES // vectors[0].nbytes)
    for unit in np.unique(units):
        members = np.flatnonzero(units == unit)
        for start in range(0, len(members), step):
            rows = members[start : start + step]
            chunk = db.execute(
                "INSERT INTO chunks (unit, frames, vectors) VALUES (?, ?, ?)",
                (str(unit), ids[rows].astype(_ID).data, vectors[rows].astype(_VALUE).data),
            ).lastrowid
            db.executemany(
                "UPDATE frames SET chunk = ? WHERE id = ?",
                [(chunk, frame) for frame in ids[rows].tolist()],
            )


def drop_vectors(db: Database, ids: list[int]) -> int:
    """Cut the vectors of frames out of their chunks. Return how many there were."""
    by_chunk: dict[int, list[int]] = {}
    for frame in ids:
        if (chunk := db.value("SELECT chunk FROM frames WHERE id = ?", frame)) is not None:
            by_chunk.setdefault(chunk, []).append(frame)
            db.execute("UPDATE frames SET chunk = NULL WHERE id = ?", (frame,))
    for chunk, deleted in by_chunk.items():
        held, vectors = _read_chunk(db, chunk, db.get("n_features"))
        kept = ~np.isin(held, deleted)
        if kept.any():
            db.execute(
                "UPDATE chunks SET frames = ?, vectors = ? WHERE id = ?",
                (held[kept].data, vectors[kept].data, chunk),
            )
        else:
            db.execute("DELETE FROM chunks WHERE id = ?", (chunk,))
        db.put("has_traces", True)
    return sum(map(len, by_chunk.values()))


def load_gallery(db: Database) -> Gallery:
    """Read all vectors into one array, a chunk at a time, so that they are never held twice."""
    ids = np.frombuffer(b"".join(row[0] for row in db.execute("SELECT frames FROM chunks")), _ID)
    n_features = db.get("n_features")
    gallery = Gallery(
        np.sort(ids), np.empty((len(ids), n_features), np.float32), np.empty(len(ids), bool)
    )
    for chunk, unit in db.execute("SELECT id, unit FROM chunks"):
        held, vectors = _read_chunk(db, chunk, n_features)
        rows = gallery.rows(held)
        gallery.vectors[rows], gallery.is_hu[rows] = vectors, unit == "hu"
    return gallery


def _read_chunk(db: Database, chunk: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    ids = np.frombuffer(db.value("SELECT frames FROM chunks WHERE id = ?", chunk), _ID)
    with db.blobopen("chunks", "vectors", chunk, readonly=True) as blob:
        if len(blob) != len(ids) * n_features * _VALUE.itemsize:
            raise damaged(db.path, "a chunk of vectors has the wrong length")
        return ids, np.frombuffer(blob.read(), _VALUE).reshape(len(ids), n_features)
