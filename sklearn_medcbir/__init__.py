"""Content-based medical image retrieval as scikit-learn estimators.

Every name loads on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_NAMES_BY_PACKAGE = {
    "compose": ["BatchedTransformer", "BlockSelector", "BlockUnion", "make_retriever", "retrieve"],
    "descriptors": [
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
        "SphericalTernaryPattern",
    ],
    "encoding": [
        "BlockBalancer",
        "BoWEncoder",
        "LabelEmbedding",
        "LocalWhitener",
        "OrientationPooling",
        "PositionVectors",
        "ProjectionCompressor",
        "VLADEncoder",
        "VectorReducer",
    ],
    "index": ["ImageIndex", "Match"],
    "io": ["ImageLoader"],
    "neighbors": ["HistogramIntersectionNeighbors"],
    "scattering": ["ScatteringTransformer"],
}
_HOMES = {name: package for package, names in _NAMES_BY_PACKAGE.items() for name in names}
_MODULES = ("datasets", "io", "metrics", "plotting")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
