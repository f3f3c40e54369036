"""Scores of hits that are already found, from their labels."""

from itertools import chain
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..utils.labels import UNLABELLED, encode_label_sets, join_classes, recode
from ..utils.relevance import Relevance, overlaps


def _encode(y_true: Any, y_hits: Any, *others: Any) -> list[np.ndarray]:
    """The label sets of the queries, of their hits and of any others, in one code."""
    encoded = [encode_label_sets(y_true)]
    n_queries = len(encoded[0][1])
    rows = list(np.asarray(y_hits) if hasattr(y_hits, "__array__") else y_hits)
    lengths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}
    if len(rows) != n_queries or len(lengths) != 1 or 0 in lengths:
        raise ValueError(
            f"Got hits of shape {(len(rows), *lengths - {0})} for {n_queries} queries. "
            "Pass their labels in shape (n_queries, k), such as y_gallery[indices]."
        )
    flat = np.concatenate(rows) if hasattr(y_hits, "__array__") else list(chain(*rows))
    encoded += map(encode_label_sets, (flat, *others))
    classes = join_classes(*(found for found, _ in encoded))
    codes, hit_codes, *rest = (recode(codes, found, classes) for found, codes in encoded)
    return [codes, hit_codes.reshape(n_queries, *lengths, -1), *rest]


def _judge(y_true: Any, y_hits: Any, n_relevant: Any = None) -> Relevance:
    codes, hit_codes = _encode(y_true, y_hits)
    gains = overlaps(codes, hit_codes)
    n_found = np.count_nonzero(gains, axis=1)
    counts = n_found if n_relevant is None else np.asarray(n_relevant)
    labelled = codes[:, 0] != UNLABELLED
    if counts.shape not in ((), n_found.shape) or not (counts >= n_found)[labelled].all():
        raise ValueError(
            f"Got n_relevant={n_relevant!r:.80} for {len(codes)} queries. Pass for each query how "
            "many gallery images have its label, which is at least its number of correct hits."
        )
    return Relevance(codes, gains, np.broadcast_to(counts, n_found.shape))


def average_retrieval_precision(y_true: Any, y_hits: Any, *, sample_weight: Any = None) -> float:
    """ARP: the share of hits that have the query's label, averaged in each class, then over them.

    An image may have several labels, as a set, a list or the text ``a|b``. A hit is then right if
    it shares one, and the query counts in each of its classes.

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


def retrieval_ndcg(y_true: Any, y_hits: Any, y_gallery: Any, *, sample_weight: Any = None) -> float:
    """nDCG at k, a mean over queries, which grades each hit by the labels that it shares.

    A hit's gain is the number of labels that it shares with the query, over the number that the
    two have in all. The gain at rank ``r`` is divided by ``log2(r + 1)``. A query's score is the
    sum, over that of the best ranking that the gallery allows.

    Parameters
    ----------
    y_true, y_hits, sample_weight
        As for ``average_retrieval_precision``.
    y_gallery : array-like of shape (n,)
        The labels of all images that the queries could have found.

    Examples
    --------
    >>> from sklearn_medcbir.metrics import retrieval_ndcg
    >>> retrieval_ndcg(["mass|edema"], [["mass"]], y_gallery=["mass", "edema|mass", "normal"])
    0.5
    """
    codes, hit_codes, gallery_codes = _encode(y_true, y_hits, y_gallery)
    relevance = Relevance.of_labels(codes, hit_codes, gallery_codes)
    if (relevance.per_query("ndcg") > 1 + 1e-9).any() or (
        relevance.correct.sum(axis=1) > relevance.n_relevant
    ).any():
        raise ValueError("Got hits that y_gallery cannot hold. Pass the whole gallery's labels.")
    return relevance.score("ndcg", sample_weight)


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
