"""Placing a query in a supervised index as if the labels of its patient had never been seen.

The last step of a supervised retriever appends to each vector how likely each class is. For an
image that it learnt from, that is little more than the image's own label. So the step is learnt
again from the other patients, whose vectors the index has, and it places the query.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ...encoding import LabelEmbedding
from ...neighbors import prepare
from ...utils.steps import chain, learns_from_labels
from ._view import View


class _Sample(NamedTuple):
    ids: np.ndarray
    labels: np.ndarray
    looks: np.ndarray  # The vectors without their class part.


class HeldOut:
    """The supervised step of one state of an index, and the items that it learnt from."""

    def __init__(self, view: View) -> None:
        self.view, self.metric = view, view.recipe.metric
        *self.before, self.step = chain(view.encoder)
        self.fitted_ids = view.fitted_ids

    @property
    def can_relearn(self) -> bool:
        """Whether all that was learnt from labels lies in a part of the vector of its own."""
        if not isinstance(self.step, LabelEmbedding) or any(map(learns_from_labels, self.before)):
            return False
        sums_to_weight = len(self.step.classes_) == self.step.class_vectors_.shape[1]
        return self.metric in ("l1", "l2") or (sums_to_weight and self.step.weight > 0)

    def has_seen(self, own: np.ndarray) -> bool:
        """Whether the stored step may have learnt from the patient who has these items."""
        if self.fitted_ids is None:
            return len(own) > 0
        # An item that was removed since the fit may have been this patient's.
        lost_some = len(self.fitted_ids) < self.view.db.get("n_fitted")
        return lost_some or bool(np.isin(self.fitted_ids, own).any())

    def place(self, vectors: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Give vectors the class part that they get from all patients but the one with ``own``."""
        sample = self.view.memory.get("fitted sample", self._load_sample)
        others = ~np.isin(sample.ids, own)
        step = self.view.memory.get_recent(
            ("relearnt", others.tobytes()),
            lambda: self.step.relearn(sample.looks[others], sample.labels[others]),
        )
        return prepare(step.transform(self._looks(vectors)), self.metric)

    def _looks(self, vectors: np.ndarray) -> np.ndarray:
        looks, classes = np.hsplit(vectors, [self.step.n_features_in_])
        if self.metric in ("l1", "l2"):
            return looks
        return looks * self.step.weight / classes.sum(axis=1, keepdims=True)

    def _load_sample(self) -> _Sample:
        ids = self._stand_in_sample() if self.fitted_ids is None else self.fitted_ids
        part = self.view.table.part(ids)
        labels = np.fromiter(part.field("label").at(np.arange(len(part.ids))), object)
        return _Sample(part.ids, labels, self._looks(part.vectors))

    def _stand_in_sample(self) -> np.ndarray:
        """Format 1 does not say what was learnt from, so as many are drawn, label by label."""
        table = self.view.table
        shuffled = np.random.default_rng(0).permutation(len(table.ids))
        seen: Counter[Any] = Counter()
        turns = []
        for code in table.field("label").codes[shuffled].tolist():
            turns.append(seen[code])
            seen[code] += 1
        return table.ids[shuffled[np.argsort(turns, kind="stable")][: self.view.db.get("n_fitted")]]
