"""Changing an index: building, updating, removing, and storing vectors made elsewhere."""

from ._build import build_index, update_index
from ._external import store_vectors
from ._remove import remove_items

__all__ = ["build_index", "remove_items", "store_vectors", "update_index"]
