"""Running steps on a few images at a time, and putting the batches together again."""

import copy
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import FeatureUnion

from ..io import ImageLoader, Picture, Region, path_of
from ..utils.batches import stop_if_unwanted
from ..utils.steps import chain, is_placeholder

# A list or an array, with one item for each image.
Batch = Any

# What one step may take in and give out at once, on one core.
_BATCH_BYTES = 2**23
# A file's size says little about its pixels, so files are read in shorter batches.
_MOST_FILES = 64
_MOST_ARRAYS = 1024


def _bytes_in(value: Any) -> int:
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.nbytes
    if isinstance(value, list | tuple | np.ndarray):
        return sum(map(_bytes_in, value))
    if isinstance(value, Picture):
        return value.pixels.nbytes
    if isinstance(value, Region):  # Not the image that it lies in.
        return 4 * math.prod(value.shape)
    if is_dataclass(value):
        return sum(_bytes_in(getattr(value, field.name)) for field in fields(value))
    return 8


def _weight(image: Any) -> int:
    """A number that grows with an image's pixels, and that needs no decoding."""
    path = None if isinstance(image, Region) else path_of(image)
    try:
        return 1 + (_bytes_in(image) if path is None else os.path.getsize(path))  # noqa: PTH202
    except (OSError, ValueError):  # The step that reads it will say what is wrong.
        return 1


class _Step:
    """One step, which sizes each batch by the memory that the one before it took."""

    def __init__(self, transformer: Any, batch_size: int | None) -> None:
        if isinstance(transformer, FeatureUnion):  # A branch may hide large maps.
            transformer = copy.copy(transformer)
            transformer.transformer_list = [
                (name, branch if is_placeholder(branch) else Stream(branch, batch_size))
                for name, branch in transformer.transformer_list
            ]
        self.transformer = transformer
        self.batch_size = batch_size
        self.bytes_per_image = _BATCH_BYTES  # So the first batch is one image.
        self.usual_weight = 1.0

    def stream(self, X: Batch) -> Iterator[Batch]:
        """The output for ``X``, batch by batch."""
        uniform = isinstance(X, np.ndarray) and X.dtype.kind in "biufc"
        weights = np.full(len(X), X[:1].nbytes + 1) if uniform else np.array([*map(_weight, X)])
        most = _MOST_ARRAYS if path_of(X[0]) is None else _MOST_FILES
        start = 0
        while start < len(X):
            # Heavier images cost more, but lighter ones no less: a step may resize them all.
            costs = np.maximum(weights[start : start + most] / self.usual_weight, 1).cumsum()
            size = self.batch_size or max(1, np.sum(costs * self.bytes_per_image <= _BATCH_BYTES))
            self.usual_weight = weights[start : start + size].mean()
            yield self._transform(X[start : start + size])
            start += size

    def _transform(self, batch: Batch) -> Batch:
        stop_if_unwanted()
        output = self.transformer.transform(batch)
        if not isinstance(output, list):
            output = output.toarray() if issparse(output) else np.asarray(output)
        if len(output) != len(batch):
            raise ValueError(
                f"{type(self.transformer).__name__} gave {len(output)} results for {len(batch)} "
                "images. A step in BatchedTransformer must give one for each image."
            )
        # Most steps take memory in step with their input, but a loader takes one image at a time.
        taken_in = 0 if isinstance(self.transformer, ImageLoader) else _bytes_in(batch)
        self.bytes_per_image = (taken_in + _bytes_in(output)) // len(batch)
        return output


class Stream(BaseEstimator):
    """Runs a transformer in one thread. Each of its steps gets batches of its own size."""

    def __init__(self, transformer: Any, batch_size: int | None) -> None:
        self.transformer = transformer
        self.batch_size = batch_size
        self._steps = [_Step(step, batch_size) for step in chain(transformer)]

    def batches(self, X: Batch, first_step: int = 0) -> Iterator[Batch]:
        """The output for ``X``, batch by batch."""
        if first_step == len(self._steps):
            yield X
            return
        for batch in self._steps[first_step].stream(X):
            yield from self.batches(batch, first_step + 1)
            del batch  # Before the next is made.

    def transform(self, X: Batch) -> Batch:
        """The whole output for ``X``."""
        return gather(self.batches(X), len(X))


def gather(batches: Iterable[Batch], n_images: int) -> Batch:
    """Write batches one after another into a single list or array."""
    output: Any = None
    start = 0
    for batch in batches:
        if output is None and len(batch) == n_images:
            output = batch
            continue
        if output is None:
            output = [] if isinstance(batch, list) else _allocate(batch, n_images)
        elif isinstance(output, np.ndarray):
            batch = np.asarray(batch)
            if batch.shape[1:] != output.shape[1:]:
                raise ValueError(
                    f"BatchedTransformer got results of different sizes: {output.shape[1:]} and "
                    f"{batch.shape[1:]}. Put ImageLoader(size=...) first in its transformer."
                )
            output = output.astype(np.result_type(output, batch), copy=False)
        output[start : start + len(batch)] = batch
        start += len(batch)
    return output


def _allocate(batch: np.ndarray, n_images: int) -> np.ndarray:
    try:
        return np.empty((n_images, *batch.shape[1:]), dtype=batch.dtype)
    except MemoryError as error:
        error.add_note("Put the steps that shrink this output inside BatchedTransformer too.")
        raise
