"""One update: compare, fit, describe and store. It may be stopped at any point."""

import os
from pathlib import Path
from typing import Any

from ...neighbors import require_faiss
from .. import store
from .._describe import Described, Describer, Problem, Task
from .._options import Options
from .._sample import has_some_of_the_sample
from .._settled import Settling
from ._add import add_entries, put_files, record_problem, store_region_maps
from ._changes import Changes
from ._drafts import Drafts
from ._drift import measure_drift
from ._fit import adopt_next_model, encode_again, fit_next_model, forget_model, forget_next_model
from ._from_folder import compare_folder, nothing_found
from ._from_list import compare_list
from ._linking import relink
from ._work import Entry, Work


def update(work: Work, images: Any, options: Options) -> None:
    """Bring the index up to date with a folder or a list, and fill in ``work.report``."""
    db, report = work.db, work.report
    if options.approximate or db.get("approximate"):
        require_faiss()
    was_finished, n_before = bool(db.get("finished")), store.count_items(db)
    settling = Settling(db.path)

    changes = _compare(work, images, options, settling)
    store.replace_items(db, changes.edited)
    report.relabelled = len(changes.relabelled)
    is_linked = bool(db.get("patients_linked"))
    changed = changes.before + changes.edited
    changes.new = relink(db, changed, changes.new, everywhere=not is_linked)
    db.put("patients_linked", True)
    _turn_on(work, options)
    n_kept = store.count_items(db)
    if n_before and not n_kept:
        forget_model(db)
    db.save()

    drafts = Drafts(work)
    if work.recipe.learns:
        _fit_if_needed(work, drafts, changes, was_finished)
    if changes.new and (db.get("n_fitted") or not work.recipe.learns):
        add_entries(work, drafts, changes.new)
    else:
        _report_failures(work, drafts, changes.new)
    report.added = max(0, store.count_items(db) - n_kept)
    if not store.count_items(db):
        db.save()
        raise nothing_found(work, "None of the images could be indexed")

    if report.failed and changes.new:  # An item that failed must not join two patients.
        relink(db, [row for row, _ in changes.new], [])
    _add_missing_region_maps(work)
    if db.get("approximate"):
        from .._approximate import refresh_approximate

        check = bool(options.approximate)
        refresh_approximate(db, work.recipe.metric, work.n_jobs, work.progress, check=check)
    _tidy(work, was_finished)
    has_faults = report.failed or report.missing or report.notes
    settling.store(db, is_settled=changes.is_of_folder and not has_faults)
    db.save(finished=True)


def _compare(work: Work, images: Any, options: Options, settling: Settling) -> Changes:
    """Compare the source with the index. Nothing is committed, so an error changes nothing."""
    if isinstance(images, str | os.PathLike) and not Path(images).is_file():
        return compare_folder(work, images, options, settling)
    return compare_list(work, images, options)


def _turn_on(work: Work, options: Options) -> None:
    db = work.db
    if options.approximate:
        db.put("approximate", True)
    if options.regions or db.get("regions"):
        from .._regions import REGION_MAP_VERSION

        if db.get("regions") != REGION_MAP_VERSION:
            store.REGION_SUMMARIES.clear(db)
            store.REGION_MAPS.clear(db)
            db.put("regions", REGION_MAP_VERSION)
            db.put("lacks_region_maps", store.count_items(db) > 0)


def _fit_if_needed(work: Work, drafts: Drafts, changes: Changes, was_finished: bool) -> None:
    """Fit a first model, or a new one for an archive that has outgrown the one that it has."""
    db, report = work.db, work.report
    is_resumed = store.get_model(db, "next_sample") is not None
    reason = "was being fitted again"
    if db.get("n_fitted") and not is_resumed:
        if not was_finished and has_some_of_the_sample(db, [row for row, _ in changes.new]):
            return  # It was stopped after fitting on these very items.
        drift = measure_drift(work, drafts, changes)
        db.put("n_unlike", drift.n_strange or None)
        if drift.reason is None:
            if drift.unlearnt:
                report.notes.append(
                    f"The retriever was fitted without {drift.unlearnt}. It is fitted again once "
                    "there are more such images. To have it learn now, build a new index."
                )
            return
        reason = drift.reason
    indexed = _indexed_entries(work)
    if (
        indexed is not None
        and (is_resumed or fit_next_model(work, drafts, indexed + changes.new))
        and encode_again(work, drafts, indexed)
    ):
        report.n_fitted = adopt_next_model(db)
        db.save()
        return
    forget_next_model(db)
    if store.count_items(db):
        report.notes.append(
            f"The retriever {reason}, so matches may be poor. Fitting again needs all the earlier "
            "images, and some cannot be read now. Update with them all, or build a new index."
        )


def _indexed_entries(work: Work) -> list[Entry] | None:
    """All items of the index, or None if one of them cannot be read as it was indexed."""
    rows = sorted(store.all_items(work.db), key=lambda row: row.id)
    entries = _readable_entries(work, rows)
    return entries if len(entries) == len(rows) else None


def _readable_entries(work: Work, rows: list[store.ItemRow]) -> list[Entry]:
    others = store.find_files(work.db, "id", {row.file for row in rows} - work.files.keys())
    work.files |= {file.id: file for file in others if work.roots.state(file) == "same"}
    return [Entry(r, work.image_of(r, work.files[r.file])) for r in rows if r.file in work.files]


def _report_failures(work: Work, drafts: Drafts, entries: list[Entry]) -> None:
    """Without a model, all that can be said of new items is why none could be fitted on."""
    for row, _ in entries:
        if isinstance(problem := drafts.get(row), Problem):
            record_problem(work, row, problem)


def _add_missing_region_maps(work: Work) -> None:
    """Describe the regions of items that were indexed before regions were asked for."""
    db = work.db
    if not db.get("lacks_region_maps"):
        return
    ids = {id for (id,) in store.all_items(db, ["id"])} - set(store.REGION_MAPS.ids(db))
    entries = _readable_entries(work, store.find_items(db, "id", sorted(ids)))
    tasks = [Task(image) for _, image in entries]
    describer = Describer.of(work.recipe, steps=None, regions=True)
    for places, results in work.spread("Mapping regions", describer, tasks):
        pairs = zip(entries[places], results, strict=True)
        good = {entry.row.id: each for entry, each in pairs if isinstance(each, Described)}
        store_region_maps(work, list(good), list(good.values()))
        ids -= good.keys()
        if work.is_time_to_commit():
            db.save()
    db.put("lacks_region_maps", bool(ids))
    if ids:
        work.report.notes.append(
            f"A search by a box cannot find {len(ids):,} of the images, as they could not be read "
            "again. Update the index with them."
        )


def _tidy(work: Work, was_finished: bool) -> None:
    """Erase what only served this update, or one that was stopped."""
    db = work.db
    store.DRAFTS.clear(db)
    failed = work.report.failed
    whole = [f for f in work.files.values() if f.former_items and work.roots.path(f) not in failed]
    put_files(work, [file._replace(former_items=None) for file in whole])
    if not was_finished:
        store.erase_unused_arrays(db)
    work.roots.record()
    store.reclaim_space(db)
