"""Putting the steps together."""

from ..neighbors import retrieve
from ._batched import BatchedTransformer
from ._blocks import BlockSelector, BlockUnion
from ._retriever import DESCRIPTORS, make_retriever

__all__ = [
    "DESCRIPTORS",
    "BatchedTransformer",
    "BlockSelector",
    "BlockUnion",
    "make_retriever",
    "retrieve",
]
