"""Telling from the images that an archive has outgrown its model."""

from dataclasses import dataclass

import numpy as np

from ...audit import Typicality
from .. import _sample, store
from .._describe import Described, Describer, Task
from .._typical import read_typicality
from ..store import ItemRow
from ._changes import Changes
from ._drafts import Drafts
from ._work import Entry, Work

# A model fitted on less than half a full sample is fitted again once the index has grown so.
_GROWTH = 4
_N_PROBES = 128
# It is also fitted again once this share of the items, or the larger number, is strange to it.
_STRANGE_SHARE, _FEWEST_STRANGE, _MOST_STRANGE = 0.05, 10, 1000
_CHANCE_SHARE = 0.03  # Up to this share of images of a known kind may seem strange.


@dataclass
class Drift:
    """How well the model fits the archive as it will be after an update."""

    n_strange: int = 0  # The items since the fit that are unlike its sample, or wrongly labelled.
    reason: str | None = None  # Why the model should be fitted again.
    unlearnt: str | None = None  # What the update brings that the model has not seen.


def measure_drift(work: Work, drafts: Drafts, changes: Changes) -> Drift:
    db, supervised = work.db, work.recipe.supervised
    n_before, n_fitted = db.get("n_unlike") or 0, db.get("n_fitted")
    n_items = store.count_items(db) + len(changes.new)
    if n_fitted < _sample.SAMPLE_SIZE / 2 and n_items >= _GROWTH * n_fitted:
        return Drift(n_before, f"was fitted on only {n_fitted:,} of these {n_items:,} images")
    relabelled = changes.relabelled if supervised else []
    if not (changes.new or changes.before or n_before):
        return Drift()

    fitted = _sample.fitted_items(db)
    if fitted is not None and 2 * len(fitted) < n_fitted <= 2 * n_items:
        return Drift(n_before, "was fitted on images of which most are gone")
    limit = np.clip(_STRANGE_SHARE * n_items, _FEWEST_STRANGE, _MOST_STRANGE)
    known = fitted if fitted is not None else _stand_in_sample(work, changes)
    labels = {None, *(row.label for row in known)}
    n_new_labels = sum(row.label not in labels for row, _ in changes.new) * supervised
    may_read = len(changes.new) + n_before >= limit
    n_unlike = _count_unlike(work, drafts, changes.new, known, may_read) if changes.new else 0
    drift = Drift(n_before + len(relabelled) + max(n_unlike, n_new_labels))
    if drift.n_strange >= limit:
        drift.reason = f"was fitted without the kind or the label of {drift.n_strange:,} images"
    kinds = _kinds([row for row, _ in changes.new], supervised) - _kinds(known, supervised)
    drift.unlearnt = " and ".join(sorted(kinds) + ["the changed labels"] * bool(relabelled))
    return drift


def _stand_in_sample(work: Work, changes: Changes) -> list[ItemRow]:
    """Format 1 does not say what was learnt from, so items from all over the index stand for it."""
    ids = np.linspace(1, work.db.get("last_item"), _sample.SAMPLE_SIZE // 2).astype(int)
    return store.find_items(work.db, "id", ids.tolist()) if changes.new else []


def _count_unlike(
    work: Work, drafts: Drafts, new: list[Entry], known: list[ItemRow], may_read: bool
) -> int:
    """About how many of the new items are unlike all known ones, going by a few of them."""
    typicality = read_typicality(work.db, {row.id for row in known})
    if typicality is None and may_read:
        typicality = _typicality_from_files(work, known)
    if typicality is None:
        return 0
    probes = [new[at] for at in _sample.draw([row for row, _ in new], work.files, _N_PROBES)]
    tasks = drafts.tasks(probes, [True] * len(probes))
    traits = []
    for places, results in work.spread("Looking at new images", drafts.describer, tasks):
        drafts.add(probes[places], results)
        traits += [result.traits for result in results if isinstance(result, Described)]
    share = typicality.is_unlike(traits).mean() if traits else 0
    return round(share * len(new)) if share > _CHANCE_SHARE else 0


def _typicality_from_files(work: Work, rows: list[ItemRow]) -> Typicality | None:
    files = {file.id: file for file in store.find_files(work.db, "id", {row.file for row in rows})}
    images = [work.image_of(row, files[row.file]) for row in rows]
    tasks = [Task(image, traits=True) for image in images if image is not None]
    describer = Describer.of(work.recipe, steps=None)
    batches = work.spread("Looking at indexed images", describer, tasks)
    traits = [each.traits for _, batch in batches for each in batch if isinstance(each, Described)]
    return Typicality().fit(traits) if traits else None


def _kinds(rows: list[ItemRow], supervised: bool) -> set[str]:
    """The modalities and, if they are learnt from, the labels of some items, in words."""
    kinds = {f"{modality or 'non-DICOM'} images" for modality in {row.modality for row in rows}}
    labels = {row.label for row in rows if supervised} - {None}
    return kinds | {f"the label {label!r}" for label in labels}
