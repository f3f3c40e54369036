"""The estimator that shares images out over workers, a few at a time."""

import math
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any, Self

from sklearn import config_context
from sklearn.utils import Tags, get_tags

from ..utils.base import ArrayOutputMixin, StatelessTransformer
from ..utils.batches import map_batches
from ..utils.parallel import count_workers
from ..utils.pickling import public
from ..utils.steps import as_samples, is_estimator, learns_nothing, leaves
from ..utils.validation import check_integer, check_n_jobs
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
        input and output to about 8 MB a worker.
    memory : str, path or joblib.Memory, default=None
        A folder in which to keep each image's result, for other folds, candidates and runs.
        Entries go by the image's content, the parameters, the libraries' versions and a network's
        weights. With code of your own, they serve only until the program ends or that code
        changes. They are pickles, so use no folder that strangers can write to.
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

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and that ``X`` is a collection; no image is read."""
        self._check_parameters()
        if not isinstance(X, Iterator):  # Looking would use it up.
            as_samples(X, type(self).__name__)
        return self

    def transform(self, X: Any) -> Any:
        """Give what ``transformer`` gives for the images in ``X``: an array or a list.

        A table becomes an array, whatever ``set_output`` says.
        """
        self._check_parameters()
        X = as_samples(X, type(self).__name__)
        folder = cache_folder(self.memory)
        cache = None if folder is None else ImageCache(folder, self.transformer)
        batch_size = None if isinstance(self.batch_size, str) else self.batch_size
        tasks = ((part.start, X[part]) for part in self._shares(X, batch_size))
        describe = partial(_describe, self.transformer, batch_size, cache)
        with closing(map_batches(describe, tasks, n_jobs=self.n_jobs, batch_size=1)) as results:
            output = gather(results, len(X))
        if cache is not None:
            cache.continue_run(self.transformer)
        return output

    def _shares(self, X: Batch, batch_size: int | None) -> Iterator[slice]:
        """Cut ``X`` into tasks that shrink towards the end, so that the workers finish together."""
        n_workers, start = count_workers(self.n_jobs), 0
        while start < len(X):
            size = min(math.ceil((len(X) - start) / (2 * n_workers)), _LONGEST_TASK)
            size = len(X) if n_workers == 1 else size + -size % (batch_size or 1)
            yield slice(start, start + size)
            start += size

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        steps = [step for step in leaves(self.transformer) if is_estimator(step)]
        if steps:
            tags.input_tags = get_tags(steps[0]).input_tags
            tags.input_tags.sparse = False
        tags.no_validation = True
        return tags


def _describe(
    transformer: Any,
    batch_size: int | None,
    cache: ImageCache | None,
    task: list[tuple[int, Batch]],
) -> Batch:
    """The output for some images, which come with the place of the first in the whole input."""
    [(start, X)] = task
    stream = Stream(transformer, batch_size)

    def batches() -> Iterator[Batch]:
        nonlocal start
        for batch in stream.batches(X) if cache is None else cache.through(stream.batches, X):
            start += len(batch)
            yield batch

    try:
        with config_context(transform_output="default"):
            return gather(batches(), len(X))
    except Exception as error:
        if start:
            error.add_note(f"This came in a batch whose image 0 is image {start} of the input.")
        raise
