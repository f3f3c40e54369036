"""Comparing vectors: nearest neighbours, runs of slices and marked examples."""

from ._cells import CellCodes, CellMap, require_faiss
from ._distances import METRICS, prepare
from ._matrix import distance_matrix
from ._retrieve import reach_retriever, retrieve
from ._retriever import HistogramIntersectionNeighbors
from ._runs import Run, align_runs, probe_places
from ._screen import Screen, make_screen
from ._steering import Steering, steer, steered_distances, steered_top_k
from ._top_k import top_k

__all__ = [
    "METRICS",
    "CellCodes",
    "CellMap",
    "HistogramIntersectionNeighbors",
    "Run",
    "Screen",
    "Steering",
    "align_runs",
    "distance_matrix",
    "make_screen",
    "prepare",
    "probe_places",
    "reach_retriever",
    "require_faiss",
    "retrieve",
    "steer",
    "steered_distances",
    "steered_top_k",
    "top_k",
]
