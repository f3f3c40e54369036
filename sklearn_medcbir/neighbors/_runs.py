"""Finding, in a gallery of stacks of slices, the runs that match a run of slices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..utils.parallel import run_in_threads
from ..utils.validation import check_integer, check_n_jobs
from ._alignment import Probes, align, along_axis, usual_step
from ._distances import check_matrices
from ._matrix import distance_matrix

# Neighbouring slices are much alike, so this many say nearly all that a query has to say.
_MOST_PROBES = 32
_ROWS_AT_ONCE = 8192
# Beyond the k asked for, no more stacks than this are aligned, the most promising first.
_MOST_EXTRA = 64


@dataclass(frozen=True, eq=False)
class Run:
    """The part of one stack that matches a query of several slices.

    Attributes
    ----------
    stack : int
        The stack's place among the gallery's stacks.
    distance : float
        The mean distance between the query's slices and their counterparts, by the metric.
    rows : ndarray of int
        The gallery's rows of the run, in the order of the stack.
    best : int
        The row that is nearest to a slice of the query, in the middle half of an ordered run.
    """

    stack: int
    distance: float
    rows: np.ndarray
    best: int


def align_runs(
    query: np.ndarray,
    gallery: np.ndarray,
    stacks: tuple[Any, Any],
    k: int,
    metric: str,
    *,
    query_positions: Any = None,
    gallery_positions: Any = None,
    ordered: bool = True,
    allowed: Any = None,
    n_jobs: int | None = None,
) -> list[Run]:
    """Find the ``k`` stacks that match a run of slices best, and the run in each.

    Up to 32 evenly spread slices of the query are slid along each promising stack, in order, at
    several stretches and in both directions. Only a block of the distances is held at a time.

    Parameters
    ----------
    query : ndarray of shape (n_slices, d)
        The slices in order.
    gallery : ndarray of shape (n, d)
        Both as ``prepare`` returns them for this metric.
    stacks : (rows, starts)
        ``rows`` lists rows of the gallery in anatomical order, one stack after another.
        ``starts`` says where in ``rows`` each stack starts.
    k : int
    metric : {"intersection", "chi2", "l1", "l2", "cosine"}
    query_positions, gallery_positions : array-like of shape (n_slices,) and (n,), default=None
        Where each slice lies along its stack, in millimetres. NaN stands for an unknown position.
    ordered : bool, default=True
        With False, as for the tiles of a slide, each item of the query meets the nearest item of
        a stack, and those items are the run.
    allowed : ndarray of bool, of shape (n,), default=None
        The rows that may take part.
    n_jobs : int, default=None
        The number of threads.

    Returns
    -------
    list of Run
        At most one for each stack, the nearest first.

    Examples
    --------
    >>> from sklearn_medcbir.neighbors import align_runs, prepare
    >>> gallery = prepare([[0], [9], [1], [2], [3], [4], [5]], "l2")
    >>> [run] = align_runs(gallery[3:6], gallery, (range(7), [0, 2]), 1, "l2")
    >>> run.stack, run.rows
    (1, array([3, 4, 5]))
    """
    check_integer("k", k)
    check_n_jobs(n_jobs)
    query, gallery = check_matrices(query, gallery)
    if not len(query):
        raise ValueError("Got a query with no slices. Pass at least one.")
    rows, edges = _allowed_stacks(*stacks, allowed)
    vectors, probes = _choose_probes(query, _as_positions(query_positions, query), ordered=ordered)
    positions = _as_positions(gallery_positions, gallery)

    # No placement can cost less than giving each probe its nearest slice.
    least = probes.weights @ _nearest_in_stacks(vectors, gallery, metric, rows, edges, n_jobs)
    found: list[tuple[float, int, np.ndarray, int]] = []
    for stack in np.argsort(least, kind="stable")[: k + _MOST_EXTRA]:
        if not np.isfinite(least[stack]) or (len(found) >= k and least[stack] > found[k - 1][0]):
            break
        members = rows[edges[stack] : edges[stack + 1]]
        distances = distance_matrix(vectors, gallery, metric, members)
        if ordered:
            own = None if positions is None else positions[members]
            cost, first, last = align(distances, probes, own)
            places = np.arange(first, last + 1)
        else:
            cost, places = float(least[stack]), np.unique(distances.argmin(axis=1))
        # The ends of a scan are often blank, and any two blanks match perfectly.
        inner = places[len(places) // 4 : len(places) - len(places) // 4] if ordered else places
        best = inner[distances[:, inner].min(axis=0).argmin()]
        found.append((cost, int(stack), members[places], int(members[best])))
        found.sort(key=lambda run: run[:2])
    power = 0.5 if metric == "l2" else 1
    return [Run(stack, cost**power, run, best) for cost, stack, run, best in found[:k]]


def probe_places(n_slices: int) -> np.ndarray:
    """The slices of a query that :func:`align_runs` reads. The others need no true vector.

    Examples
    --------
    >>> from sklearn_medcbir.neighbors import probe_places
    >>> probe_places(300)[:3]
    array([ 0, 10, 19])
    """
    return np.rint(np.linspace(0, n_slices - 1, min(n_slices, _MOST_PROBES))).astype(np.int64)


def _as_positions(positions: Any, vectors: np.ndarray) -> np.ndarray | None:
    if positions is not None and np.shape(positions) != (len(vectors),):
        raise ValueError(
            f"Got positions of shape {np.shape(positions)} for {len(vectors)} slices. "
            "Pass one for each slice."
        )
    return None if positions is None else np.asarray(positions, np.float64)


def _allowed_stacks(rows: Any, starts: Any, allowed: Any) -> tuple[np.ndarray, np.ndarray]:
    """The allowed rows, and the edges of the stacks among them. A stack may be empty."""
    rows = np.asarray(rows, np.int64)
    edges = np.append(np.asarray(starts, np.int64), len(rows))
    if allowed is None:
        return rows, edges
    kept = np.asarray(allowed, bool)[rows]
    return rows[kept], np.append(0, kept.cumsum())[edges]


def _choose_probes(
    query: np.ndarray, positions: np.ndarray | None, *, ordered: bool
) -> tuple[np.ndarray, Probes]:
    chosen = probe_places(len(query))
    way, in_millimetres = along_axis(positions, len(query))
    # The ends of a run say most about where it starts and stops.
    weights = 1 + 4 * ordered * np.linspace(-1, 1, len(chosen), dtype=np.float32) ** 2
    probes = Probes(way[chosen], weights / weights.sum(), usual_step(way), in_millimetres)
    return query[chosen], probes


def _nearest_in_stacks(
    vectors: np.ndarray,
    gallery: np.ndarray,
    metric: str,
    rows: np.ndarray,
    edges: np.ndarray,
    n_jobs: int | None,
) -> np.ndarray:
    """Each vector's distance to its nearest row in each stack. It is infinite for an empty one."""
    nearest = np.full((len(vectors), len(edges) - 1), np.inf, np.float32)
    filled = np.flatnonzero(np.diff(edges))
    blocks = np.split(filled, np.flatnonzero(np.diff(edges[filled] // _ROWS_AT_ONCE)) + 1)

    def work(first: int, last: int) -> None:
        for block in filter(len, blocks[first:last]):
            start, stop = edges[block[0]], edges[block[-1] + 1]
            distances = distance_matrix(vectors, gallery, metric, rows[start:stop])
            nearest[:, block] = np.minimum.reduceat(distances, edges[block] - start, axis=1)

    run_in_threads(work, len(blocks), n_jobs)
    return nearest
