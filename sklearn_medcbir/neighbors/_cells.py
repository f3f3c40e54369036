"""The arithmetic of approximate search, which faiss does: cells of vectors, and short codes.

K-means cuts the vectors into groups, and each group into cells. With two levels, placing a vector
takes a few hundred comparisons however many cells there are. A vector's code is a byte a value.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..utils.grouping import group_places
from ._distances import HISTOGRAM_METRICS

# A centre of fewer vectors would say too much about one image.
_FEWEST_MEMBERS = 4
_GROUPS_TRIED = 2
_ITERATIONS = 8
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
    groups: np.ndarray  # (n_cells,): the group of each cell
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
        return cells, self._new_coder().sa_encode(points)

    def cells_by_distance(self, query: np.ndarray) -> np.ndarray:
        """All cells, the nearest to a query first."""
        [point] = _euclidean(query[None], self.metric)
        return np.argsort(self._half_squares - self._centred @ (point - self.centres[0]))

    def nearest_codes(self, query: np.ndarray, codes: list[np.ndarray], k: int) -> np.ndarray:
        """The places of the ``k`` codes nearest to a query, counted through all parts."""
        coder = self._new_coder()
        coder.add_sa_codes(np.concatenate(codes))
        [places] = coder.search(_euclidean(query[None], self.metric), k)[1]
        return places[places >= 0]

    @cached_property
    def _centred(self) -> np.ndarray:
        """Dot products would lose their precision to an offset that all vectors share."""
        return self.centres - self.centres[0]

    @cached_property
    def _half_squares(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self._centred, self._centred) / 2

    def _new_coder(self) -> Any:
        faiss = require_faiss()
        coder = faiss.IndexScalarQuantizer(self.centres.shape[1], faiss.ScalarQuantizer.QT_8bit)
        coder.train(self.code_range)
        return coder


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
