"""Fitting a retriever on the gallery of one fold, and searching it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from ..neighbors import retrieve
from ..utils.steps import learns_from_labels
from ._protocol import Separation

# Gives the descriptions of the images at some indices, which are in rising order.
Take = Callable[[np.ndarray], Any]

_ENCODED_AT_ONCE = 256


def is_search(step: Any) -> bool:
    """Whether a step is a search such as ``GridSearchCV``."""
    return hasattr(step, "refit")


def fit_transform(step: Any, X: Any, y: Any, **arguments: Any) -> Any:
    """Fit a step and transform ``X``, whether or not it has ``fit_transform``."""
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y, **arguments)
    return step.fit(X, y, **arguments).transform(X)


@dataclass(frozen=True)
class FoldSearch:
    """The steps of a retriever from the first that learns, and all that its folds share."""

    steps: list[Any]
    take: Take
    labels: np.ndarray
    separation: Separation
    k: int
    # The most images that steps are fitted on. Only so many descriptions are then in memory.
    sample_size: int | None

    def run(self, train: np.ndarray, test: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The distances and the places in ``train`` of the hits. No ``test`` is leave-one-out."""
        *encoders, last = clone(self.steps)
        gallery_groups = self.separation.codes[train]
        query_groups = gallery_groups if test is None else self.separation.codes[test]
        self._check_room(gallery_groups, query_groups)
        overlap = bool(np.isin(query_groups, gallery_groups).any())
        must_exclude = overlap and (self.separation.is_given or test is not None)
        if must_exclude and not has_fit_parameter(last, "groups"):
            raise ValueError(
                f"{type(last).__name__} takes no groups, so it cannot keep a query from its own. "
                "Pass an integer as cv, or end the retriever with HistogramIntersectionNeighbors()."
            )
        sample = self._sample(train, encoders)
        gallery = self._fit(encoders, sample, hide_labels=overlap)
        if len(sample) < len(train):
            gallery = self._encode(encoders, train)
        queries = None if test is None else self._encode(encoders, test)
        arguments = self._groups_for(last, train, self.separation.is_given or must_exclude)
        last.fit(gallery, self.labels[train], **arguments)
        return retrieve(last, queries, self.k, query_groups if must_exclude else None)

    def _check_room(self, gallery_groups: np.ndarray, query_groups: np.ndarray) -> None:
        sizes = np.bincount(gallery_groups, minlength=query_groups.max() + 1)
        room = len(gallery_groups) - sizes[query_groups].max()
        if room < self.k:
            whose = " of other patients, studies or files" * self.separation.is_given
            raise ValueError(
                f"Got k={self.k}, but a query has only {room} images{whose} to search. "
                "Lower k, or evaluate more images."
            )

    def _sample(self, train: np.ndarray, encoders: list[Any]) -> np.ndarray:
        """The images to fit on. Classes take turns if they are learnt, so that none is missed."""
        if not encoders or self.sample_size is None or len(train) <= self.sample_size:
            return train
        shuffled = np.random.default_rng(0).permutation(train)
        if any(map(learns_from_labels, encoders)):
            shuffled = shuffled[np.argsort(self.labels[shuffled], kind="stable")]
            turns = np.arange(len(train)) - np.searchsorted(*[self.labels[shuffled]] * 2)
            shuffled = shuffled[np.argsort(turns, kind="stable")]
        return np.sort(shuffled[: self.sample_size])

    def _fit(self, encoders: list[Any], sample: np.ndarray, *, hide_labels: bool) -> Any:
        # A step may use labels without a tag that says so. It must not see those of the queries.
        X, y = self.take(sample), None if hide_labels else self.labels[sample]
        for step in encoders:
            try:
                groups = self._groups_for(step, sample, self.separation.is_given)
                X = fit_transform(step, X, y, **groups)
            except (TypeError, ValueError, AttributeError, IndexError) as error:
                if hide_labels:
                    error.add_note(
                        f"{type(step).__name__} was fitted with y=None, as its tags ask for no "
                        "labels. If it needs them, pass cv=5 or set its target_tags.required."
                    )
                raise
        return X

    def _encode(self, encoders: list[Any], indices: np.ndarray) -> Any:
        def encode(part: np.ndarray) -> Any:
            X = self.take(part)
            for step in encoders:
                X = step.transform(X)
            return X

        if self.sample_size is None:
            return encode(indices)
        starts = range(_ENCODED_AT_ONCE, len(indices), _ENCODED_AT_ONCE)
        return np.concatenate([encode(part) for part in np.split(indices, starts)])

    def _groups_for(self, step: Any, indices: np.ndarray, needed: bool) -> dict[str, np.ndarray]:
        takes_groups = has_fit_parameter(step, "groups") or is_search(step)
        return {"groups": self.separation.codes[indices]} if needed and takes_groups else {}
