"""Retrieval scores as ``scoring=`` for scikit-learn's model selection."""

from dataclasses import dataclass
from typing import Any

from sklearn.utils.metadata_routing import MetadataRequest

from ..neighbors import HistogramIntersectionNeighbors, reach_retriever
from ..utils.relevance import SCORES
from ..utils.validation import check_choice, check_integer


@dataclass(frozen=True)
class RetrievalScorer:
    """What ``retrieval_scorer`` returns."""

    score: str
    k: int

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> float:
        retriever, vectors = reach_retriever(estimator, X)
        if not isinstance(retriever, HistogramIntersectionNeighbors):
            raise ValueError(
                f"Got a retriever that ends in {type(retriever).__name__}. "
                "To use this scorer, end it with HistogramIntersectionNeighbors()."
            )
        k = 1 if self.score == "top1" else self.k
        return retriever._judge(vectors, y, k, groups).score(self.score, sample_weight)

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for ``groups``, so that no query meets its own patient whatever the folds are."""
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="groups", alias=True)
        return request


def retrieval_scorer(score: str = "arp", *, k: int = 10) -> RetrievalScorer:
    """Make a scorer for ``GridSearchCV`` or ``cross_validate``.

    Each test fold queries the gallery that was fitted on its training fold. Unlabelled images
    count neither as queries nor as hits. Under metadata routing the scorer requests ``groups``.

    Parameters
    ----------
    score : {"arp", "arr", "f_score", "map", "ndcg", "top1"}, default="arp"
    k : int, default=10
        The number of hits, whatever the retriever's ``n_neighbors`` is.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn_medcbir import HistogramIntersectionNeighbors
    >>> from sklearn_medcbir.metrics import retrieval_scorer
    >>> X, y = [[9, 1], [8, 2], [7, 3], [6, 4], [2, 8], [1, 9]], [0, 0, 0, 0, 1, 1]
    >>> scorer = retrieval_scorer("arr", k=1)
    >>> cross_val_score(HistogramIntersectionNeighbors(), X, y, scoring=scorer, cv=2)
    array([0.75, 0.75])
    """
    check_choice("score", score, SCORES)
    check_integer("k", k)
    return RetrievalScorer(score, k)
