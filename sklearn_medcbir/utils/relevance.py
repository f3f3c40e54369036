"""The arithmetic of retrieval scores, which the retriever and ``metrics`` share.

Labels come as ``encode_label_sets`` gives them: a row of codes for each image.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from .labels import UNLABELLED

SCORES = ("arp", "arr", "f_score", "map", "ndcg", "top1")

_SETS_AT_ONCE = 256


@dataclass(frozen=True)
class Relevance:
    """How well each hit's labels agree with its query's. A hit is right if it shares one."""

    codes: np.ndarray  # (n_queries, most labels): each query's classes
    gains: np.ndarray  # (n_queries, k): the labels shared, over those of both
    n_relevant: np.ndarray  # (n_queries,): the right images that it could have found
    best_dcg: np.ndarray | None = None  # (n_queries,): what the best ranking would gain

    @classmethod
    def of_hits(
        cls,
        codes: np.ndarray,
        gallery_codes: np.ndarray,
        hits: np.ndarray,
        query_groups: np.ndarray | None = None,
        gallery_groups: np.ndarray | None = None,
    ) -> Self:
        """Judge indices into a gallery. No query could have found images of its own group."""
        return cls.of_labels(
            codes, gallery_codes[hits], gallery_codes, query_groups, gallery_groups
        )

    @classmethod
    def of_labels(
        cls,
        codes: np.ndarray,
        hit_codes: np.ndarray,
        gallery_codes: np.ndarray,
        query_groups: np.ndarray | None = None,
        gallery_groups: np.ndarray | None = None,
    ) -> Self:
        """As ``of_hits``, from the hits' labels."""
        counts = _count_overlaps(codes, gallery_codes)
        if query_groups is not None and gallery_groups is not None:
            n_classes = max(codes.max(), gallery_codes.max()) + 1
            counts -= _count_overlaps(
                _within(query_groups, codes, n_classes),
                _within(gallery_groups, gallery_codes, n_classes),
            )
        best = _best_dcg(counts, _sizes(codes), hit_codes.shape[1])
        return cls(codes, overlaps(codes, hit_codes), counts.sum(axis=(1, 2)), best)

    @property
    def correct(self) -> np.ndarray:
        """Which hits are right."""
        return self.gains > 0

    def precision(self, sample_weight: Any = None) -> np.ndarray:
        """ARP at 1 to k hits."""
        return self.class_means(self._precisions(), sample_weight)[1].mean(axis=0)

    def recall(self, sample_weight: Any = None) -> np.ndarray:
        """ARR at 1 to k hits."""
        return self.class_means(self._recalls(), sample_weight)[1].mean(axis=0)

    def per_query(self, name: str) -> np.ndarray:
        """Each query's own value of one of ``SCORES`` other than the F-score."""
        k = self.gains.shape[1]
        if name == "top1":
            return self.correct[:, 0].astype(float)
        if name == "map":
            return (self._precisions() * self.correct).sum(axis=1) / np.clip(self.n_relevant, 1, k)
        if name == "ndcg":
            assert self.best_dcg is not None
            return self.gains @ _discounts(k) / np.where(self.best_dcg > 0, self.best_dcg, 1)
        return {"arp": self._precisions, "arr": self._recalls}[name]()[:, -1]

    def score(self, name: str, sample_weight: Any = None) -> float:
        """One of ``SCORES`` at k hits."""
        if name in ("top1", "map", "ndcg"):
            return float(np.average(self.per_query(name), weights=self._weights(sample_weight)))
        arp, arr = float(self.precision(sample_weight)[-1]), float(self.recall(sample_weight)[-1])
        f_score = 2 * arp * arr / (arp + arr) if arp else 0.0
        return {"arp": arp, "arr": arr, "f_score": f_score}[name]

    def class_means(
        self, values: np.ndarray, sample_weight: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The classes that have queries, and the mean of their queries' rows of ``values``."""
        weights = self._weights(sample_weight)
        rows, places = np.nonzero((self.codes != UNLABELLED) & (weights > 0)[:, None])
        classes, codes = np.unique(self.codes[rows, places], return_inverse=True)
        sums = np.zeros((len(classes), values.shape[1]))
        np.add.at(sums, codes, values[rows] * weights[rows, None])
        return classes, sums / np.bincount(codes, weights[rows])[:, None]

    def _precisions(self) -> np.ndarray:
        return self.correct.cumsum(axis=1) / np.arange(1, self.gains.shape[1] + 1)

    def _recalls(self) -> np.ndarray:
        return self.correct.cumsum(axis=1) / np.maximum(self.n_relevant, 1)[:, None]

    def _weights(self, sample_weight: Any) -> np.ndarray:
        n_queries = len(self.codes)
        given = np.ones(n_queries) if sample_weight is None else np.asarray(sample_weight)
        if given.shape != (n_queries,) or not (np.isfinite(given) & (given >= 0)).all():
            raise ValueError(
                f"Got sample_weight of shape {given.shape} for {n_queries} queries. "
                "Pass one finite weight of at least 0 for each."
            )
        weights = given * (self.codes[:, 0] != UNLABELLED)
        if not weights.any():
            raise ValueError("Got no query with a label and a weight above 0. Pass at least one.")
        return weights


def overlaps(codes: np.ndarray, hit_codes: np.ndarray) -> np.ndarray:
    """The Jaccard index of each query's labels and each of its hits'."""
    shared = np.zeros(hit_codes.shape[:2], dtype=int)
    for column in codes.T:
        shared += (hit_codes == column[:, None, None]).any(axis=2) & (column != UNLABELLED)[:, None]
    return shared / np.maximum(1, _sizes(codes)[:, None] + _sizes(hit_codes) - shared)


def _sizes(codes: np.ndarray) -> np.ndarray:
    return (codes != UNLABELLED).sum(axis=-1)


def _discounts(k: int) -> np.ndarray:
    return 1 / np.log2(np.arange(2, k + 2))


def _within(groups: np.ndarray, codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Codes that are equal only for the same class in the same group."""
    return np.where(codes == UNLABELLED, UNLABELLED, groups[:, None] * n_classes + codes)


def _count_overlaps(codes: np.ndarray, gallery_codes: np.ndarray) -> np.ndarray:
    """At ``[q, s, n]``, how many gallery images have ``n + 1`` labels, ``s + 1`` of them ``q``'s.

    Each distinct set of labels is compared once, and only with the sets that it overlaps.
    """
    asked, which = np.unique(codes, axis=0, return_inverse=True)
    held, n_images = np.unique(gallery_codes, axis=0, return_counts=True)
    classes = np.union1d(asked, held)

    def membership(sets: np.ndarray) -> csr_array:
        rows, places = np.nonzero(sets != UNLABELLED)
        entries = np.ones(len(rows), int), (rows, np.searchsorted(classes, sets[rows, places]))
        return csr_array(entries, shape=(len(sets), len(classes)))

    left, right, sizes = membership(asked), membership(held).T.tocsr(), _sizes(held)
    counts = np.zeros((len(asked), asked.shape[1], held.shape[1]), dtype=np.int32)
    for start in range(0, len(asked), _SETS_AT_ONCE):
        shared = (left[start : start + _SETS_AT_ONCE] @ right).tocoo()
        place = start + shared.row, shared.data - 1, sizes[shared.col] - 1
        np.add.at(counts, place, n_images[shared.col].astype(np.int32))
    return counts[which.ravel()]


def _best_dcg(counts: np.ndarray, sizes: np.ndarray, k: int) -> np.ndarray:
    """The discounted gain of the k best images, from what ``_count_overlaps`` gives."""
    shared, theirs = np.indices(counts.shape[1:]).reshape(2, -1) + 1
    reach = np.append(0, _discounts(k).cumsum())
    best = np.zeros(len(counts))
    for size in np.unique(sizes):
        gains = shared / np.maximum(1, size + theirs - shared)
        order = np.argsort(-gains)
        filled = counts[sizes == size].reshape(-1, len(gains))[:, order].cumsum(axis=1).clip(0, k)
        best[sizes == size] = np.diff(reach[filled], axis=1, prepend=0) @ gains[order]
    return best
