"""Steering a search with examples that are marked as like or unlike what is wanted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from ..utils.validation import check_integer
from ._distances import HISTOGRAM_METRICS, prepare
from ._matrix import distance_matrix
from ._screen import Screen
from ._top_k import top_k

# An unlike mark says less than a like: an image can be wrong in many ways.
_UNLIKE = -0.6
_RIDGE = 0.15
# The kernel falls to exp(-_STEEPNESS) at the usual distance between a mark and a candidate.
_STEEPNESS = 1.3
_SHORTLIST = 256


def steered_distances(among: np.ndarray, to_candidates: np.ndarray, liked: Any) -> np.ndarray:
    """Rank candidates by kernel ridge regression on marked examples.

    It needs only distances, so it serves vectors, regions and scans alike.

    Parameters
    ----------
    among : ndarray of shape (n_examples, n_examples)
        The distances between the examples, of which the query is one. Square Euclidean ones.
    to_candidates : ndarray of shape (n_examples, n_candidates)
        The distances of each example to each candidate.
    liked : array-like of bool, of shape (n_examples,)
        True for the query and the examples that are like it.

    Returns
    -------
    ndarray of shape (n_candidates,), float32
        From 0 to 1. A candidate under 0.5 is closer to what is liked than to what is not.

    Examples
    --------
    >>> from sklearn_medcbir.neighbors import steered_distances
    >>> steered_distances([[0, 4], [4, 0]], [[1, 1], [9, 1]], [True, False]).argmin()
    np.int64(0)
    """
    among, to_candidates = np.asarray(among, np.float64), np.asarray(to_candidates, np.float32)
    if not to_candidates.size:
        return np.empty(0, np.float32)
    falloff = _STEEPNESS / (float(to_candidates.mean()) or 1)
    likeness = np.exp(-falloff * among) + _RIDGE * np.eye(len(among))
    weights = np.linalg.solve(likeness, np.where(liked, 1, _UNLIKE))
    return expit(-2 * weights @ np.exp(-falloff * to_candidates)).astype(np.float32)


@dataclass(frozen=True)
class Steering:
    """A query with its marked examples. :func:`steer` makes it.

    Search for ``shortlist(k)`` neighbours of ``centre``, and rank them by ``distances``.
    """

    examples: np.ndarray
    liked: np.ndarray
    metric: str

    @property
    def centre(self) -> np.ndarray:
        """The middle of the liked examples, moved away from the others, as a prepared vector."""
        centre = self.examples[self.liked].mean(axis=0)
        if not self.liked.all():
            centre += -_UNLIKE * (centre - self.examples[~self.liked].mean(axis=0))
        if self.metric in HISTOGRAM_METRICS:
            centre = np.maximum(centre, 0)
        return prepare(centre[None], self.metric)[0]

    def shortlist(self, k: int) -> int:
        """How many candidates to rank for ``k`` matches."""
        return max(_SHORTLIST, 2 * k)

    def distances(self, candidates: np.ndarray) -> np.ndarray:
        """The distances of prepared vectors, as :func:`steered_distances` gives them."""
        both = distance_matrix(self.examples, np.vstack([self.examples, candidates]), self.metric)
        among, to_candidates = np.hsplit(both, [len(self.examples)])
        return steered_distances(among, to_candidates, self.liked)


def steer(query: np.ndarray, like: Any, unlike: Any, metric: str) -> Steering:
    """Join a query with its marked examples. All are vectors as ``prepare`` gives them.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir.neighbors import steer
    >>> steer(np.zeros(1), [[2.0]], [], "l2").centre
    array([1.], dtype=float32)
    """
    query = np.asarray(query, np.float32).reshape(1, -1)
    like, unlike = (np.asarray(marks if len(marks) else query[:0]) for marks in (like, unlike))
    examples = np.concatenate([query, like, unlike], dtype=np.float32)
    if {row.tobytes() for row in examples[1 : 1 + len(like)]} & {
        row.tobytes() for row in examples[1 + len(like) :]
    }:
        raise ValueError("An image is marked both as like and as unlike. Remove one of the marks.")
    return Steering(examples, np.arange(len(examples)) <= len(like), metric)


def steered_top_k(
    query: np.ndarray,
    gallery: np.ndarray,
    k: int,
    metric: str,
    *,
    like: Any = (),
    unlike: Any = (),
    allowed: Any = None,
    screen: Screen | None = None,
    n_jobs: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Find the ``k`` best rows for one query and its marked examples, in one pass.

    Parameters
    ----------
    query : ndarray of shape (d,)
    gallery, k, metric, allowed, screen, n_jobs
        As for :func:`top_k`. Use ``allowed`` to leave out the rows that were marked.
    like, unlike : array-like of shape (n_marks, d), default=()
        The prepared vectors of the marked examples.

    Returns
    -------
    distances, indices : ndarray of shape (k,)
        The best first, with distances as :func:`steered_distances` gives them. They are shorter
        where too few rows qualify.

    Examples
    --------
    >>> from sklearn_medcbir.neighbors import prepare, steered_top_k
    >>> gallery = prepare([[-1], [1.5]], "l2")
    >>> steered_top_k([0], gallery, 1, "l2", unlike=[[-1.2]])[1]
    array([1])
    """
    check_integer("k", k)
    steering = steer(query, like, unlike, metric)
    depth = min(steering.shortlist(k), len(gallery))
    options: dict[str, Any] = {"allowed": allowed, "screen": screen, "n_jobs": n_jobs}
    [rows] = top_k(steering.centre[None], gallery, depth, metric, **options)[1]
    rows = rows[rows >= 0]
    distances = steering.distances(gallery[rows])
    best = np.argsort(distances, kind="stable")[:k]
    return distances[best], rows[best]
