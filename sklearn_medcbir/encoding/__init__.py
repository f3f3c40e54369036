"""From maps to local descriptors to one vector an image."""

from ._bow import BoWEncoder
from ._projection import ProjectionCompressor

__all__ = ["BoWEncoder", "ProjectionCompressor"]
