"""All distances between a few queries and some rows of a gallery."""

import numpy as np

from ..utils.validation import check_choice
from ._distances import METRICS, check_matrices, read_only


def distance_matrix(
    queries: np.ndarray, gallery: np.ndarray, metric: str, rows: np.ndarray | None = None
) -> np.ndarray:
    """The distances of each query to ``gallery[rows]``. Under ``"l2"`` they are squared.

    Squared, they grow as the distances of the other metrics do, so one rule serves all metrics.
    """
    from ._kernels import fill_for  # Importing Numba takes longer than most searches.

    check_choice("metric", metric, METRICS)
    queries, gallery = check_matrices(queries, gallery)
    rows = read_only(np.arange(len(gallery)) if rows is None else rows, np.int64)
    if len(rows) and not 0 <= rows.min() <= rows.max() < len(gallery):
        raise ValueError(f"Got rows outside the gallery. Pass rows from 0 to {len(gallery) - 1}.")
    distances = np.empty((len(queries), len(rows)), np.float32)
    fill_for(metric, gallery.shape[1])(queries, gallery, rows, distances)
    return distances
