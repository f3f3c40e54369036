"""Putting the steps together."""

from ..neighbors import retrieve
from ._batched import BatchedTransformer
from ._retriever import DESCRIPTORS, make_retriever

__all__ = ["DESCRIPTORS", "BatchedTransformer", "make_retriever", "retrieve"]
