"""The estimator that holds a gallery and searches it."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ..utils.labels import (
    UNLABELLED,
    encode_groups,
    encode_label_sets,
    join_classes,
    recode,
    stack_label_sets,
)
from ..utils.pickling import public
from ..utils.relevance import Relevance
from ..utils.validation import check_choice, check_integer, check_n_jobs
from ._distances import HISTOGRAM_METRICS, METRICS, prepare
from ._screen import Screen, make_screen
from ._top_k import top_k


@public
class HistogramIntersectionNeighbors(ClassifierMixin, BaseEstimator):
    """Store one vector an image, and find the stored ones nearest to a query.

    The search is exact, in float32, and ties go to the lower index.

    Parameters
    ----------
    n_neighbors : int, default=10
        The number of hits for each query.
    metric : {"intersection", "chi2", "l1", "l2", "cosine"}, default="intersection"
        ``"intersection"`` is ``1 - sum(min(a, b))`` and ``"chi2"`` is
        ``sum((a - b)**2 / (a + b))``. Both take no negative values and scale rows to sum to 1.
        Under them and ``"cosine"``, a row of zeros is at distance 1 from everything.
    n_jobs : int, default=None
        The number of threads. Even a single query uses them all.

    Attributes
    ----------
    gallery_ : ndarray of shape (n, d)
        The stored vectors, scaled for the metric.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels; empty if no image has one.
    label_codes_ : ndarray of shape (n,) or (n, most labels of an image)
        Each image's place in ``classes_``, or -1 if it is unlabelled. Where images have several
        labels, each has a row of places that is filled up with -1.
    effective_metric_ : str
        The metric for which the gallery was scaled.
    n_samples_fit_ : int
    n_features_in_ : int

    Examples
    --------
    >>> from sklearn_medcbir import HistogramIntersectionNeighbors
    >>> retriever = HistogramIntersectionNeighbors(n_neighbors=2)
    >>> retriever = retriever.fit([[4, 0], [3, 1], [0, 4]], groups=["p1", "p2", "p3"])
    >>> retriever.kneighbors([[8, 0]])
    (array([[0.  , 0.25]], dtype=float32), array([[0, 1]]))
    >>> retriever.kneighbors([[8, 0]], groups=["p1"], return_distance=False)
    array([[1, 2]])
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__partial_fit: ClassVar = {"groups": True}
    __metadata_request__predict: ClassVar = {"groups": True}
    __metadata_request__predict_proba: ClassVar = {"groups": True}
    __metadata_request__score: ClassVar = {"groups": True}

    _screen: Screen | None = None  # A gallery that was saved without one is searched without.

    def __init__(
        self, *, n_neighbors: int = 10, metric: str = "intersection", n_jobs: int | None = None
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Store a gallery.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,), default=None
            The labels, with None for an unlabelled image. An image may have several, as a set, a
            list or the text ``a|b``. Searching needs none.
        groups : array-like of shape (n,), default=None
            The patients, so that queries can leave out their own.
        """
        if self.__sklearn_is_fitted__():
            del self.gallery_
        return self.partial_fit(X, y, groups=groups)

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, groups: Any = None) -> Self:
        """Add to the gallery, as ``fit`` takes it. New labels are welcome at any time.

        ``classes`` names labels that ``classes_`` is to hold even before an image has them.
        """
        check_integer("n_neighbors", self.n_neighbors)
        check_choice("metric", self.metric, METRICS)
        check_n_jobs(self.n_jobs)
        first = not self.__sklearn_is_fitted__()
        if not first and (groups is not None) != bool(self._group_codes):
            raise ValueError(
                "Got groups for only a part of the gallery. Pass them with every part or with none."
            )
        vectors = self._prepare(X, reset=first)
        found, codes = encode_label_sets([None] * len(vectors) if y is None else y, len(vectors))
        named = found if classes is None else encode_label_sets(classes)[0]
        all_classes = join_classes(found, named, found if first else self.classes_)
        codes = recode(codes, found, all_classes)
        known = {} if first else self._group_codes
        members, new = np.empty(0, dtype=np.int64), dict[Any, int]()
        if groups is not None:
            members, new = encode_groups(groups, len(vectors), known)
        if not first:
            vectors = np.concatenate([self.gallery_, vectors])
            codes = stack_label_sets(recode(self._label_sets(), self.classes_, all_classes), codes)
            members = np.concatenate([self._groups, members])
        self.gallery_: np.ndarray = vectors
        self.classes_: np.ndarray = all_classes
        self.label_codes_: np.ndarray = codes[:, 0] if codes.shape[1] == 1 else codes
        self.effective_metric_ = self.metric
        self.n_samples_fit_ = len(vectors)
        self._screen = make_screen(vectors, self.metric, self.n_jobs)
        self._groups: np.ndarray = members
        self._group_codes: dict[Any, int] = known | new
        return self

    def kneighbors(
        self,
        X: Any = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        groups: Any = None,
    ) -> Any:
        """Find the nearest gallery images of each query.

        Parameters
        ----------
        X : array-like of shape (n_queries, d), default=None
            With None, each gallery image queries the others.
        n_neighbors : int, default=None
            By default, the constructor's.
        return_distance : bool, default=True
        groups : array-like of shape (n_queries,), default=None
            The queries' patients. A query gets no hit from its own.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Nearest first. Only with ``return_distance``.
        indices : ndarray of shape (n_queries, n_neighbors)
        """
        distances, indices = self._search(X, n_neighbors, groups)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self,
        X: Any = None,
        n_neighbors: int | None = None,
        mode: str = "connectivity",
        groups: Any = None,
    ) -> csr_matrix:
        """The hits of ``kneighbors`` as a sparse matrix of shape (n_queries, n).

        Its entries are ones, or with ``mode="distance"`` the distances.
        """
        check_choice("mode", mode, ("connectivity", "distance"))
        distances, indices = self.kneighbors(X, n_neighbors, groups=groups)
        values = distances if mode == "distance" else np.ones_like(distances)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        shape = len(indices), self.n_samples_fit_
        return csr_matrix((values.ravel(), indices.ravel(), starts), shape=shape)

    def predict_proba(self, X: Any, groups: Any = None) -> np.ndarray:
        """The share of a query's hits that have each class, of shape (n_queries, n_classes).

        Only labelled images vote, so the hits are the nearest of those. Where images have several
        labels, the shares may add up to more than 1.
        """
        _, hits = self._search(X, None, groups, labelled_only=True)
        codes = self._label_sets()[hits].reshape(len(hits), -1)
        votes = np.zeros((len(codes), len(self.classes_)), dtype=np.float32)
        np.add.at(votes, (np.arange(len(codes))[:, None], codes), codes != UNLABELLED)
        return votes / np.float32(hits.shape[1])

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        """The commonest label among each query's hits; the first in ``classes_`` if several tie."""
        winners = self.predict_proba(X, groups).argmax(axis=1)
        return self.classes_[winners]

    def score(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> float:
        """The average retrieval precision (ARP) at ``n_neighbors``, from 0 to 1.

        A hit is right if it shares a label with its query. Unlabelled images count neither as
        queries nor as hits. ``sample_weight`` weighs the queries within their class, and
        ``groups`` keeps them from their own patients.
        """
        return self._judge(X, y, None, groups).score("arp", sample_weight)

    def _judge(self, X: Any, y: Any, k: int | None, groups: Any) -> Relevance:
        """Search the labelled images, and say which hits share their query's label."""
        _, hits = self._search(X, k, groups, labelled_only=True)
        found, codes = encode_label_sets(y, len(hits))
        classes = join_classes(found, self.classes_)
        return Relevance.of_hits(
            recode(codes, found, classes),
            recode(self._label_sets(), self.classes_, classes),
            hits,
            **self._kept_apart(X, groups, len(hits)),
        )

    def _label_sets(self) -> np.ndarray:
        return self.label_codes_.reshape(self.n_samples_fit_, -1)

    def _prepare(self, X: Any, *, reset: bool) -> np.ndarray:
        if not reset and self.metric != self.effective_metric_:
            raise ValueError(
                f"Got metric={self.metric!r}, but the gallery was stored for "
                f"{self.effective_metric_!r}. Call fit again."
            )
        if X is None and not reset:
            return self.gallery_
        return prepare(validate_data(self, X, reset=reset, ensure_all_finite=False), self.metric)

    def _search(
        self, X: Any, k: int | None, groups: Any, *, labelled_only: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        k = self.n_neighbors if k is None else k
        check_integer("n_neighbors", k)
        allowed = self._label_sets()[:, 0] != UNLABELLED if labelled_only else None
        if allowed is not None and not allowed.any():
            raise ValueError("The gallery has no labels. Pass y to fit, or use kneighbors.")
        queries = self._prepare(X, reset=False)
        distances, indices = top_k(
            queries,
            self.gallery_,
            min(k, self.n_samples_fit_),
            self.metric,
            **self._kept_apart(X, groups, len(queries)),
            allowed=allowed,
            screen=self._screen,
            n_jobs=self.n_jobs,
        )
        available = (indices >= 0).sum(axis=1).min()
        if available < k:
            kind = "labelled images" if labelled_only else "images"
            besides = " outside its own group" if groups is not None else ""
            raise ValueError(
                f"Asked for {k} neighbours, but the gallery (n_samples={self.n_samples_fit_}) "
                f"can give a query only {available} {kind}{besides}. "
                "Lower n_neighbors or k, or fit on more images."
            )
        return distances, indices

    def _kept_apart(self, X: Any, groups: Any, n_queries: int) -> dict[str, Any]:
        """The codes by which ``top_k`` keeps a query from its own group, or else from itself."""
        if groups is None:
            own = np.arange(n_queries) if X is None else None
            return {"query_groups": own, "gallery_groups": own}
        if not self._group_codes:
            raise ValueError(
                "Got groups for the queries, but the gallery has none. Pass groups to fit too; "
                "in a Pipeline, as <step name>__groups or with metadata routing."
            )
        codes, _ = encode_groups(groups, n_queries, self._group_codes)
        if X is None and not np.array_equal(codes, self._groups):
            raise ValueError(
                "Got other groups than the gallery's, though with X=None its images are the "
                "queries. Pass the groups that fit took."
            )
        return {"query_groups": codes, "gallery_groups": self._groups}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "gallery_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.metric in HISTOGRAM_METRICS
        tags.target_tags.required = False
        return tags
