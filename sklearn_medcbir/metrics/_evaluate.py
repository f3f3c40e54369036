"""Evaluating a retriever so that no query meets itself or its own patient."""

from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.validation import has_fit_parameter

from ..neighbors._retrieve import retrieve
from ..utils.labels import UNLABELLED, encode_groups, encode_labels
from ..utils.relevance import SCORES, Relevance
from ..utils.steps import as_samples, chain, learns_from_labels, learns_nothing
from ..utils.validation import check_integer
from ._folds import make_folds

_DEFAULT_FOLDS = 5


def evaluate_retrieval(
    retriever: Any, X: Any, y: Any, *, groups: Any = None, cv: Any = None, k: int = 10
) -> Bunch:
    """Score a retriever by leave-one-out or by cross-validation.

    A query never meets itself, nor with ``groups`` its own patient. A retriever that learns from
    labels is never scored on an image or patient that it was fitted on. Leading steps that
    learn nothing run once for all folds.

    Parameters
    ----------
    retriever : estimator
        A retriever, a Pipeline that ends in one, or a search over either. A clone is fitted.
    X : sequence of n images
        In the form that the retriever takes.
    y : array-like of shape (n,)
        The labels. Images labelled None take no part.
    groups : array-like of shape (n,), default=None
        The patients.
    cv : int, splitter or iterable of (train, test) indices, default=None
        Each test set queries its training set. An integer gives that many stratified folds,
        or as many as the data allows, with each patient in one. None is leave-one-out, or five
        folds for a retriever that learns from labels.
    k : int, default=10
        The number of hits for each query.

    Returns
    -------
    Bunch
        arp, arr, f_score, map, top1 : float
            Fractions, from the queries of all folds pooled.
        precision, recall : ndarray of shape (k,)
            ARP and ARR at 1 to k hits.
        queries : ndarray of shape (n_queries,)
            The images that were queries, in rising order: ``range(n)`` if each was one once.
        hits, distances : ndarray of shape (n_queries, k)
            The hits of each, as indices into ``X``, nearest first.
        protocol : str
            What was done, in words.

    Examples
    --------
    >>> from sklearn_medcbir import HistogramIntersectionNeighbors
    >>> from sklearn_medcbir.metrics import evaluate_retrieval
    >>> X, y = [[9, 1], [8, 2], [4, 6], [1, 9]], ["lung", "lung", "liver", "liver"]
    >>> result = evaluate_retrieval(HistogramIntersectionNeighbors(), X, y, k=1)
    >>> result.arp, result.hits.ravel()
    (1.0, array([1, 0, 3, 2]))
    """
    check_integer("k", k)
    X = as_samples(X, "evaluate_retrieval")
    classes, codes = encode_labels([None] * len(X) if y is None else y, len(X))
    labelled = np.flatnonzero(codes != UNLABELLED)
    if len(labelled) < 2:
        raise ValueError(f"Got {len(labelled)} labelled images. Pass the labels of two or more.")
    # Without patients, each image is a group of its own.
    members = np.arange(len(X)) if groups is None else encode_groups(groups, len(X), {})[0]
    if len(np.unique(members[labelled])) < 2:
        raise ValueError(
            "Got labelled images of only one patient, so a query has no other to meet. "
            "Leave out groups to evaluate within that patient."
        )

    *steps, last = chain(clone(retriever))
    supervised = any(map(learns_from_labels, steps)) or _is_search(last)
    if cv is None and supervised:
        cv = _DEFAULT_FOLDS
    folds = [(labelled, labelled)]
    if cv is not None:
        folds = make_folds(cv, X, codes, None if groups is None else members)
    if supervised:
        folds = [(_held_out(train, test, members), test) for train, test in folds]

    used = np.unique(np.concatenate([part for fold in folds for part in fold]))
    shared = list(takewhile(learns_nothing, steps))
    described = _take(X, used)
    for step in shared:
        described = _fit_transform(step, described, None)
    rest = [*steps[len(shared) :], last]

    parts = []
    for train, test in folds:
        gallery = _take(described, np.searchsorted(used, train))
        queries = None if cv is None else _take(described, np.searchsorted(used, test))
        apart = (members[train], members[test])
        distances, hits = _search_fold(
            rest, gallery, classes[codes[train]], queries, k, *apart, patients=groups is not None
        )
        judged = Relevance.of_hits(codes[test], codes[train], hits, members[test], members[train])
        parts.append((test, train[hits], distances, judged.correct, judged.n_relevant))

    pooled = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(pooled[0], kind="stable")
    asked, hits, distances, correct, n_relevant = (column[order] for column in pooled)
    relevance = Relevance(codes[asked], correct, n_relevant)
    return Bunch(
        **{name: relevance.score(name) for name in SCORES},
        precision=relevance.precision(),
        recall=relevance.recall(),
        queries=asked,
        hits=hits,
        distances=distances,
        protocol=_protocol(None if cv is None else len(folds), groups is not None, supervised)
        + _caveats(len(X) - len(labelled), int(np.sum(n_relevant == 0))),
    )


def _is_search(step: Any) -> bool:
    return hasattr(step, "refit")


def _fit_transform(step: Any, X: Any, y: Any, **arguments: Any) -> Any:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y, **arguments)
    return step.fit(X, y, **arguments).transform(X)


def _take(X: Any, indices: np.ndarray) -> Any:
    if isinstance(X, list):
        return [X[at] for at in indices]
    return X if len(indices) == X.shape[0] else getattr(X, "iloc", X)[indices]


def _held_out(train: np.ndarray, test: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The training images that share no patient with the test images."""
    others = train[~np.isin(members[train], members[test])]
    if len(others) == 0:
        raise ValueError(
            "Got a fold whose training images all share a patient or an image with its test set, "
            "but this retriever learns from labels. Pass an integer or a group splitter as cv."
        )
    return others


def _search_fold(
    steps: list[Any],
    gallery: Any,
    labels: np.ndarray,
    queries: Any,
    k: int,
    gallery_groups: np.ndarray,
    query_groups: np.ndarray,
    *,
    patients: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit clones of the steps on a gallery and search it. ``queries=None`` is leave-one-out."""
    *encoders, last = clone(steps)
    overlap = bool(np.isin(query_groups, gallery_groups).any())
    must_exclude = overlap and (patients or queries is not None)
    if must_exclude and not has_fit_parameter(last, "groups"):
        raise ValueError(
            f"{type(last).__name__} takes no groups, so it cannot keep a query from its own. "
            "Pass an integer as cv, or end the retriever with HistogramIntersectionNeighbors()."
        )

    def fit_arguments(step: Any, needed: bool) -> dict[str, np.ndarray]:
        takes_groups = has_fit_parameter(step, "groups") or _is_search(step)
        return {"groups": gallery_groups} if needed and takes_groups else {}

    for step in encoders:
        # A step may use labels without a tag that says so. It must not see those of the queries.
        try:
            seen = None if overlap else labels
            gallery = _fit_transform(step, gallery, seen, **fit_arguments(step, patients))
        except (TypeError, ValueError, AttributeError, IndexError) as error:
            if overlap:
                error.add_note(
                    f"{type(step).__name__} was fitted with y=None, as its tags ask for no labels. "
                    "If it needs them, pass cv=5 or set its target_tags.required."
                )
            raise
        queries = None if queries is None else step.transform(queries)
    last.fit(gallery, labels, **fit_arguments(last, patients or must_exclude))
    return retrieve(last, queries, k, query_groups if must_exclude else None)


def _protocol(n_folds: int | None, patients: bool, supervised: bool) -> str:
    if n_folds is None:
        if patients:
            return "Leave one patient out: each image queried the images of all other patients."
        return "Leave one out: each image queried all the others, with patients not kept apart."
    design = "One split" if n_folds == 1 else f"Cross-validation in {n_folds} folds"
    whose = " of other patients" if patients else ", with patients not kept apart"
    learnt = " Labels were learnt from those training images alone." if supervised else ""
    return f"{design}: each test image queried the training images{whose}.{learnt}"


def _caveats(n_unlabelled: int, n_hopeless: int) -> str:
    counts = {
        "Unlabelled images, left out": n_unlabelled,
        "Queries with no image of their class to find, scored 0": n_hopeless,
    }
    return "".join(f" {what}: {count}." for what, count in counts.items() if count)
