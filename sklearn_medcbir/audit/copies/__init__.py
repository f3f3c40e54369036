"""Finding copies: sketch each image, shortlist pairs, lay each pair on top of each other, join."""

from ._search import Copies, find_copies
from ._sketch import Sketch, Sketches, sketch
from ._stacks import Stacks

__all__ = ["Copies", "Sketch", "Sketches", "Stacks", "find_copies", "sketch"]
