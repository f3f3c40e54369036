"""The folds of an evaluation."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from ..utils.labels import UNLABELLED
from ..utils.validation import check_integer

Fold = tuple[np.ndarray, np.ndarray]


def make_folds(cv: Any, X: Any, codes: np.ndarray, groups: np.ndarray | None) -> list[Fold]:
    """The labelled images of each training and test set. Folds with no query are dropped."""
    labelled = np.flatnonzero(codes != UNLABELLED)
    with warnings.catch_warnings():
        # The protocol reports rare classes, and patients are kept apart whatever the splitter does.
        warnings.filterwarnings("ignore", "The least populated class|The groups parameter is ign")
        if isinstance(cv, Integral):
            members = None if groups is None else groups[labelled]
            splitter = _stratified(cv, codes[labelled], members)
            splits = splitter.split(labelled, codes[labelled], members)
            folds = [(labelled[train], labelled[test]) for train, test in splits]
        else:
            folds = list(check_cv(cv).split(X, codes, groups))
    folds = [(_among(labelled, train, X), _among(labelled, test, X)) for train, test in folds]
    folds = [(train, test) for train, test in folds if len(test)]
    if not folds:
        raise ValueError(f"Got cv={cv!r:.80}, which tests no labelled image. Pass other folds.")
    if not all(len(train) for train, _ in folds):
        raise ValueError("Got a fold with no labelled image to train on. Pass other folds as cv.")
    return folds


def _among(labelled: np.ndarray, part: Any, X: Any) -> np.ndarray:
    """The labelled images that indices or a mask pick."""
    return np.intersect1d(np.arange(len(X))[part], labelled) if len(part) else labelled[:0]


def _stratified(n_folds: Any, codes: np.ndarray, groups: np.ndarray | None) -> Any:
    """A splitter for ``n_folds`` folds, or for as many as the data allows."""
    check_integer("cv", n_folds, minimum=2)
    n_folds = min(n_folds, np.bincount(codes).max())
    if n_folds < 2:
        raise ValueError("Got no class of two or more images, so no hit can be right. Check y.")
    if groups is None:
        return StratifiedKFold(n_folds)
    return StratifiedGroupKFold(min(n_folds, len(np.unique(groups))))
