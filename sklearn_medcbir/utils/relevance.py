"""The arithmetic of retrieval scores, which the retriever and ``metrics`` share."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .labels import UNLABELLED

SCORES = ("arp", "arr", "f_score", "map", "top1")


@dataclass(frozen=True)
class Relevance:
    """Which hits of each query have its label."""

    codes: np.ndarray  # (n_queries,): each query's class, or UNLABELLED
    correct: np.ndarray  # (n_queries, k), bool
    n_relevant: np.ndarray  # (n_queries,): the images of its class that it could have found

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
        n_relevant = _count(codes, gallery_codes)
        if query_groups is not None and gallery_groups is not None:
            stride = max(codes.max(), gallery_codes.max()) + 2
            pairs = query_groups * stride + codes, gallery_groups * stride + gallery_codes
            n_relevant -= _count(*pairs)
        return cls(codes, gallery_codes[hits] == codes[:, None], n_relevant)

    def precision(self, sample_weight: Any = None) -> np.ndarray:
        """ARP at 1 to k hits."""
        return self._mean_over_classes(self._precisions(), sample_weight)

    def recall(self, sample_weight: Any = None) -> np.ndarray:
        """ARR at 1 to k hits."""
        recalls = self.correct.cumsum(axis=1) / np.maximum(self.n_relevant, 1)[:, None]
        return self._mean_over_classes(recalls, sample_weight)

    def score(self, name: str, sample_weight: Any = None) -> float:
        """One of ``SCORES`` at k hits."""
        if name == "top1":
            return float(np.average(self.correct[:, 0], weights=self._weights(sample_weight)))
        if name == "map":
            possible = np.clip(self.n_relevant, 1, self.correct.shape[1])
            averages = (self._precisions() * self.correct).sum(axis=1) / possible
            return float(np.average(averages, weights=self._weights(sample_weight)))
        arp, arr = float(self.precision(sample_weight)[-1]), float(self.recall(sample_weight)[-1])
        f_score = 2 * arp * arr / (arp + arr) if arp else 0.0
        return {"arp": arp, "arr": arr, "f_score": f_score}[name]

    def _precisions(self) -> np.ndarray:
        return self.correct.cumsum(axis=1) / np.arange(1, self.correct.shape[1] + 1)

    def _weights(self, sample_weight: Any) -> np.ndarray:
        given = np.ones(len(self.codes)) if sample_weight is None else np.asarray(sample_weight)
        if given.shape != self.codes.shape or not (np.isfinite(given) & (given >= 0)).all():
            raise ValueError(
                f"Got sample_weight of shape {given.shape} for {len(self.codes)} queries. "
                "Pass one finite weight of at least 0 for each."
            )
        weights = given * (self.codes != UNLABELLED)
        if not weights.any():
            raise ValueError("Got no query with a label and a weight above 0. Pass at least one.")
        return weights

    def _mean_over_classes(self, values: np.ndarray, sample_weight: Any) -> np.ndarray:
        weights = self._weights(sample_weight)
        rows = np.flatnonzero(weights)
        _, codes = np.unique(self.codes[rows], return_inverse=True)
        sums = np.zeros((codes.max() + 1, values.shape[1]))
        np.add.at(sums, codes, values[rows] * weights[rows, None])
        return (sums / np.bincount(codes, weights[rows])[:, None]).mean(axis=0)


def _count(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """How often each of ``values`` occurs in ``among``."""
    ordered = np.sort(among)
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values, "left")
