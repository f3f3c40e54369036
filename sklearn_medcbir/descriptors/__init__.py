"""From pixels to one vector an image."""

from ._binary import LocalBinaryPattern, LocalMeshPattern, LocalWaveletPattern
from ._color import ColorChannel
from ._deep import DeepEmbedding
from ._derivative import LocalDerivativePattern, LocalTetraPattern
from ._gradients import HistogramOfGradients
from ._intensity import IntensityHistogram, LocalQuantiles
from ._neighborhood import Neighborhood, pack_bits
from ._pattern import LocalPattern
from ._projections import EncodedLocalProjections
from ._radon import LocalRadonPattern
from ._ternary import LocalTernaryCooccurrencePattern, LocalTernaryPattern, SphericalTernaryPattern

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
