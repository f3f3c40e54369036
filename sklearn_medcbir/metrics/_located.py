"""The score of a search by a box, whose hits must be in the right place too."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..utils.labels import encode_label_sets, join_classes, labels_in
from ..utils.relevance import Relevance
from ..utils.validation import check_number


def located_precision(
    y_true: Any,
    indices: Any,
    boxes: Any,
    truth: Iterable[tuple[int, Any, Any]],
    *,
    min_overlap: float = 0.25,
) -> float:
    """The share of hits whose box lies on a true box of the query's label.

    It is averaged over the queries of each label, and then over the labels.

    Parameters
    ----------
    y_true : array-like of shape (n_queries,)
        The label of each query. A query without one does not count.
    indices : array-like of shape (n_queries, k)
        The number of each hit's frame.
    boxes : array-like of shape (n_queries, k, 4)
        The top, left, bottom and right of each hit.
    truth : iterable of (int, box, label)
        The number of a frame, a true box in it, and that box's label. A box of None gives the
        label to the whole frame, so that a hit anywhere in it is right.
    min_overlap : float, default=0.25
        The least intersection over union of a hit with a true box.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> from sklearn_medcbir.metrics import located_precision
    >>> truth = [(0, (0, 0, 10, 10), "cyst"), (1, (0, 0, 10, 10), "cyst")]
    >>> located_precision(["cyst"], [[0, 1]], [[(2, 2, 12, 12), (8, 8, 18, 18)]], truth)
    0.5
    """
    check_number("min_overlap", min_overlap, maximum=1, strict=True)
    classes, codes = encode_label_sets(y_true)
    indices, boxes = np.asarray(indices), np.asarray(boxes, float)
    if indices.ndim != 2 or len(indices) != len(codes) or boxes.shape != (*indices.shape, 4):
        raise ValueError(
            f"Got indices of shape {indices.shape} and boxes of shape {boxes.shape} for "
            f"{len(codes)} queries. Pass them in the shapes (n_queries, k) and (n_queries, k, 4)."
        )
    true_boxes = defaultdict(list)
    for frame, box, labels in truth:
        for label in labels_in(labels):
            true_boxes[frame, label].append(box)
    join_classes(classes, np.unique([label for _, label in true_boxes]))  # Refuses 7 beside "7".
    right = np.zeros(indices.shape)
    for (query, rank), frame in np.ndenumerate(indices):
        right[query, rank] = any(
            box is None or _overlap(boxes[query, rank], np.asarray(box)) >= min_overlap
            for label in classes[codes[query][codes[query] >= 0]].tolist()
            for box in true_boxes.get((frame, label), ())
        )
    return float(Relevance(codes, right, right.sum(axis=1)).precision()[-1])


def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    shared = (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0).prod()
    return shared / ((first[2:] - first[:2]).prod() + (second[2:] - second[:2]).prod() - shared)
