"""Fitting the retriever on a sample, and encoding an index again for a new model."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ...utils.parallel import count_workers
from .. import _sample, store
from .._describe import Described
from .._model import NotStorableError
from .._recipe import to_vectors
from .._typical import keep_traits
from ..store import Database, StoredModel
from ._drafts import Drafts
from ._work import Entry, Work

_BATCH_SIZE = 32
_BATCHES_AHEAD = 24  # Of other items, which the workers describe while this process fits.


def fit_next_model(work: Work, drafts: Drafts, entries: list[Entry]) -> bool:
    """Fit on a sample, and store that beside the model in use. False if nothing is readable."""
    while entries:
        rows = [entry.row for entry in entries]
        places = _sample.choose_sample(rows, work.files, by_label=work.recipe.supervised)
        sample = [entries[at] for at in places]
        if model := _describe_and_fit(work, drafts, sample, entries, set(places)):
            store.put_model(work.db, "next_model", model)
            keys = np.array([_sample.sample_key(row) for row, _ in sample], np.int64)
            store.put_array(work.db, "next_sample", keys)
            return True
        # Others take the places of the items that failed.
        failed = {row.file for row, _ in sample if not isinstance(drafts.get(row), Described)}
        entries = [entry for entry in entries if entry.row.file not in failed]
    return False


def _describe_and_fit(
    work: Work, drafts: Drafts, sample: list[Entry], entries: list[Entry], places: set[int]
) -> StoredModel | None:
    """The fitted model, or None if some of the sample cannot be described."""
    missing = [e for e in sample if getattr(drafts.get(e.row), "traits", None) is None]
    if not missing:
        return _fit_on(work, drafts, sample)
    n_workers = count_workers(work.n_jobs)
    ahead = math.ceil(_BATCHES_AHEAD / n_workers)
    n_ahead = ahead * n_workers * _BATCH_SIZE if n_workers > 1 else 0
    others = (entry for at, entry in enumerate(entries) if at not in places and not entry.row.id)
    todo = missing + [entry for entry, _ in zip(others, range(n_ahead), strict=False)]
    tasks = drafts.tasks(todo, [at < len(missing) for at in range(len(todo))])
    size = None if n_ahead and len(todo) < 4 * n_workers * _BATCH_SIZE else _BATCH_SIZE
    model, stage = None, "Describing a sample"
    for done, results in work.spread(
        stage, drafts.describer, tasks, total=len(missing), batch_size=size, ahead=ahead
    ):
        drafts.add(todo[done], results)
        if done.start < len(missing) <= done.stop:
            model = _fit_on(work, drafts, sample)
        elif done.start == 0 and work.recipe.stored.foreign:
            _try_storing(work, drafts, todo[done])
    return model


def _fit_on(work: Work, drafts: Drafts, sample: Sequence[Entry]) -> StoredModel | None:
    results = [drafts.get(row) for row, _ in sample]
    descriptions = [each.description for each in results if isinstance(each, Described)]
    if len(descriptions) < len(sample):
        return None
    work.progress("Fitting", 0, 1)
    groups = [row.patient or row.study or f"file:{row.file}" for row, _ in sample]
    model = work.recipe.fit(np.stack(descriptions), [row.label for row, _ in sample], groups)
    work.progress("Fitting", 1, 1)
    return model


def _try_storing(work: Work, drafts: Drafts, first: Sequence[Entry]) -> None:
    """Only a fit shows whether a user's step can be stored. Too few images may not fit at all."""
    failure = None
    with suppress(ValueError):
        try:
            _fit_on(work, drafts, first)
        except NotStorableError as error:
            failure = error
    if failure:
        raise failure


def encode_again(work: Work, drafts: Drafts, entries: list[Entry]) -> bool:
    """Store the vectors of indexed items under the next model. False if one cannot be read."""
    db, recipe = work.db, work.recipe
    done = {id for batch in store.NEXT_VECTORS.batches(db) for id in batch.ids.tolist()}
    todo = [entry for entry in entries if entry.row.id not in done]
    keys = set(map(tuple, np.asarray(store.get_array(db, "next_sample")).tolist()))
    tasks = drafts.tasks(todo, [_sample.sample_key(row) in keys for row, _ in todo])
    encode = partial(to_vectors, recipe.encoder(db, "next_model"), recipe.metric)
    describer = replace(drafts.describer, regions=False, encode=encode)
    for places, results in work.spread("Encoding again", describer, tasks):
        if not all(isinstance(result, Described) for result in results):
            return False
        rows = [row for row, _ in todo[places]]
        vectors = np.stack([result.vector for result in results])
        is_hu = np.array([row.unit == "hu" for row in rows])
        store.NEXT_VECTORS.put(db, [row.id for row in rows], vectors, is_hu)
        pairs = zip(rows, results, strict=True)
        traits = {row.id: each.traits for row, each in pairs if each.traits is not None}
        keep_traits(db, traits, always=True)
        if work.is_time_to_commit():
            db.save()
    return True


def adopt_next_model(db: Database) -> int:
    """Put the next model and its vectors in use. Return the size of its sample."""
    n_fitted = len(np.asarray(store.get_array(db, "next_sample")))
    for name in ("model", "sample"):
        store.put_model(db, name, store.get_model(db, f"next_{name}"))
    store.adopt_next_vectors(db)
    store.clear_cells(db)
    forget_next_model(db)
    db.put("n_fitted", n_fitted)
    db.put("n_unlike", None)
    return n_fitted


def forget_next_model(db: Database) -> None:
    for name in ("next_model", "next_sample"):
        store.put_model(db, name, None)
    store.NEXT_VECTORS.clear(db)


def forget_model(db: Database) -> None:
    """Drop what was learnt, once no vector depends on it."""
    forget_next_model(db)
    store.adopt_next_vectors(db)
    store.clear_cells(db)
    for name in ("model", "sample"):
        store.put_model(db, name, None)
    for key in ("n_fitted", "n_unlike"):
        db.put(key, None)
