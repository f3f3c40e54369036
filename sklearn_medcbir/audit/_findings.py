"""From the results of the checks to findings that a person can act on."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..io import path_of
from ..utils.grouping import group_places
from ..utils.labels import as_label, labels_in
from ..utils.messages import count
from ..utils.pickling import public
from ._entries import Entry, crossed_sides, in_words
from .copies import Copies

_LEAST_DOUBT = 0.5


@public
@dataclass(frozen=True)
class Finding:
    """One thing that an audit found.

    Attributes
    ----------
    kind : {"copies", "patient", "odd", "label"}
        Copies, a patient on both sides of a split, an odd image, or a doubtful label.
    description : str
        The finding in words.
    sets : list of list of int
        The images, by their places in the data set. Those of ``against`` are counted on from its
        end. For copies, each inner list holds the copies of one picture. Other kinds have one.
    score : float or None
        For copies, the lowest correlation of a pair. Otherwise the oddness, or the doubt.
    is_leak : bool
        Whether the images lie on both sides of a split.
    labels_differ, patients_differ : bool
        Whether the copies of a picture have different labels, or different patients.
    suggested : label or None
        What fits better than a doubtful label.
    """

    kind: str
    description: str
    sets: list[list[int]]
    score: float | None = None
    is_leak: bool = False
    labels_differ: bool = False
    patients_differ: bool = False
    suggested: Any = None

    @property
    def rows(self) -> list[int]:
        """The images of all sets."""
        return [row for rows in self.sets for row in rows]


def label_text(label: Any) -> str:
    return "|".join(map(str, labels_in(label)))


def leaked_patients(entries: Sequence[Entry], groups: np.ndarray) -> Iterator[Finding]:
    for _, rows in group_places(groups):
        if sides := crossed_sides(entries[row] for row in rows):
            entry = entries[rows[0]]
            who = (
                f"Patient {entry.patient}" if entry.patient else f"One {entry.group.split(':')[0]}"
            )
            yield Finding("patient", f"{who} is in {sides}.", [rows.tolist()], is_leak=True)


def copied_images(entries: Sequence[Entry], copies: Copies) -> list[Finding]:
    """One finding for all the pictures that the same patients, studies or files share."""
    weakest = np.ones(len(entries))
    np.minimum.at(weakest, copies.labels[copies.pairs[:, 0]], copies.scores)
    sizes = Counter(entry.group for entry in entries)
    shared = defaultdict(list)
    for _, rows in group_places(copies.labels):
        members = [entries[row] for row in rows]
        if len(members) > 1 and not all(entry.is_against for entry in members):
            shared[_owners(members, sizes)].append(rows.tolist())
    findings = [
        _copies_finding(entries, sets, min(weakest[copies.labels[rows[0]]] for rows in sets))
        for sets in shared.values()
    ]
    return sorted(findings, key=lambda f: (-f.is_leak, -f.labels_differ, -f.patients_differ))


def _owners(members: list[Entry], sizes: Counter[str]) -> frozenset[Hashable]:
    """Whose the copies are. Loose files that were exported from a scan go by their folder."""
    are_loose = [not entry.patient and sizes[entry.group] == 1 for entry in members]
    return frozenset(
        Path(path_of(entry.image) or "").parent if is_loose and not all(are_loose) else entry.group
        for entry, is_loose in zip(members, are_loose, strict=True)
    )


def _copies_finding(entries: Sequence[Entry], sets: list[list[int]], score: float) -> Finding:
    def distinct(field: str, rows: list[int]) -> list[str]:
        values = (getattr(entries[row], field) for row in rows)
        return [label_text(value) for value in dict.fromkeys(values) if value is not None]

    def crossed(rows: list[int]) -> str | None:
        return crossed_sides(entries[row] for row in rows)

    sets = sorted(sets, key=lambda rows: (not crossed(rows), len(distinct("label", rows)) < 2))
    sides, patients = crossed(sets[0]), distinct("patient", sets[0])
    labels = max((distinct("label", rows) for rows in sets), key=len)
    n_images = sum(map(len, sets))
    words = f"{n_images:,} images show {count(len(sets), 'picture')}"
    words += f", in {sides}." if sides else "."
    if len(labels) > 1:
        words += f" Their labels differ: {in_words(labels)}."
    if len(patients) > 1:
        words += f" Their patients differ: {in_words(patients)}."
    problems = bool(sides), len(labels) > 1, len(patients) > 1
    return Finding("copies", words, sets, float(score), *problems)


def odd_images(oddness: np.ndarray, traits: np.ndarray, stacks: np.ndarray) -> list[Finding]:
    """One finding for all odd images that are the same, such as blanks, or else of one scan."""
    [odd] = np.nonzero(oddness > 1)
    _, same, sizes = np.unique(traits[odd], axis=0, return_inverse=True, return_counts=True)
    same, findings = same.ravel(), []
    for key, places in group_places(np.where(sizes[same] > 1, -1 - same, stacks[odd])):
        rows = sorted(odd[places].tolist(), key=lambda row: -oddness[row])
        what = f"{len(rows):,} {'identical images' if key < 0 else 'images of one scan'} are"
        words = f"{what if len(rows) > 1 else 'This image is'} unlike the rest."
        findings.append(Finding("odd", words, [rows], float(oddness[rows[0]])))
    return sorted(findings, key=lambda finding: -oddness[finding.rows[0]])


def doubtful_labels(
    entries: Sequence[Entry], doubt: np.ndarray, suggested: np.ndarray
) -> Iterator[Finding]:
    for row in np.argsort(-doubt, kind="stable")[: np.sum(doubt > _LEAST_DOUBT)].tolist():
        better = as_label(suggested[row])
        words = f"Labelled {label_text(entries[row].label)}, but looks like "
        words += f"{label_text(better) or 'none of the labels'}."
        yield Finding("label", words, [[row]], float(doubt[row]), suggested=better)
