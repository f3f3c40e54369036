"""Approximate search in an index: keeping its cells up to date, and finding candidates in them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_limits

from ..neighbors import CellCodes, CellMap, require_faiss, top_k
from ..utils.parallel import count_threads
from . import store
from .store import Database

# An exact search of fewer vectors is as quick.
_FEWEST_VECTORS = 20_000
_SAMPLE_PER_CELL = 32
# The cells are made anew once this share of the items has come or gone.
_MOST_CHANGE = 0.25
_BATCH_BYTES, _WRITE_BYTES = 2**26, 2**29

# Half of the trial queries choose how far to look, and the other half measure the recall.
_N_TRIALS, _K = 400, 10
_SHARE_IN_REACH, _MOST_LOST_TO_CODES, _LEAST_RECALL = 0.985, 0.005, 0.96
_SURPLUSES = (2, 4, 8, 32)
# Indexed images have their neighbouring slices close by, so they find their matches too easily.
_FEWEST_CELLS_READ = 6
# A search that would read more than this share of the codes is exact instead.
_MOST_READ = 1 / 4

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Approximate:
    """The cells of an index, and how far a search for ten matches looks in them."""

    cell_map: CellMap
    codes: CellCodes
    n_codes: int  # It compares the query with this many codes, from the nearest cells.
    surplus: int  # It gives this many candidates for each match.

    def candidates(
        self, db: Database, vectors: np.ndarray, depth: int, among: np.ndarray | None = None
    ) -> list[np.ndarray] | None:
        """For each vector, the ids of items that most likely hold its ``depth`` nearest.

        ``among`` are the sorted ids that pass a filter. None means that the search must be exact.
        """
        n_wanted = self.surplus * max(depth, _K)
        n_codes = max(round(self.n_codes * max(depth / _K, 1) ** 0.5), 4 * n_wanted)
        if among is not None and len(among) <= n_codes:
            return [among] * len(vectors)
        with suppress(store.DamagedCell):
            return [self._nearest(db, vector, n_wanted, n_codes, among) for vector in vectors]
        return None

    def load(self, db: Database) -> None:
        """Read the codes of all cells, which searches otherwise read as they come to them."""
        with suppress(store.DamagedCell):
            for cell in range(len(self.cell_map.centres)):
                self.codes.hold(cell, store.read_cell(db, cell, self.cell_map.centres.shape[1]))

    def _nearest(
        self, db: Database, query: np.ndarray, k: int, n_codes: int, among: np.ndarray | None
    ) -> np.ndarray:
        held = self.codes if among is None else CellCodes(self.cell_map)
        cells, count = [], 0
        for cell in self.cell_map.cells_by_distance(query):
            if cell not in held.sizes:
                parts = store.read_cell(db, cell, len(query))
                held.hold(cell, parts if among is None else [_among(among, *x) for x in parts])
            cells.append(cell)
            count += held.sizes[cell]
            if count >= n_codes:
                break
        return np.sort(held.nearest(query, cells, k))


def _among(kept: np.ndarray, ids: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    passes = kept.take(kept.searchsorted(ids), mode="clip") == ids
    return ids[passes], codes[passes]


def open_approximate(db: Database, metric: str) -> Approximate | None:
    """The approximate search of an index. None if it has none, or one that is not up to date."""
    if not _is_current(db) or not db.get("approximate_n_codes"):
        return None
    cell_map = _read_cell_map(db, metric)
    if cell_map is None:
        return None
    reach = db.get("approximate_n_codes"), db.get("approximate_surplus")
    return Approximate(cell_map, CellCodes(cell_map), *reach)


def refresh_approximate(
    db: Database, metric: str, n_jobs: int | None, progress: Progress, *, check: bool = False
) -> None:
    """Bring the cells up to date with the vectors. With ``check``, also look for damage."""
    require_faiss()
    n_items = store.count_items(db)
    if n_items < _FEWEST_VECTORS:
        store.clear_cells(db)
        return
    n_new = n_items - store.count_in_cells(db)
    n_changes = (db.get("n_cell_changes") or 0) + n_new
    cell_map = _read_cell_map(db, metric) if n_changes <= _MOST_CHANGE * n_items else None
    with threadpool_limits(count_threads(n_jobs)):
        if cell_map is None or (check and not _is_sound(db, cell_map)):
            _build(db, metric, n_jobs, progress)
        elif n_new:
            ids = store.ids_in_no_cell(db)
            parts = np.array_split(ids, -(-len(ids) // _batch_length(db)))
            _fill(db, cell_map, ((part, store.read_vectors(db, part.tolist())) for part in parts))


def _is_current(db: Database) -> bool:
    return 0 < store.count_in_cells(db) == store.count_items(db)


def _is_sound(db: Database, cell_map: CellMap) -> bool:
    n_cells, code_size = cell_map.centres.shape
    with suppress(store.DamagedCell):
        parts = (part for cell in range(n_cells) for part in store.read_cell(db, cell, code_size))
        return sum(len(ids) for ids, _ in parts) == store.count_in_cells(db)
    return False


def _read_cell_map(db: Database, metric: str) -> CellMap | None:
    with suppress(ValueError):  # The arrays do not match their checksums.
        arrays = [store.get_array(db, name) for name in store.CELL_ARRAYS]
        if found := [array for array in arrays if array is not None]:
            return CellMap(metric, *found) if len(found) == len(arrays) else None
    return None


def _batch_length(db: Database) -> int:
    return max(1, _BATCH_BYTES // (4 * db.get("n_features")))


def _fill(
    db: Database, cell_map: CellMap, batches: Iterable[tuple[np.ndarray, np.ndarray]]
) -> None:
    placed = ((ids, *cell_map.place(vectors)) for ids, vectors in batches)
    while held := list(islice(placed, 4 * _WRITE_BYTES // _BATCH_BYTES)):
        store.add_to_cells(db, *map(np.concatenate, zip(*held, strict=True)))


def _all_vectors(db: Database) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The ids and vectors of all items, in batches that are large enough for faiss."""
    held: list[store.Gallery] = []
    count, length = 0, _batch_length(db)
    for batch in store.vector_batches(db):
        if count >= length:
            yield np.concatenate([x.ids for x in held]), np.concatenate([x.vectors for x in held])
            held, count = [], 0
        held.append(batch)
        count += len(batch.ids)
    yield np.concatenate([x.ids for x in held]), np.concatenate([x.vectors for x in held])


def _build(db: Database, metric: str, n_jobs: int | None, progress: Progress) -> None:
    """Learn the cells from a sample, fill them, and find how far a search must look."""
    store.clear_cells(db)
    ids, rng = store.ids_in_no_cell(db), np.random.default_rng(0)
    n_cells = round(4 * len(ids) ** 0.5)
    progress("Preparing approximate search", 0, len(ids))
    chosen = rng.choice(ids, min(len(ids), _SAMPLE_PER_CELL * n_cells + _N_TRIALS), replace=False)
    sample = store.read_vectors(db, np.sort(chosen[_N_TRIALS:]).tolist())
    cell_map = CellMap.fit(sample, n_cells, metric)
    del sample
    arrays = cell_map.group_centres, cell_map.groups, cell_map.centres, cell_map.code_range
    for name, array in zip(store.CELL_ARRAYS, arrays, strict=True):
        store.put_array(db, name, array)
    trials = _Trials(db, chosen[:_N_TRIALS], metric)

    def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for batch_ids, vectors in _all_vectors(db):
            trials.compare(batch_ids, vectors, n_jobs)
            yield batch_ids, vectors
            done = int(ids.searchsorted(batch_ids[-1])) + 1
            progress("Preparing approximate search", done, len(ids))

    _fill(db, cell_map, batches())
    db.put("n_cell_changes", 0)
    sizes = np.bincount(store.CELL_OF_ITEM.look_up(db, ids), minlength=len(cell_map.centres))
    store.keep_empty_cells(db, np.flatnonzero(sizes == 0).tolist())
    search = trials.choose_reach(db, cell_map, sizes)
    db.put("approximate_n_codes", search and search.n_codes)
    db.put("approximate_surplus", search and search.surplus)
    db.put("approximate_recall", search and trials.recall(db, search, slice(1, None, 2)))


class _Trials:
    """Indexed vectors as queries, with their exact nearest other items."""

    def __init__(self, db: Database, ids: np.ndarray, metric: str) -> None:
        self.ids, self.metric = ids, metric
        self.queries = store.read_vectors(db, ids.tolist())
        self.distances = np.empty((len(ids), 0), np.float32)
        self.nearest = np.empty((len(ids), 0), np.int64)

    def compare(self, ids: np.ndarray, vectors: np.ndarray, n_jobs: int | None) -> None:
        """Take one more batch of the index into account."""
        distances, rows = top_k(
            *(self.queries, vectors, _K, self.metric),
            query_groups=self.ids,
            gallery_groups=ids,
            n_jobs=n_jobs,
        )
        distances = np.hstack([self.distances, distances])
        best = np.argsort(distances, axis=1, kind="stable")[:, :_K]
        self.distances = np.take_along_axis(distances, best, axis=1)
        self.nearest = np.take_along_axis(np.hstack([self.nearest, ids[rows]]), best, axis=1)

    def choose_reach(
        self, db: Database, cell_map: CellMap, sizes: np.ndarray
    ) -> Approximate | None:
        """The cheapest search that finds enough. None if only an exact one does."""
        needed = []
        for query, nearest in zip(self.queries[::2], self.nearest[::2], strict=True):
            order = np.fromiter(cell_map.cells_by_distance(query), np.int64)
            read_before = np.empty_like(sizes)
            read_before[order] = sizes[order].cumsum() - sizes[order]
            needed.append(read_before[store.CELL_OF_ITEM.look_up(db, nearest)] + 1)
        n_codes = max(np.quantile(needed, _SHARE_IN_REACH), _FEWEST_CELLS_READ * sizes.mean())
        if n_codes > _MOST_READ * sizes.sum():
            return None
        codes = CellCodes(cell_map)
        searches = [Approximate(cell_map, codes, round(n_codes), surplus) for surplus in _SURPLUSES]
        recalls = np.array([self.recall(db, search, np.s_[::2]) for search in searches])
        enough = recalls >= max(_LEAST_RECALL, recalls[-1] - _MOST_LOST_TO_CODES)
        return searches[enough.argmax()] if enough.any() else None

    def recall(self, db: Database, search: Approximate, some: slice) -> float:
        """The share of the ten nearest that a search finds. An equally near item counts too."""
        found = []
        for own, query, exact in zip(
            self.ids[some], self.queries[some], self.distances[some], strict=True
        ):
            [ids] = search.candidates(db, query[None], _K) or [self.ids[:0]]
            vectors = store.read_vectors(db, ids.tolist())
            [distances], _ = top_k(query[None], vectors, _K, self.metric, allowed=ids != own)
            found.append(np.mean(distances <= exact[-1]))
        return float(np.mean(found))
