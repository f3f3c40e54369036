"""The whole audit of a data set."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..utils.labels import encode_groups
from ..utils.linking import join_groups
from . import _findings as findings
from ._entries import Entry, crossed_sides, entries_of, link_across
from ._labels import Labels, TooFewLabelsError
from ._result import Audit
from ._survey import Progress, Survey, survey
from ._typicality import FEWEST_IMAGES, Typicality
from .copies import find_copies


def audit_dataset(
    data: Bunch,
    *,
    against: Bunch | None = None,
    n_jobs: int | None = -1,
    progress: Progress | None = None,
) -> Audit:
    """Look for copies, leaks, odd images and doubtful labels, as ``medcbir audit`` does.

    A leak is a patient, or a picture with its copies, on both sides of a split: in two of
    ``data.splits``, in two of ``data.folds``, or in ``data`` and ``against``. A file that cannot
    be decoded is reported and left out. No file is changed.

    Parameters
    ----------
    data : Bunch
        What ``load_folder`` gave. Only ``images`` is needed. ``target``, ``groups``, ``splits`` and
        ``folds`` are used where it has them.
    against : Bunch, default=None
        A second data set, which should share no patient and no picture with the first. Nothing
        else is checked in it.
    n_jobs : int, default=-1
        The number of cores. -1 uses all.
    progress : callable, default=None
        Is called with the name of a stage, the work done in it, and all its work.

    Returns
    -------
    Audit

    Examples
    --------
    >>> from sklearn_medcbir.audit import audit_dataset
    >>> from sklearn_medcbir.datasets import make_phantoms
    >>> data = make_phantoms(n_slices=1)
    >>> data.images[7] = data.images[2, :, ::-1]
    >>> [finding] = audit_dataset(data).findings
    >>> finding.kind, finding.sets, finding.is_leak
    ('copies', [[2, 7]], True)
    """
    advance = progress or (lambda stage, done, total: None)
    entries = entries_of(data)
    n_own = len(entries)
    if against is not None:
        entries += entries_of(against, is_against=True)
    images = [entry.image for entry in entries]
    labels = _labels_to_judge([entry.label for entry in entries[:n_own]], _codes(entries[:n_own]))
    found = survey(
        images,
        sketches=True,
        traits=True,
        features_from=labels.sample() if labels else (),
        only_sketches_from=n_own,
        skip_unreadable=True,
        n_jobs=n_jobs,
        progress=advance,
    )
    readable = np.setdiff1d(np.arange(n_own), list(found.failed))
    if not len(readable):
        raise ValueError(f"No image could be decoded. {found.failed[0]}")
    if against is not None:
        entries = link_across(entries, found.header_ids)
    groups = _codes(entries)
    copies = find_copies(images, found.sketches, found.stacks, n_jobs=n_jobs, progress=advance)
    del found.sketches  # The next step needs the memory.
    oddness = _oddness(found, readable)

    # An odd image has no right label, and a copy must not vouch for the label of its original.
    judged = set(readable[oddness[readable] <= 1].tolist())
    target = [entry.label if row in judged else None for row, entry in enumerate(entries[:n_own])]
    labels = labels and _labels_to_judge(target, join_groups(groups, copies.labels)[:n_own])
    doubts = labels.judge(found.features) if labels else Bunch(doubt=np.zeros(n_own), suggested=[])

    failed = {**data.get("failed", {}), **(against or {}).get("failed", {})}
    unchecked = {}
    if not crossed_sides(entries):
        unchecked["leaks"] = "there are no splits or folds, and no second data set"
    if not oddness.any():
        unchecked["odd"] = f"it takes {FEWEST_IMAGES} different images"
    if not labels:
        unchecked["labels"] = "it takes two labels that each occur in three patients"
    return Audit(
        findings=[
            *findings.leaked_patients(entries, groups),
            *findings.copied_images(entries, copies),
            *findings.odd_images(oddness, found.traits, found.stacks.codes),
            *findings.doubtful_labels(entries, doubts.doubt, doubts.suggested),
        ],
        copies=copies.labels,
        oddness=oddness,
        doubt=doubts.doubt,
        unchecked=unchecked,
        failed=failed | {error.path: error.reason for error in found.failed.values()},
        _entries=entries,
    )


def _codes(entries: Sequence[Entry]) -> np.ndarray:
    return encode_groups([entry.group for entry in entries], len(entries), {})[0]


def _labels_to_judge(target: list[Any], patients: np.ndarray) -> Labels | None:
    try:
        return Labels(target, patients)
    except TooFewLabelsError:
        return None


def _oddness(found: Survey, rows: np.ndarray) -> np.ndarray:
    """The oddness of the images in ``rows``, and 0 for any other, or if they are too few."""
    traits, stacks = found.traits[rows], found.stacks.codes[rows]
    typicality, oddness = Typicality().fit(traits, groups=stacks), np.zeros(len(found.traits))
    if len(typicality.sample_) >= FEWEST_IMAGES:
        oddness[rows] = typicality.oddness(traits, stacks)
    return oddness
