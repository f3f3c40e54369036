"""Reading an index: searching it, and looking through it."""

from ._browse import BrowsableIndex
from ._search import Options, search, warm_up
from ._where import Where

__all__ = ["BrowsableIndex", "Options", "Where", "search", "warm_up"]
