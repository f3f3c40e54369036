"""The steps of a Pipeline: which they are, what they learn, and what passes between them."""

import os
from itertools import takewhile
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

from .validation import refuse_one_color_image

# The most images that an index or an evaluation fits the steps that learn on.
SAMPLE_SIZE = 1024


def is_placeholder(step: Any) -> bool:
    """Whether a step is None, ``"passthrough"`` or ``"drop"`` and so no estimator."""
    return step is None or (isinstance(step, str) and step in ("passthrough", "drop"))


def is_estimator(value: Any) -> bool:
    """Whether a value is an estimator with tags."""
    return hasattr(type(value), "__sklearn_tags__") and hasattr(value, "get_params")


def chain(estimator: Any) -> list[Any]:
    """The estimators that run one after another, with Pipelines opened at any depth."""
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps for inner in chain(step)]
    return [] if is_placeholder(estimator) else [estimator]


def leaves(estimator: Any) -> list[Any]:
    """The estimators that do the work, with FeatureUnions opened too."""
    found = []
    for step in chain(estimator):
        if isinstance(step, FeatureUnion):
            found += [leaf for _, branch in step.transformer_list for leaf in leaves(branch)]
        else:
            found.append(step)
    return found


def learns_nothing(estimator: Any) -> bool:
    """Whether no leaf needs fitting. The tags of a Pipeline or FeatureUnion do not say."""
    return all(is_estimator(leaf) and not get_tags(leaf).requires_fit for leaf in leaves(estimator))


def split_at_learning(pipeline: Any) -> tuple[list[Any], list[Any]]:
    """Split a pipeline's steps into those before the first that learns, and the rest.

    The first part treats each image on its own, so it can run once for all folds, and in
    batches. Pipelines are opened at any depth, and ``"passthrough"`` is left out.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import Normalizer
    >>> from sklearn_medcbir.compose import split_at_learning
    >>> split_at_learning(make_pipeline(Normalizer(), PCA(), Normalizer()))
    ([Normalizer()], [PCA(), Normalizer()])
    """
    steps = chain(pipeline)
    fixed = list(takewhile(learns_nothing, steps))
    return fixed, steps[len(fixed) :]


def learns_from_labels(estimator: Any) -> bool:
    """Whether an estimator, or any that it holds, needs ``y``."""
    parts = [estimator, *estimator.get_params().values()]
    return any(get_tags(part).target_tags.required for part in parts if is_estimator(part))


def as_samples(X: Any, who: str) -> Any:
    """``X`` as an array or a list, so that it can be cut by position."""
    X = np.asanyarray(X) if hasattr(X, "__array__") else X
    if isinstance(X, str | os.PathLike) or issparse(X) or not np.iterable(X):
        raise ValueError(
            f"{who} got a {type(X).__name__}, but takes a list or an array (not sparse) of images. "
            "To pass one image, wrap it in a list; for a folder, use datasets.load_folder."
        )
    X = X if isinstance(X, np.ndarray) else list(X)
    refuse_one_color_image(X, who)
    if len(X) == 0:
        raise ValueError(f"{who} got no images. Pass at least one.")
    return X
