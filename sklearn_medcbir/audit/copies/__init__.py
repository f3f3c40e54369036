"""Finding copies: sketch each image, shortlist pairs, lay each pair on top of each other, join."""

from ._finder import DuplicateFinder
from ._search import Copies, find_copies
from ._sketch import Sketch, Sketches, sketch

__all__ = ["Copies", "DuplicateFinder", "Sketch", "Sketches", "find_copies", "sketch"]
