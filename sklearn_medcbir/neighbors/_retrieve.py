"""Searching through the steps that come before a retriever."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..utils.steps import chain
from ..utils.validation import check_integer
from ._retriever import HistogramIntersectionNeighbors
from ._steering import steered_top_k
from ._top_k import top_k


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
    pipeline: Any,
    X: Any = None,
    k: int = 10,
    groups: Any = None,
    *,
    like: Any = (),
    unlike: Any = (),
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
    like, unlike : sequence of indices or of images, default=()
        Examples that steer the search of one query: hits that this function gave, or images in the
        form that ``fit`` took. They are not returned again. The distances of a steered search run
        from 0 to 1, and do not compare with those of a plain one.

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
    >>> retrieve(pipeline, [[1, 9]], k=1, unlike=[2])[1]
    array([[1]])
    """
    retriever, vectors = reach_retriever(pipeline, X)
    if len(like) or len(unlike):
        return _retrieve_steered(pipeline, retriever, vectors, k, groups, like, unlike)
    return retriever.kneighbors(vectors, k, **({} if groups is None else {"groups": groups}))


def _retrieve_steered(
    pipeline: Any, retriever: Any, vectors: Any, k: int, groups: Any, like: Any, unlike: Any
) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(retriever, HistogramIntersectionNeighbors):
        raise ValueError(
            f"Got like or unlike for a retriever that ends in {type(retriever).__name__}. "
            "End the Pipeline with HistogramIntersectionNeighbors()."
        )
    check_is_fitted(retriever)
    if vectors is None or len(vectors) != 1:
        raise ValueError("Got like or unlike, which steer one query. Pass X as a list of one.")
    [query], gallery = retriever._prepare(vectors, reset=False), retriever.gallery_
    allowed = np.ones(len(gallery), dtype=bool)
    if groups is not None:
        codes = retriever._kept_apart(vectors, groups, 1)
        allowed = codes["gallery_groups"] != codes["query_groups"][0]
    marks = {}
    for name, marked in (("like", like), ("unlike", unlike)):
        marks[name], rows = _marked(pipeline, retriever, marked, name)
        allowed[rows] = False
    distances, indices = steered_top_k(
        query,
        gallery,
        k,
        retriever.metric,
        **marks,
        allowed=allowed,
        screen=retriever._screen,
        n_jobs=retriever.n_jobs,
    )
    if len(indices) < k:
        raise ValueError(
            f"Asked for {k} neighbours, but only {len(indices)} images are left that are not "
            "marked or of the query's group. Lower k, or fit on more images."
        )
    return distances[None], indices[None]


def _marked(pipeline: Any, retriever: Any, marked: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The vectors of marked examples, and the gallery's rows that are those examples."""
    gallery = retriever.gallery_
    if all(isinstance(mark, Integral) for mark in marked):
        for mark in marked:
            check_integer(f"an index in {name}", mark, 0, len(gallery) - 1)
        rows = np.array(marked, dtype=np.int64)
        return gallery[rows], rows
    vectors = retriever._prepare(reach_retriever(pipeline, marked)[1], reset=False)
    rows = top_k(vectors, gallery, 1, retriever.metric, n_jobs=retriever.n_jobs)[1][:, 0]
    # Described in another batch, an image may get a vector that differs by rounding.
    same = abs(gallery[rows] - vectors).max(axis=1) <= 1e-4 * abs(vectors).max(axis=1)
    return np.where(same[:, None], gallery[rows], vectors), rows[same]
