"""Describing new items and storing them."""

from dataclasses import replace
from functools import partial

import numpy as np

from .. import _sample, store
from .._describe import Described, Problem
from .._recipe import to_vectors
from .._typical import keep_traits
from ..store import FileRow, ItemRow
from ._catalog import erase_items, with_former_items
from ._drafts import Drafts
from ._work import Entry, Work

_BATCH_SIZE = 32
_N_WITH_TRAITS = 128  # Of the items that a later update adds.


def add_entries(work: Work, drafts: Drafts, entries: list[Entry]) -> None:
    """Make new items searchable, in their order, and commit every few seconds."""
    db, recipe = work.db, work.recipe
    sample, others = _choose_for_traits(work, [row for row, _ in entries])
    tasks = drafts.tasks(entries, [at in sample or at in others for at in range(len(entries))])
    encode = partial(to_vectors, recipe.encoder(db), recipe.metric)
    describer = replace(drafts.describer, encode=encode)
    # Matrix products round by their shape. In batches of one length, a resumed build rounds alike.
    n_items = store.count_items(db) + len(entries)
    size = min(_BATCH_SIZE, 1 + n_items // 8) if recipe.learns else None
    other_traits: dict[int, np.ndarray] = {}
    for places, results in work.spread("Indexing", describer, tasks, batch_size=size):
        for at, result in enumerate(results, places.start):
            if isinstance(result, Problem):
                record_problem(work, entries[at].row, result)
        good = {
            at: result
            for at, result in enumerate(results, places.start)
            if isinstance(result, Described) and work.files[entries[at].row.file].status != "failed"
        }
        ids = _store(work, [entries[at].row for at in good], list(good.values()))
        traits = {at: (id, each.traits) for id, (at, each) in zip(ids, good.items(), strict=True)}
        keep_traits(db, dict(traits[at] for at in traits.keys() & sample), always=True)
        other_traits.update(traits[at] for at in traits.keys() & others)
        if work.is_time_to_commit():
            db.save()
    stored = {id for (id,) in store.find_items(db, "id", other_traits, ["id"])}
    keep_traits(db, {id: values for id, values in other_traits.items() if id in stored})


def _choose_for_traits(work: Work, rows: list[ItemRow]) -> tuple[set[int], set[int]]:
    """The places of the model's sample, and of a few other rows that may be of a new kind."""
    if not store.count_items(work.db) and not work.recipe.learns:
        return set(_sample.choose_sample(rows, work.files, by_label=False)), set()
    keys = _sample.fitted_keys(work.db) or set()
    files = {file for file, _ in keys}
    sample = {at for at, r in enumerate(rows) if r.file in files and _sample.sample_key(r) in keys}
    # Traits of only the latest items would make all the earlier ones seem strange.
    if sample or not work.db.get("traits_version"):
        return sample, set()
    return sample, set(_sample.draw(rows, work.files, _N_WITH_TRAITS))


def _store(work: Work, rows: list[ItemRow], results: list[Described]) -> range:
    db = work.db
    ids = store.new_item_ids(db, len(rows))
    if not rows:
        return ids
    rows = [
        row._replace(id=id, unit=each.details.unit, pixel_hash=each.pixel_hash)
        for id, row, each in zip(ids, rows, results, strict=True)
    ]
    is_hu = np.array([row.unit == "hu" for row in rows])
    store.VECTORS.put(db, ids, np.stack([each.vector for each in results]), is_hu)
    store.add_items(db, rows)
    store_region_maps(work, ids, results)
    digests = {
        row.file: each.file_digest
        for row, each in zip(rows, results, strict=True)
        if each.file_digest
    }
    put_files(work, [work.files[id]._replace(digest=digest) for id, digest in digests.items()])
    return ids


def store_region_maps(work: Work, ids: range | list[int], results: list[Described]) -> None:
    maps = {id: each.regions for id, each in zip(ids, results, strict=True) if each.regions}
    store.REGION_SUMMARIES.put(work.db, {id: summary for id, (summary, _) in maps.items()})
    store.REGION_MAPS.put(work.db, {id: whole for id, (_, whole) in maps.items()})


def put_files(work: Work, files: list[FileRow]) -> None:
    store.put_files(work.db, files)
    work.files |= {file.id: file for file in files}


def record_problem(work: Work, row: ItemRow, problem: Problem) -> None:
    """Name the file. A damaged one loses its items, and is not read again until it changes."""
    file = work.files[row.file]
    if (path := work.roots.path(file)) is None:
        raise ValueError(f"Cannot index the array of shape {row.shape}: {problem.reason}")
    work.report.failed.setdefault(path, f"in the box {row.box}, " * bool(row.box) + problem.reason)
    if row.box is None and not problem.may_pass and file.status != "failed":
        items = store.find_items(work.db, "file", [file.id])
        erase_items(work.db, [item.id for item in items])
        file = with_former_items(file, [*items, row] if row.n_tables else items)
        put_files(work, [file._replace(status="failed", reason=problem.reason)])
