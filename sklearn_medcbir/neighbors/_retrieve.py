"""Searching through the steps that come before a retriever."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..utils.steps import chain


def reach_retriever(pipeline: Any, X: Any) -> tuple[Any, Any]:
    """The retriever that ends a Pipeline or a fitted search, and ``X`` as it arrives there."""
    *steps, last = chain(pipeline) or [pipeline]
    for step in steps:
        X = None if X is None else step.transform(X)
    if hasattr(last, "kneighbors"):
        return last, X
    if hasattr(last, "best_estimator_"):
        return reach_retriever(last.best_estimator_, X)
    if hasattr(last, "refit"):
        check_is_fitted(last)
        raise ValueError("Got a search that kept no best estimator. Fit it with refit=True.")
    raise ValueError(
        f"Got a retriever that ends in {type(last).__name__}, which has no kneighbors. "
        "End the Pipeline with HistogramIntersectionNeighbors()."
    )


def retrieve(
    pipeline: Any, X: Any = None, k: int = 10, groups: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """Find the nearest gallery images through a Pipeline or a fitted search.

    Parameters
    ----------
    pipeline : fitted estimator
        A retriever, a Pipeline that ends in one, or a search such as ``GridSearchCV`` over either.
    X : sequence of n_queries images, default=None
        The queries, in the form that ``fit`` took. With None, each gallery image queries the rest.
    k : int, default=10
    groups : array-like of shape (n_queries,), default=None
        The queries' patients. A query gets no hit from its own; the gallery needs groups too.

    Returns
    -------
    distances, indices : ndarray of shape (n_queries, k)
        Nearest first. The indices count the images that ``fit`` took.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import Normalizer
    >>> from sklearn_medcbir import HistogramIntersectionNeighbors, retrieve
    >>> pipeline = make_pipeline(Normalizer(), HistogramIntersectionNeighbors())
    >>> retrieve(pipeline.fit([[1, 0], [1, 1], [0, 1]]), [[1, 9]], k=2)[1]
    array([[2, 1]])
    """
    retriever, vectors = reach_retriever(pipeline, X)
    return retriever.kneighbors(vectors, k, **({} if groups is None else {"groups": groups}))
