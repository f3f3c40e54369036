"""Exact nearest-neighbour search in a gallery of vectors."""

from ._distances import METRICS, prepare
from ._retrieve import retrieve
from ._retriever import HistogramIntersectionNeighbors
from ._top_k import top_k

__all__ = ["METRICS", "HistogramIntersectionNeighbors", "prepare", "retrieve", "top_k"]
