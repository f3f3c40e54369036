"""Scores of hits that are already found, from their labels."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..utils.labels import encode_labels, join_classes, recode
from ..utils.relevance import Relevance


def _judge(y_true: Any, y_hits: Any, n_relevant: Any = None) -> Relevance:
    found, codes = encode_labels(y_true)
    y_hits = np.asarray(y_hits)
    if y_hits.ndim != 2 or len(y_hits) != len(codes) or y_hits.size == 0:
        raise ValueError(
            f"Got hits of shape {y_hits.shape} for {len(codes)} queries. "
            "Pass their labels in shape (n_queries, k), such as y_gallery[indices]."
        )
    hit_classes, hit_codes = encode_labels(y_hits.ravel())
    classes = join_classes(found, hit_classes)
    codes = recode(codes, found, classes)
    correct = recode(hit_codes, hit_classes, classes).reshape(y_hits.shape) == codes[:, None]
    n_found = correct.sum(axis=1)
    counts = n_found if n_relevant is None else np.asarray(n_relevant)
    if counts.shape not in ((), codes.shape) or not (counts >= n_found)[codes >= 0].all():
        raise ValueError(
            f"Got n_relevant={n_relevant!r:.80} for {len(codes)} queries. Pass for each query how "
            "many gallery images have its label, which is at least its number of correct hits."
        )
    return Relevance(codes, correct, np.broadcast_to(counts, codes.shape))


def average_retrieval_precision(y_true: Any, y_hits: Any, *, sample_weight: Any = None) -> float:
    """ARP: the share of hits that have the query's label, averaged in each class, then over them.

    Parameters
    ----------
    y_true : array-like of shape (n_queries,)
        The queries' labels. A query labelled None is left out.
    y_hits : array-like of shape (n_queries, k)
        The labels of their hits, nearest first.
    sample_weight : array-like of shape (n_queries,), default=None
        Weighs the queries within their class.

    Examples
    --------
    >>> from sklearn_medcbir.metrics import average_retrieval_precision
    >>> average_retrieval_precision([0, 0, 1], [[0, 0], [0, 0], [1, 0]])
    0.75
    """
    return _judge(y_true, y_hits).score("arp", sample_weight)


def average_retrieval_recall(
    y_true: Any, y_hits: Any, n_relevant: Any, *, sample_weight: Any = None
) -> float:
    """ARR: the share of a query's class that its hits hold, averaged as ARP is.

    Parameters
    ----------
    y_true, y_hits, sample_weight
        As for ``average_retrieval_precision``.
    n_relevant : int or array-like of shape (n_queries,)
        How many images of its class each query could have found. Under leave-one-out, that is
        the size of the class less one.

    Examples
    --------
    >>> from sklearn_medcbir.metrics import average_retrieval_recall
    >>> average_retrieval_recall([0, 1], [[0, 0], [1, 0]], n_relevant=[8, 2])
    0.375
    """
    return _judge(y_true, y_hits, np.asarray(n_relevant)).score("arr", sample_weight)


def retrieval_f_score(
    y_true: Any, y_hits: Any, n_relevant: Any, *, sample_weight: Any = None
) -> float:
    """The harmonic mean of ARP and ARR, with the parameters of ``average_retrieval_recall``.

    Examples
    --------
    >>> from sklearn_medcbir.metrics import retrieval_f_score
    >>> retrieval_f_score([0], [[0, 0]], n_relevant=8)
    0.4
    """
    return _judge(y_true, y_hits, np.asarray(n_relevant)).score("f_score", sample_weight)


def mean_average_precision(
    y_true: Any, y_hits: Any, n_relevant: Any, *, sample_weight: Any = None
) -> float:
    """mAP at k, a mean over queries, with the parameters of ``average_retrieval_recall``.

    A query's score is the sum of the precisions at its correct hits, divided by the smaller of
    k and ``n_relevant``.

    Examples
    --------
    >>> from sklearn_medcbir.metrics import mean_average_precision
    >>> mean_average_precision([0], [[0, 1, 1, 0]], n_relevant=2)
    0.75
    """
    return _judge(y_true, y_hits, np.asarray(n_relevant)).score("map", sample_weight)


def kimia_accuracies(y_true: Any, y_pred: Any) -> Bunch:
    """The three accuracies of the KimiaPath24 benchmark.

    Parameters
    ----------
    y_true : array-like of shape (n_queries,)
        The scan of each test patch.
    y_pred : array-like of shape (n_queries,)
        The scan of its first hit.

    Returns
    -------
    Bunch
        ``eta_p`` is the share of patches that find their scan, ``eta_w`` the mean of that share
        over scans, and ``eta_total`` their product.

    Notes
    -----
    ``eta_w`` is mean recall, as the paper defines it. The data set's own script computes mean
    precision.

    Examples
    --------
    >>> from sklearn_medcbir.metrics import kimia_accuracies
    >>> kimia_accuracies([0, 0, 0, 1], [0, 0, 0, 0])
    {'eta_p': 0.75, 'eta_w': 0.5, 'eta_total': 0.375}
    """
    relevance = _judge(y_true, np.reshape(np.asarray(y_pred), (-1, 1)))
    eta_p, eta_w = relevance.score("top1"), relevance.score("arp")
    return Bunch(eta_p=eta_p, eta_w=eta_w, eta_total=eta_p * eta_w)
