"""Retrieval scores, scorers for model selection, and evaluation without patient leakage."""

from ._dataset import evaluate_dataset
from ._evaluate import evaluate_retrieval
from ._interval import compare_retrievers
from ._located import located_precision
from ._scorer import retrieval_scorer
from ._scores import (
    average_retrieval_precision,
    average_retrieval_recall,
    kimia_accuracies,
    mean_average_precision,
    retrieval_f_score,
    retrieval_ndcg,
)

__all__ = [
    "average_retrieval_precision",
    "average_retrieval_recall",
    "compare_retrievers",
    "evaluate_dataset",
    "evaluate_retrieval",
    "kimia_accuracies",
    "located_precision",
    "mean_average_precision",
    "retrieval_f_score",
    "retrieval_ndcg",
    "retrieval_scorer",
]
