"""A retriever as an index uses it: the steps that describe, those that learn, and a metric."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ..compose import BatchedTransformer, make_retriever
from ..descriptors import DeepEmbedding
from ..io import ImageLoader
from ..neighbors import METRICS, HistogramIntersectionNeighbors, prepare
from ..utils.parallel import run_in_threads
from ..utils.steps import chain, is_estimator, learns_from_labels, learns_nothing, leaves
from ..utils.validation import check_choice
from ._file import Database, StoredModel
from ._model import dump_model, load_model

# Matrix products round by their shape. In blocks of one length, a resumed build rounds alike.
BLOCK = 64
_STEPS_IN_FULL = 6


class Recipe:
    """An unfitted retriever, cut into its parts. It is the same for the life of an index."""

    def __init__(self, retriever: Any, trusted: Iterable[type] = (), *, pin: bool = True) -> None:
        *steps, last = _steps_of(retriever)
        batched = [step for step in steps if isinstance(step, BatchedTransformer)]
        opened = [inner for step in steps for inner in _unbatched(step)]
        describing = list(takewhile(learns_nothing, opened))
        if not any(isinstance(leaf, ImageLoader) for step in opened[:1] for leaf in leaves(step)):
            opened, describing = [ImageLoader(), *opened], [ImageLoader(), *describing]
        self.describe = BatchedTransformer(_pipeline(describing), n_jobs=1)
        self.encode = _pipeline(opened[len(describing) :])
        self.metric: str = last.metric
        self.n_jobs = batched[0].n_jobs if batched else -1
        if batched:
            self.describe.set_params(memory=batched[0].memory, batch_size=batched[0].batch_size)
        self.describe._check_parameters()
        check_choice("metric", self.metric, METRICS)
        self._networks = [
            s for s in leaves(self.describe.transformer) if isinstance(s, DeepEmbedding)
        ]
        for network in self._networks if pin else ():
            network.pin()
        self.stored = dump_model(self.pipeline())
        self.trusted = {*trusted, *self.stored.foreign}

    @classmethod
    def read(cls, db: Database, trusted: Iterable[type]) -> "Recipe":
        recipe = cls(_load(db, "recipe", trusted), trusted, pin=False)
        recipe.n_jobs = -1
        return recipe

    def is_in(self, db: Database) -> bool:
        """Whether an index has this retriever. It may have been written by another release."""
        with suppress(ValueError):
            return Recipe.read(db, self.trusted).stored.text == self.stored.text
        return False

    def pipeline(self) -> Pipeline:
        neighbors = HistogramIntersectionNeighbors(metric=self.metric)
        steps = [("describe", self.describe), ("encode", self.encode), ("neighbors", neighbors)]
        return Pipeline(steps)

    def __str__(self) -> str:
        """The steps on one line, with their parameters unless the steps are many."""
        describe, encode, neighbors = load_model(self.stored, self.trusted).named_steps.values()
        steps = [*leaves(describe.transformer), *leaves(encode), neighbors]
        with config_context(print_changed_only=True):
            names = [" ".join(repr(step).split()) for step in steps]
        if len(steps) > _STEPS_IN_FULL:
            names[1:-1] = dict.fromkeys(type(step).__name__ for step in steps[1:-1])
        return ", ".join(names)

    @property
    def learns(self) -> bool:
        return self.encode != "passthrough"

    @property
    def supervised(self) -> bool:
        return self.learns and learns_from_labels(self.encode)

    @property
    def suits_processes(self) -> bool:
        """A user's class may not pickle, and a network must not be loaded once for each core."""
        return not (self.stored.foreign or self._networks)

    @property
    def mixes_units(self) -> bool:
        """Whether the loader brings Hounsfield units and other values to one scale."""
        return all(
            step.window is not None or step.intensity in ("hu", "relative")
            for step in leaves(chain(self.describe.transformer)[0])
            if isinstance(step, ImageLoader)
        )

    def fit(self, descriptions: np.ndarray, labels: list[Any], patients: list[Any]) -> Any:
        """Fit a copy of the steps that learn."""
        encoder = clone(self.encode)
        y = np.array(labels, dtype=object if None in labels else None)
        steps = chain(encoder)
        for step in steps:
            extra = {"groups": np.array(patients)} if has_fit_parameter(step, "groups") else {}
            fit = step.fit if step is steps[-1] else step.fit_transform
            descriptions = fit(descriptions, None if set(labels) == {None} else y, **extra)
        return encoder

    def store(self, encoder: Any, descriptions: np.ndarray) -> StoredModel:
        """Write fitted steps down, and show on some descriptions that nothing of them is lost."""
        model = dump_model(encoder)
        expected = self.vectors(encoder, [descriptions])[0]
        try:
            found = self.vectors(load_model(model, self.trusted), [descriptions])[0]
            np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
        except (AssertionError, AttributeError, TypeError, ValueError) as error:
            raise ValueError(
                f"An index cannot store {chain(encoder)}: it keeps only parameters and fitted "
                "attributes whose names end in '_', and with those alone the result differs. "
                "Keep all that a step learns in such attributes, as arrays or numbers."
            ) from error
        return model

    def encoder(self, db: Database) -> Any:
        """The fitted steps that an index holds."""
        return _load(db, "model", self.trusted) if self.learns else self.encode

    def vectors(
        self, encoder: Any, blocks: list[np.ndarray], n_jobs: int | None = 1
    ) -> list[np.ndarray]:
        """Turn each block of descriptions into vectors that are ready for ``top_k``."""
        results = list(blocks)

        def work(start: int, stop: int) -> None:
            for at in range(start, stop):
                for step in chain(encoder):
                    results[at] = step.transform(results[at])
                results[at] = prepare(results[at], self.metric)

        run_in_threads(work, len(blocks), n_jobs if self.learns else 1)
        return results


def _load(db: Database, key: str, trusted: Iterable[type]) -> Any:
    try:
        return load_model(db.get_model(key), trusted)
    except ValueError as error:
        raise ValueError(f"Cannot open the index {db.path}. {error}") from error


def _steps_of(retriever: Any) -> list[Any]:
    if retriever is None:
        retriever = make_retriever()
    elif not isinstance(retriever, Pipeline) and (
        isinstance(retriever, str) or (is_estimator(retriever) and not hasattr(retriever, "refit"))
    ):
        retriever = make_retriever(retriever)
    retriever = getattr(retriever, "best_estimator_", retriever)
    steps = chain(clone(retriever)) if isinstance(retriever, Pipeline) else []
    if not steps or type(steps[-1]) is not HistogramIntersectionNeighbors:
        raise ValueError(
            f"Got retriever={retriever!r:.200}. Pass a name such as 'lrp', or a Pipeline that ends "
            "in HistogramIntersectionNeighbors, as make_retriever gives."
        )
    return steps


def _unbatched(step: Any) -> list[Any]:
    return chain(step.transformer) if isinstance(step, BatchedTransformer) else [step]


def _pipeline(steps: list[Any]) -> Any:
    """Steps under names of our own, so that names do not make two retrievers differ."""
    return Pipeline([(str(at), step) for at, step in enumerate(steps)]) if steps else "passthrough"
