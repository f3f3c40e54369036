"""Whole retrievers, by name."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .. import descriptors
from ..encoding import (
    BlockBalancer,
    BoWEncoder,
    LabelEmbedding,
    ProjectionCompressor,
    VectorReducer,
)
from ..io import ImageLoader
from ..neighbors import HistogramIntersectionNeighbors
from ..scattering import ScatteringTransformer
from ..utils.steps import chain, is_estimator, learns_nothing
from ..utils.validation import check_choice
from ._batched import BatchedTransformer
from ._fused import FUSED_SIZE, describe_blocks, describe_with_network, encode_blocks

Steps = list[tuple[str, Any]]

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
DESCRIPTORS = ("fused", "deep", "fused+deep", "hcsc", *_PATTERNS, "hog")


@dataclass
class _Parts:
    load: ImageLoader
    describe: Steps
    encode: Steps = field(default_factory=list)


def _named_parts(name: str, random_state: Any) -> _Parts:
    if name in _PATTERNS:
        return _Parts(ImageLoader(), [("descriptor", _PATTERNS[name]())])
    if name == "hog":
        return _Parts(ImageLoader(size=128), [("descriptor", descriptors.HistogramOfGradients())])
    if name == "hcsc":
        steps = [("scattering", ScatteringTransformer()), ("projection", ProjectionCompressor())]
        return _Parts(
            ImageLoader(size=512), steps, [("bow", BoWEncoder(random_state=random_state))]
        )
    load = ImageLoader(size=FUSED_SIZE if name == "fused" else 224, intensity="auto", color=True)
    if name == "deep":
        describe, encode = descriptors.DeepEmbedding(), ("balance", BlockBalancer(standardize=True))
    else:
        describe = describe_blocks() if name == "fused" else describe_with_network()
        encode = "blocks", encode_blocks(random_state, deep=name != "fused")
    reduce = "reduce", VectorReducer(random_state=random_state)
    return _Parts(load, [("descriptor", describe)], [encode, reduce])


def _own_parts(transformer: Any) -> _Parts:
    """A user's steps, of which those before the first that learns run in batches."""
    transformer = clone(transformer)
    steps = (
        transformer.steps if isinstance(transformer, Pipeline) else [("descriptor", transformer)]
    )
    load = steps.pop(0)[1] if isinstance(steps[0][1], ImageLoader) else ImageLoader()
    describe = list(takewhile(lambda step: learns_nothing(step[1]), steps))
    return _Parts(load, describe, steps[len(describe) :])


def make_retriever(
    descriptor: Any = "fused",
    *,
    supervised: bool = False,
    size: int | tuple[int, int] | None = None,
    intensity: str | None = None,
    window: tuple[float, float] | None = None,
    memory: Any = None,
    n_jobs: int | None = -1,
    random_state: Any = 0,
) -> Pipeline:
    """Make a pipeline from paths or arrays, of any sizes, to their nearest neighbours.

    Parameters
    ----------
    descriptor : str or transformer, default="fused"
        One of ``fused``, ``deep``, ``fused+deep``, ``hcsc``, ``lrp``, ``lbp``, ``ltp``, ``ldp``,
        ``ltrp``, ``ltcop``, ``lmep``, ``ss3dltp``, ``lwp``, ``elp`` and ``hog``, or your own
        transformer from images to vectors. Yours gets grey images with their stored values,
        unless it is a Pipeline that starts with an :class:`ImageLoader`.
    supervised : bool, default=False
        Learn from the labels passed to ``fit`` which differences matter.
    size : int or (int, int), default=None
        What images are resized to. None is the method's own: 128 for ``fused``, which takes any
        multiple of 16, and for ``hog``; 224 with a network; 512 for ``hcsc``; otherwise as stored.
    intensity : {"stored", "auto", "hu", "relative"}, default=None
        See :class:`ImageLoader`. None is ``"auto"`` for ``fused`` and the networks, which cannot
        take ``"stored"`` values, and ``"stored"`` for the papers' methods.
    window : (float, float), default=None
        A level and width through which CT becomes an 8-bit picture.
    memory : path or joblib.Memory, default=None
        Where to cache each image's description.
    n_jobs : int, default=-1
        Cores for describing and searching.
    random_state : int or RandomState, default=0
        Seeds the steps of a named descriptor.

    Returns
    -------
    Pipeline
        ``describe`` is a :class:`BatchedTransformer` of the steps that learn nothing, and the
        first of those is ``load``. ``encode`` is the step that learns, a Pipeline of several, or
        ``"passthrough"``. ``neighbors`` is a :class:`HistogramIntersectionNeighbors`, which
        compares local patterns and bags of words by intersection and all else by L2.

    Examples
    --------
    >>> from sklearn_medcbir import make_retriever, retrieve
    >>> from sklearn_medcbir.datasets import make_phantoms
    >>> data = make_phantoms()
    >>> retriever = make_retriever().fit(data.images, data.target)
    >>> distances, hits = retrieve(retriever, data.images[7:8], k=1)
    >>> hits.tolist()
    [[7]]
    """
    check_choice("supervised", supervised, (False, True))
    if is_estimator(descriptor):
        parts = _own_parts(descriptor)
    elif isinstance(descriptor, str) and descriptor in DESCRIPTORS:
        parts = _named_parts(descriptor, random_state)
        if intensity == "stored" and parts.load.intensity == "auto":
            raise ValueError(
                f"Got intensity='stored', but {descriptor} needs values from 0 to 1. "
                "Use 'auto', 'hu' or 'relative'."
            )
    else:
        raise ValueError(
            f"Got descriptor={descriptor!r:.80}. Use one of {', '.join(DESCRIPTORS)}, "
            "or an instance of a scikit-learn transformer."
        )
    given = {"size": size, "intensity": intensity, "window": window}
    parts.load.set_params(**{name: value for name, value in given.items() if value is not None})
    describe, encode = [("load", parts.load), *parts.describe], parts.encode
    last = chain(Pipeline(describe + encode))[-1]
    histograms = isinstance(last, descriptors.LocalPattern | BoWEncoder)
    if supervised:
        if not (encode and isinstance(encode[-1][1], VectorReducer)):
            encode.append(("balance", BlockBalancer(power=0.5 if histograms else 1.0)))
            encode.append(("reduce", VectorReducer(random_state=random_state)))
        # Labels make use of weaker components too. With the class part this is at most 512 floats.
        encode[-1][1].set_params(n_components=384)
        encode.append(("labels", LabelEmbedding()))
    encoder = Pipeline(encode) if len(encode) > 1 else encode[0][1] if encode else "passthrough"
    metric = "intersection" if histograms and not supervised else "l2"
    return Pipeline(
        [
            ("describe", BatchedTransformer(Pipeline(describe), memory=memory, n_jobs=n_jobs)),
            ("encode", encoder),
            ("neighbors", HistogramIntersectionNeighbors(metric=metric, n_jobs=n_jobs)),
        ]
    )
