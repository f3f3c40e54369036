"""The nearest rows of a gallery, shared out over threads."""

from typing import Any

import numpy as np

from ..utils.parallel import count_threads, run_in_threads
from ..utils.validation import check_choice, check_integer, check_n_jobs
from ._distances import METRICS, check_matrices, read_only
from ._screen import Screen

# Starting a thread takes about as long as comparing this many bins.
_BINS_PER_THREAD = 2**21
# With fewer queries than this, a thread spends its time fetching the gallery.
_QUERIES_PER_THREAD = 32
# A scan may copy its queries, and under leave-one-out they are the whole gallery.
_QUERIES_PER_SCAN = 1024
# More queries than this share the cost of fetching the gallery, so they need no screen.
_MOST_SCREENED = 4


def top_k(
    queries: np.ndarray,
    gallery: np.ndarray,
    k: int,
    metric: str,
    *,
    query_groups: Any = None,
    gallery_groups: Any = None,
    allowed: Any = None,
    screen: Screen | None = None,
    n_jobs: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Find the ``k`` nearest gallery rows of each query, exactly, without copying the gallery.

    Parameters
    ----------
    queries : ndarray of shape (n_queries, d)
    gallery : ndarray of shape (n, d)
        Both as ``prepare`` returns them for this metric.
    k : int
    metric : {"intersection", "chi2", "l1", "l2", "cosine"}
    query_groups, gallery_groups : ndarray of int, of shape (n_queries,) and (n,), default=None
        With ``query_groups``, a query gets no row that has its own code.
    allowed : ndarray of bool, of shape (n,), default=None
        The rows that may be hits. The others are not read.
    screen : Screen, default=None
        What :func:`make_screen` gave for this gallery. It speeds up a few queries, and changes
        no answer.
    n_jobs : int, default=None
        The number of threads.

    Returns
    -------
    distances : ndarray of shape (n_queries, k), float32
        Nearest first, and the lower index first among equals.
    indices : ndarray of shape (n_queries, k), int64
        Where too few rows qualify, the index is -1 and the distance infinite.

    Examples
    --------
    >>> from sklearn_medcbir.neighbors import prepare, top_k
    >>> gallery = prepare([[0, 0], [3, 4]], "l2")
    >>> top_k(gallery[1:], gallery, 3, "l2")
    (array([[ 0.,  5., inf]], dtype=float32), array([[ 1,  0, -1]]))
    """
    check_choice("metric", metric, METRICS)
    check_integer("k", k)
    check_n_jobs(n_jobs)
    queries, gallery = check_matrices(queries, gallery)
    if query_groups is not None and gallery_groups is None:
        raise ValueError("Got query_groups but no gallery_groups. Pass both or neither.")
    query_groups = _per_row("query_groups", query_groups, queries, np.int64)
    gallery_groups = _per_row("gallery_groups", gallery_groups, gallery, np.int64)
    allowed = _per_row("allowed", allowed, gallery, np.bool_)
    if screen is None or not 0 < len(queries) <= _MOST_SCREENED:
        return _scan(queries, gallery, k, metric, query_groups, gallery_groups, allowed, n_jobs)
    if (len(screen.levels), len(screen.centre)) != gallery.shape:
        raise ValueError("Got the screen of another gallery. Make it again with make_screen.")
    found = []
    for at, query in enumerate(queries):
        least = screen.least_distances(query, n_jobs)
        if len(allowed):
            least[~allowed] = np.inf
        if len(query_groups):
            least[gallery_groups == query_groups[at]] = np.inf
        found.append(_finish(least, query[None], gallery, k, metric, n_jobs))
    distances, indices = map(np.vstack, zip(*found, strict=True))
    return distances, indices


def _finish(
    least: np.ndarray, query: np.ndarray, gallery: np.ndarray, k: int, metric: str, n_jobs: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Compare a query exactly with the rows whose ``least`` distance leaves them a chance."""

    def among_those_under(bound: float) -> tuple[np.ndarray, np.ndarray]:
        chosen = least <= min(bound, np.finfo(np.float32).max)  # Infinity marks a barred row.
        return top_k(query, gallery, k, metric, allowed=chosen, n_jobs=n_jobs)

    # The k nearest among a few promising rows show how far the true k nearest can be at most.
    n_blocks = min(64 * k, len(least))
    minima = least[: len(least) // n_blocks * n_blocks].reshape(n_blocks, -1).min(axis=1)
    worst = among_those_under(np.sort(minima)[min(4 * k, n_blocks) - 1])[0][0, -1]
    if metric == "cosine":  # A row of zeros is at 1 from everything, whatever the screen says.
        worst = np.sqrt(2 * worst) if worst < 1 else np.inf
    return among_those_under(worst)


def _scan(
    queries: np.ndarray,
    gallery: np.ndarray,
    k: int,
    metric: str,
    query_groups: np.ndarray,
    gallery_groups: np.ndarray,
    allowed: np.ndarray,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    from ._kernels import NO_HIT, scan_for  # Importing Numba takes longer than most searches.

    most_threads = max(len(queries), 4) * gallery.size // _BINS_PER_THREAD
    n_threads = min(count_threads(n_jobs), most_threads) if most_threads > 1 else 1
    n_query_parts = n_threads if len(queries) >= n_threads * _QUERIES_PER_THREAD else 1
    n_gallery_parts = n_threads // n_query_parts
    heaps = np.full((n_gallery_parts, len(queries), k), NO_HIT, dtype=np.int64)
    scan = scan_for(metric, *queries.shape)

    def search(first_part: int, last_part: int) -> None:
        for part in range(first_part, last_part):
            gallery_part, query_part = divmod(part, n_query_parts)
            rows = _share(len(gallery), gallery_part, n_gallery_parts)
            first, last = _share(len(queries), query_part, n_query_parts)
            for start in range(first, last, _QUERIES_PER_SCAN):
                some = slice(start, min(start + _QUERIES_PER_SCAN, last))
                asked = queries[some], query_groups[some]
                scan(*asked, gallery, gallery_groups, allowed, *rows, heaps[gallery_part, some])

    run_in_threads(search, n_threads, n_threads)
    keys = np.sort(np.hstack(list(heaps)), axis=1)[:, :k]
    distances = (keys >> 32).astype(np.int32).view(np.float32)
    indices = keys.astype(np.int32).astype(np.int64)
    return np.sqrt(distances) if metric == "l2" else distances, indices


def _share(n_items: int, part: int, n_parts: int) -> tuple[int, int]:
    return n_items * part // n_parts, n_items * (part + 1) // n_parts


def _per_row(name: str, values: Any, matrix: np.ndarray, dtype: type) -> np.ndarray:
    if values is not None and np.shape(values) != matrix.shape[:1]:
        raise ValueError(
            f"Got {name} of shape {np.shape(values)} for {len(matrix)} rows. Pass one value a row."
        )
    return read_only([] if values is None else values, dtype)
