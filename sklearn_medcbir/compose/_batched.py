"""The estimator that shares images out over workers, a few at a time."""

import os
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from typing import Any

from joblib import parallel_config
from joblib.parallel import get_active_backend
from sklearn import config_context
from sklearn.utils import Tags, get_tags
from sklearn.utils.parallel import Parallel, delayed

from .._base import ArrayOutputMixin, StatelessTransformer, public
from .._parallel import one_blas_thread
from .._steps import as_samples, is_estimator, learns_nothing, leaves
from .._validation import check_integer, check_n_jobs
from ..io._read import path_of
from ._batches import Batch, Stream, gather
from ._cache import ImageCache, cache_folder

_LONGEST_TASK = 512


@public
class BatchedTransformer(ArrayOutputMixin, StatelessTransformer):
    """Run steps that learn nothing on a few images at a time, in parallel, with a cache.

    What passes between the steps, such as scattering maps, never piles up. The work follows
    joblib's active backend: threads by default, or processes or a Dask cluster under
    ``joblib.parallel_config``, whose workers read the files themselves.

    Parameters
    ----------
    transformer : estimator
        A transformer, Pipeline or FeatureUnion whose steps all have the tag
        ``requires_fit=False``. It must treat each image on its own.
    batch_size : int or "auto", default="auto"
        The most images that a step gets at once. ``"auto"`` gives each step as many as keep its
        input and output to about 16 MB a worker.
    memory : str, path or joblib.Memory, default=None
        A folder in which to keep each image's result, for other folds, candidates and runs.
        Entries go by the image's content, the parameters, this library's version and the code of
        your own steps. They are pickles, so use no folder that strangers can write to.
    n_jobs : int, default=None
        The number of workers. With several, the steps inside use one core each.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import BatchedTransformer, LocalRadonPattern
    >>> images = np.random.default_rng(0).integers(256, size=(20, 32, 32))
    >>> BatchedTransformer(LocalRadonPattern(), n_jobs=2).fit_transform(images).shape
    (20, 2048)
    """

    def __init__(
        self,
        transformer: Any,
        *,
        batch_size: int | str = "auto",
        memory: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.transformer = transformer
        self.batch_size = batch_size
        self.memory = memory
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        if self.batch_size != "auto":
            check_integer("batch_size", self.batch_size)
        check_n_jobs(self.n_jobs)
        cache_folder(self.memory)
        for step in leaves(self.transformer):
            if not (is_estimator(step) and hasattr(step, "transform")):
                raise ValueError(
                    f"BatchedTransformer got {step!r:.80}, but takes scikit-learn transformers. "
                    "Wrap a function in FunctionTransformer."
                )
            if not learns_nothing(step):
                raise ValueError(
                    f"BatchedTransformer got {type(step).__name__}, which learns from data, but "
                    "it fits nothing. Put that step after it in the Pipeline or, if it does learn "
                    "nothing, give it the tag requires_fit=False."
                )
            if isinstance(step, StatelessTransformer):
                step._check_parameters()

    def transform(self, X: Any) -> Any:
        """Give what ``transformer`` gives for the images in ``X``: an array or a list.

        A table becomes an array, whatever ``set_output`` says.
        """
        self._check_parameters()
        X = as_samples(X, type(self).__name__)
        folder = cache_folder(self.memory)
        cache = None if folder is None else ImageCache(folder, self.transformer)
        batch_size = None if isinstance(self.batch_size, str) else self.batch_size
        job = self.transformer, batch_size, cache

        backend, n_workers = _workers(self.n_jobs)
        local = getattr(backend, "uses_threads", False)
        if n_workers == 1 or (local and len(X) == 1):
            with config_context(transform_output="default"):
                return gather(_describe(X, 0, *job), len(X))
        parts = _shares(X, n_workers, batch_size)
        tasks = (delayed(_task)(X[part], part.start, *job) for part in parts)
        return_as = "generator" if backend.supports_return_generator else "list"
        parallel = Parallel(n_workers, prefer="threads", batch_size=1, return_as=return_as)
        with one_blas_thread() if local else nullcontext():
            return gather(chain.from_iterable(parallel(tasks)), len(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        steps = [step for step in leaves(self.transformer) if is_estimator(step)]
        if steps:
            tags.input_tags = get_tags(steps[0]).input_tags
            tags.input_tags.sparse = False
        tags.no_validation = True
        return tags


def _workers(n_jobs: int | None) -> tuple[Any, int]:
    """joblib's active backend, and how many of its workers to use."""
    backend, configured = get_active_backend(prefer="threads")
    n_jobs = n_jobs or configured or backend.default_n_jobs
    if n_jobs < 0 and backend.nesting_level and getattr(backend, "uses_threads", False):
        # In a worker of a parallel search, "all cores" are those that joblib allots to it.
        allotted = os.environ.get("OMP_NUM_THREADS", "")
        n_jobs = max(1, int(allotted)) if allotted.isdecimal() else 1
    return backend, backend.effective_n_jobs(n_jobs)


def _shares(X: Batch, n_workers: int, batch_size: int | None) -> Iterator[slice]:
    """Cut ``X`` into tasks that shrink towards the end, so that the workers finish together."""
    start = 0
    while start < len(X):
        size = min(-((start - len(X)) // (2 * n_workers)), _LONGEST_TASK)
        if batch_size:
            stop = start - (-size // batch_size) * batch_size
        else:  # Stop where a file does, if one is near.
            stops = range(start + size, min(start + size * 3 // 2, len(X) - 1) + 1)
            ends = (at for at in stops if path_of(X[at]) != path_of(X[at - 1]))
            stop = next(ends, start + size)
        yield slice(start, min(stop, len(X)))
        start = stop


def _describe(
    X: Batch, start: int, transformer: Any, batch_size: int | None, cache: ImageCache | None
) -> Iterator[Batch]:
    stream = Stream(transformer, batch_size)
    try:
        for batch in stream.batches(X) if cache is None else cache.through(stream.batches, X):
            start += len(batch)
            yield batch
    except Exception as error:
        if start:
            error.add_note(f"This came in a batch whose image 0 is image {start} of the input.")
        raise


def _task(X: Batch, *job: Any) -> list[Batch]:
    """What one worker does: on one core, and by returning values, as it may be far away."""
    with (
        parallel_config(backend="sequential"),
        one_blas_thread(),
        config_context(transform_output="default"),
    ):
        return list(_describe(X, *job))
