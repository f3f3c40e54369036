"""From maps to local descriptors to one vector an image."""

from ._balance import BlockBalancer
from ._bow import BoWEncoder
from ._orientation import OrientationPooling
from ._positions import PositionVectors
from ._projection import ProjectionCompressor
from ._reduce import VectorReducer
from ._supervised import LabelEmbedding
from ._vlad import VLADEncoder
from ._whitening import LocalWhitener

__all__ = [
    "BlockBalancer",
    "BoWEncoder",
    "LabelEmbedding",
    "LocalWhitener",
    "OrientationPooling",
    "PositionVectors",
    "ProjectionCompressor",
    "VLADEncoder",
    "VectorReducer",
]
