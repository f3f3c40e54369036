"""Putting the steps together."""

from ..neighbors import retrieve
from ..utils.batches import map_batches
from ..utils.steps import split_at_learning
from ._batched import BatchedTransformer
from ._blocks import BlockSelector, BlockUnion
from ._fused import FUSED_ORIENTATIONS
from ._retriever import DESCRIPTORS, make_retriever

__all__ = [
    "DESCRIPTORS",
    "FUSED_ORIENTATIONS",
    "BatchedTransformer",
    "BlockSelector",
    "BlockUnion",
    "make_retriever",
    "map_batches",
    "retrieve",
    "split_at_learning",
]
