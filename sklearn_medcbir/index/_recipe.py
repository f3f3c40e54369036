"""A retriever as an index uses it: the steps that describe, those that learn, and a metric."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .. import __version__
from ..compose import DESCRIPTORS, FUSED_ORIENTATIONS, BatchedTransformer, make_retriever
from ..descriptors import DeepEmbedding
from ..io import ImageLoader
from ..neighbors import METRICS, HistogramIntersectionNeighbors, prepare
from ..utils.steps import chain, is_estimator, learns_from_labels, leaves, split_at_learning
from ..utils.validation import check_choice
from ._model import NotStorableError, dump_model, load_model
from ._stamps import PIXEL_HASH, hash_name_of
from .store import Database, StoredModel, get_model, put_model

_STEPS_IN_FULL = 6
_EXTERNAL = "vectors made elsewhere"


class Recipe:
    """An unfitted retriever, cut into its parts. It is the same for the life of an index."""

    def __init__(self, retriever: Any, trusted: Iterable[type] = (), *, pin: bool = True) -> None:
        *steps, last = _steps_of(retriever)
        batched = [step for step in steps if isinstance(step, BatchedTransformer)]
        opened = [inner for step in steps for inner in _unbatched(step)]
        if not any(isinstance(leaf, ImageLoader) for step in opened[:1] for leaf in leaves(step)):
            opened = [ImageLoader(), *opened]
        describing, learning = split_at_learning(_pipeline(opened))
        self.describe = BatchedTransformer(_pipeline(describing), n_jobs=1)
        self.encode = _pipeline(learning)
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
        # As the file has it, which another release may have written.
        self.identity = self.stored.text
        self.hash_name = PIXEL_HASH
        self.external = False  # Whether the vectors were made elsewhere, so that no image is read.

    @classmethod
    def of_vectors(cls, metric: str) -> "Recipe":
        recipe = cls(Pipeline([("neighbors", HistogramIntersectionNeighbors(metric=metric))]))
        recipe.external = True
        return recipe

    @classmethod
    def read(cls, db: Database, trusted: Iterable[type]) -> "Recipe":
        recipe = cls(_load(db, "recipe", trusted), trusted, pin=False)
        recipe.n_jobs, recipe.identity = -1, recipe_identity(db) or ""
        recipe.external = db.get("retriever") == _EXTERNAL
        recipe.hash_name = hash_name_of(db)
        return recipe

    def write(self, db: Database) -> None:
        put_model(db, "recipe", self.stored)
        db.put("retriever", _EXTERNAL if self.external else str(self))
        db.put("retriever_name", self.name)
        db.put("pixel_hash", self.hash_name)
        db.put("library_version", __version__)

    def as_held_by(self, db: Database) -> "Recipe | None":
        """This retriever as an index has it, or None if the index has another."""
        with suppress(ValueError):
            held = Recipe.read(db, self.trusted)
            for recipe in () if held.external else self._versions():
                if recipe.stored.text == held.stored.text:
                    recipe.identity, recipe.n_jobs = held.identity, self.n_jobs
                    recipe.hash_name = held.hash_name
                    return recipe
        return None

    def _versions(self) -> Iterator["Recipe"]:
        """This retriever, and what the same name and options gave in release 0.1."""
        yield self
        if self.name in ("fused", "fused+deep"):
            earlier = clone(self.pipeline())
            for step in leaves(earlier["describe"].transformer):
                if getattr(step, "n_orientations", None) == FUSED_ORIENTATIONS:
                    step.set_params(n_orientations=8)
            yield Recipe(earlier, self.trusted, pin=False)

    @cached_property
    def name(self) -> str | None:
        """The name under which ``make_retriever`` gives steps of these kinds."""
        kinds = list(map(type, leaves(self.describe.transformer)))
        for name in DESCRIPTORS:
            if kinds == list(map(type, leaves(make_retriever(name)[0].transformer))):
                return name
        return None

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

    @cached_property
    def supervised(self) -> bool:
        return self.learns and learns_from_labels(self.encode)

    @property
    def suits_processes(self) -> bool:
        """A user's class may not pickle, and a network must not be loaded once for each core."""
        return not (self.stored.foreign or self._networks)

    @cached_property
    def mixes_units(self) -> bool:
        """Whether the loader brings Hounsfield units and other values to one scale."""
        return all(
            step.window is not None or step.intensity in ("hu", "relative")
            for step in self._loaders()
        )

    @cached_property
    def window(self) -> tuple[float, float] | None:
        """The window through which CT becomes an 8-bit picture."""
        return self._loaders()[0].window

    def _loaders(self) -> list[ImageLoader]:
        first = leaves(chain(self.describe.transformer)[0])
        return [step for step in first if isinstance(step, ImageLoader)]

    def fit(self, descriptions: np.ndarray, labels: list[Any], patients: list[str]) -> StoredModel:
        """Fit a copy of the steps that learn, and write them down."""
        encoder = clone(self.encode)
        is_plain = not any(label is None or isinstance(label, tuple) for label in labels)
        y = np.array(labels) if is_plain else np.fromiter(labels, dtype=object)
        steps, values = chain(encoder), descriptions
        for step in steps:
            extra = {"groups": np.array(patients)} if has_fit_parameter(step, "groups") else {}
            fit = step.fit if step is steps[-1] else step.fit_transform
            values = fit(values, None if set(labels) == {None} else y, **extra)
        return self._dump_whole(encoder, descriptions[:8])

    def _dump_whole(self, encoder: Any, descriptions: np.ndarray) -> StoredModel:
        """Write fitted steps down, and show on some descriptions that nothing of them is lost."""
        model = dump_model(encoder)
        expected = self.vectors(encoder, descriptions)
        try:
            found = self.vectors(load_model(model, self.trusted), descriptions)
            is_whole = np.allclose(found, expected, atol=1e-4 * np.abs(expected).max())
        except (AttributeError, TypeError, ValueError):
            is_whole = False
        if not is_whole:
            raise NotStorableError(
                f"An index cannot store {chain(encoder)}: it keeps only parameters and fitted "
                "attributes whose names end in '_', and with those alone the result differs. "
                "Keep all that a step learns in such attributes, as arrays or numbers."
            )
        return model

    def encoder(self, db: Database, name: str = "model") -> Any:
        """The fitted steps that an index holds."""
        return _load(db, name, self.trusted) if self.learns else self.encode

    def vectors(self, encoder: Any, descriptions: np.ndarray) -> np.ndarray:
        """Turn descriptions into vectors that are ready for ``top_k``."""
        return to_vectors(encoder, self.metric, descriptions)


def to_vectors(encoder: Any, metric: str, descriptions: np.ndarray) -> np.ndarray:
    for step in chain(encoder):
        descriptions = step.transform(descriptions)
    return prepare(descriptions, metric)


def recipe_identity(db: Database) -> str | None:
    """The text of an index's recipe."""
    model = get_model(db, "recipe")
    return model.text if model else None


def _load(db: Database, name: str, trusted: Iterable[type]) -> Any:
    model = get_model(db, name) or StoredModel()
    try:
        return load_model(model, trusted)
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
