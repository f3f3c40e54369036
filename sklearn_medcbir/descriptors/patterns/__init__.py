"""Local patterns: histograms of codes that compare each pixel with its neighbours."""

from ._binary import LocalBinaryPattern, LocalMeshPattern, LocalWaveletPattern
from ._derivative import LocalDerivativePattern, LocalTetraPattern
from ._neighborhood import Neighborhood, pack_bits
from ._pattern import LocalPattern
from ._projections import EncodedLocalProjections
from ._radon import LocalRadonPattern
from ._ternary import LocalTernaryCooccurrencePattern, LocalTernaryPattern, SphericalTernaryPattern

__all__ = [
    "EncodedLocalProjections",
    "LocalBinaryPattern",
    "LocalDerivativePattern",
    "LocalMeshPattern",
    "LocalPattern",
    "LocalRadonPattern",
    "LocalTernaryCooccurrencePattern",
    "LocalTernaryPattern",
    "LocalTetraPattern",
    "LocalWaveletPattern",
    "Neighborhood",
    "SphericalTernaryPattern",
    "pack_bits",
]
