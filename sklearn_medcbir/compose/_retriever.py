"""Whole retrievers, by name."""

from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .. import descriptors
from ..encoding import BoWEncoder, ProjectionCompressor
from ..io import ImageLoader
from ..neighbors import HistogramIntersectionNeighbors
from ..scattering import ScatteringTransformer
from ._batched import BatchedTransformer

_PATTERNS = {
    "lrp": descriptors.LocalRadonPattern,
    "lbp": descriptors.LocalBinaryPattern,
    "ltp": descriptors.LocalTernaryPattern,
    "ldp": descriptors.LocalDerivativePattern,
    "ltrp": descriptors.LocalTetraPattern,
    "ltcop": descriptors.LocalTernaryCooccurrencePattern,
    "lmep": descriptors.LocalMeshPattern,
    "ss3dltp": descriptors.SphericalTernaryPattern,
    "lwp": descriptors.LocalWaveletPattern,
    "elp": descriptors.EncodedLocalProjections,
}
DESCRIPTORS = ("hcsc", *_PATTERNS, "hog")


def make_retriever(
    descriptor: Any = "hcsc",
    *,
    supervised: bool = False,
    size: Any = None,
    intensity: str | None = None,
    window: tuple[float, float] | None = None,
    memory: Any = None,
    n_jobs: int | None = -1,
    random_state: Any = 0,
) -> Pipeline:
    """Make a pipeline from paths or arrays to their nearest neighbours."""
    encode: Any = "passthrough"
    metric = "intersection"
    if not isinstance(descriptor, str):
        steps, metric = [("descriptor", clone(descriptor))], "l2"
    elif descriptor == "hcsc":
        steps = [("scattering", ScatteringTransformer()), ("projection", ProjectionCompressor())]
        size, encode = size or 512, BoWEncoder(random_state=random_state)
    elif descriptor == "hog":
        steps, size, metric = (
            [("descriptor", descriptors.HistogramOfGradients())],
            size or 128,
            "l2",
        )
    elif descriptor in _PATTERNS:
        steps = [("descriptor", _PATTERNS[descriptor]())]
    else:
        raise ValueError(f"Got descriptor={descriptor!r}. Use one of {', '.join(DESCRIPTORS)}.")
    load = ImageLoader(size=size, intensity=intensity or "stored", window=window)
    describe = BatchedTransformer(Pipeline([("load", load), *steps]), memory=memory, n_jobs=n_jobs)
    neighbors = HistogramIntersectionNeighbors(metric=metric, n_jobs=n_jobs)
    return Pipeline([("describe", describe), ("encode", encode), ("neighbors", neighbors)])
