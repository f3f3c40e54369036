"""The arithmetic of approximate search, which faiss does: cells of vectors, and short codes.

K-means cuts the vectors into groups, and each group into cells. With two levels, placing a vector
takes a few hundred comparisons however many cells there are. A vector's code is a byte a value.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..utils.grouping import group_places
from ._distances import HISTOGRAM_METRICS

# A centre of fewer vectors would say too much about one image.
_FEWEST_MEMBERS = 4
_GROUPS_TRIED = 3
_ITERATIONS = 8
# Ranking all cells of millions of vectors would take longer than searching the nearest.
_CELLS_RANKED_FIRST = 2048
# Codes leave this share of the sample's range free on each side, for later vectors.
_SPARE_RANGE = 0.15


def require_faiss() -> Any:
    """Import faiss, or say how to install it."""
    try:
        import faiss
    except ImportError as error:
        raise ImportError(
            "Approximate search needs faiss. Install this library with its extra: "
            'pip install ".[approximate]"'
        ) from error
    return faiss


@dataclass(frozen=True, eq=False)
class CellMap:
    """Where the cells of approximate search lie. :meth:`fit` learns them from a sample.

    All methods take vectors as ``prepare`` gives them for the metric.
    """

    metric: str
    group_centres: np.ndarray  # (n_groups, d)
    groups: np.ndarray  # (n_cells,): the group of each cell, in rising order
    centres: np.ndarray  # (n_cells, d)
    code_range: np.ndarray  # (2, d): the lowest and the highest value that a code can hold

    @classmethod
    def fit(cls, sample: np.ndarray, n_cells: int, metric: str) -> "CellMap":
        """Learn about ``n_cells`` cells of equal size."""
        points = _euclidean(sample, metric)
        group_centres, members = _k_means(points, round(n_cells**0.5))
        centres = [
            _k_means(points[places], round(n_cells * len(places) / len(points)))[0]
            for places in members
        ]
        groups = np.repeat(np.arange(len(centres)), [len(part) for part in centres])
        low, high = points.min(axis=0), points.max(axis=0)
        spare = _SPARE_RANGE * (high - low) + 1e-3 * (high - low).max() + 1e-30
        code_range = np.stack([low - spare, high + spare])
        return cls(metric, group_centres, groups, np.vstack(centres), code_range)

    def place(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cell and the code of each vector."""
        points, knn = _euclidean(vectors, self.metric), require_faiss().knn
        cells, least = np.zeros(len(points), np.int64), np.full(len(points), np.inf, np.float32)
        tried = knn(points, self.group_centres, min(_GROUPS_TRIED, len(self.group_centres)))[1]
        for group, places in group_places(tried.ravel()):
            rows, own = places // tried.shape[1], np.flatnonzero(self.groups == group)
            distances, nearest = (x[:, 0] for x in knn(points[rows], self.centres[own], 1))
            closer = distances < least[rows]
            cells[rows[closer]], least[rows[closer]] = own[nearest[closer]], distances[closer]
        return cells, CellCodes(self).encode(points)

    def cells_by_distance(self, query: np.ndarray) -> Iterator[int]:
        """All cells: those of the groups near a query and then the rest, each the nearest first."""
        [point] = _euclidean(query[None], self.metric)
        groups = np.argsort(np.square(self.group_centres - point).sum(axis=1))
        edges, point = self._group_edges, point - self.centres[0]
        n_near = np.diff(edges)[groups].cumsum().searchsorted(_CELLS_RANKED_FIRST) + 1
        for part in filter(len, (groups[:n_near], groups[n_near:])):
            spans = [(edges[group], edges[group + 1]) for group in part]
            cells = np.concatenate([np.arange(*span) for span in spans])
            products = np.concatenate([self._centred[start:stop] @ point for start, stop in spans])
            yield from cells[np.argsort(self._half_squares[cells] - products)].tolist()

    @cached_property
    def _group_edges(self) -> list[int]:
        """The first cell of each group, and last the number of cells."""
        return self.groups.searchsorted(range(len(self.group_centres) + 1)).tolist()

    @cached_property
    def _centred(self) -> np.ndarray:
        """Dot products would lose their precision to an offset that all vectors share."""
        return self.centres - self.centres[0]

    @cached_property
    def _half_squares(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self._centred, self._centred) / 2


class CellCodes:
    """The codes of some of the cells, held by faiss for searching. Threads may share it."""

    def __init__(self, cell_map: CellMap) -> None:
        faiss, (n_cells, width) = require_faiss(), cell_map.centres.shape
        byte, by_residual = faiss.ScalarQuantizer.QT_8bit, False
        self._index = faiss.IndexIVFScalarQuantizer(
            faiss.IndexFlatL2(width), width, n_cells, byte, faiss.METRIC_L2, by_residual
        )
        self._index.sq.train(cell_map.code_range)
        self._index.is_trained = True
        self._metric, self._lock = cell_map.metric, threading.Lock()
        self.sizes: dict[int, int] = {}  # The number of codes in each cell that is held.

    def encode(self, points: np.ndarray) -> np.ndarray:
        return self._index.sq.compute_codes(points)

    def hold(self, cell: int, parts: list[tuple[np.ndarray, np.ndarray]]) -> None:
        """Take all ids and codes of a cell, in any number of parts."""
        pointer = require_faiss().swig_ptr
        with self._lock:
            if cell in self.sizes:
                return
            ids, codes = map(np.concatenate, zip(*parts, strict=True))
            self._index.invlists.add_entries(cell, len(ids), pointer(ids), pointer(codes))
            self.sizes[cell] = len(ids)

    def nearest(self, query: np.ndarray, cells: list[int], k: int) -> np.ndarray:
        """The ids of the ``k`` codes in some cells that are nearest to a query."""
        point = _euclidean(query[None], self._metric)
        with self._lock:
            self._index.nprobe = len(cells)
            unused_distances = np.zeros((1, len(cells)), np.float32)
            [ids] = self._index.search_preassigned(point, k, np.array([cells]), unused_distances)[1]
        return ids[ids >= 0]


def _euclidean(vectors: np.ndarray, metric: str) -> np.ndarray:
    """Points whose Euclidean distances rank much as the metric ranks the vectors."""
    points = np.sqrt(vectors) if metric in HISTOGRAM_METRICS else vectors
    return np.ascontiguousarray(points, np.float32)


def _k_means(points: np.ndarray, k: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """At most ``k`` centres, and for each the places of its points."""
    k = int(np.clip(k, 1, len(points) // _FEWEST_MEMBERS))
    k_means = require_faiss().Kmeans(
        points.shape[1], k, niter=_ITERATIONS, min_points_per_centroid=1
    )
    k_means.train(points)
    members = [places for _, places in group_places(k_means.assign(points)[1])]
    members = [places for places in members if len(places) >= _FEWEST_MEMBERS]
    return np.stack([points[places].mean(axis=0) for places in members]), members
