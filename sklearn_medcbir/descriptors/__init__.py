"""From pixels to one vector an image."""

from ._color import ColorChannel
from ._deep import DeepEmbedding
from ._gradients import HistogramOfGradients
from ._intensity import IntensityHistogram, LocalQuantiles
from .patterns import (
    EncodedLocalProjections,
    LocalBinaryPattern,
    LocalDerivativePattern,
    LocalMeshPattern,
    LocalPattern,
    LocalRadonPattern,
    LocalTernaryCooccurrencePattern,
    LocalTernaryPattern,
    LocalTetraPattern,
    LocalWaveletPattern,
    Neighborhood,
    SphericalTernaryPattern,
    pack_bits,
)

__all__ = [
    "ColorChannel",
    "DeepEmbedding",
    "EncodedLocalProjections",
    "HistogramOfGradients",
    "IntensityHistogram",
    "LocalBinaryPattern",
    "LocalDerivativePattern",
    "LocalMeshPattern",
    "LocalPattern",
    "LocalQuantiles",
    "LocalRadonPattern",
    "LocalTernaryCooccurrencePattern",
    "LocalTernaryPattern",
    "LocalTetraPattern",
    "LocalWaveletPattern",
    "Neighborhood",
    "SphericalTernaryPattern",
    "pack_bits",
]
