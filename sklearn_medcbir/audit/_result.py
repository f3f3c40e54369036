"""What an audit gives, and the files that it can be saved as."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..io import PathLike
from ..utils.csv_files import save_csv
from ..utils.pickling import public
from ._entries import Entry
from ._findings import Finding
from ._report import render_report

_PROBLEMS = "is_leak", "labels_differ", "patients_differ"
_COLUMNS = "finding", "kind", "set", "image", "path", "frame", "box", "label", "patient", "side"
_COLUMNS_AFTER = "score", "suggested", *_PROBLEMS, "description"
# Each line of the summary: its title, the check that it needs, and the kind and the problem of the
# findings that it counts.
_LINES = [
    ("Patients on both sides of a split", "leaks", "patient", None),
    ("Copies on both sides of a split", "leaks", "copies", "is_leak"),
    ("Copies with different labels", "copies", "copies", "labels_differ"),
    ("Copies under different patients", "copies", "copies", "patients_differ"),
    ("Copies in all", "copies", "copies", None),
    ("Odd images", "odd", "odd", None),
    ("Doubtful labels", "labels", "label", None),
]


@public
@dataclass(eq=False, repr=False)
class Audit:
    """The result of :func:`audit_dataset`.

    Attributes
    ----------
    findings : list of Finding
        Patients on both sides of a split, copies, odd images and doubtful labels, in this order.
        Within each kind, the gravest come first.
    copies : ndarray of shape (n_images + n_against,)
        A number for each image, which is equal for copies.
    oddness, doubt : ndarray of shape (n_images,)
        As :class:`OddImageDetector` and :func:`doubt_labels` give them. An oddness above 1 and a
        doubt above 0.5 are findings. An image that was not judged has 0.
    unchecked : dict of str to str
        The reason, for each of ``"leaks"``, ``"odd"`` and ``"labels"`` that could not be checked.
    failed : dict of pathlib.Path to str
        The files that could not be read, each with the reason.
    """

    findings: list[Finding]
    copies: np.ndarray
    oddness: np.ndarray
    doubt: np.ndarray
    unchecked: dict[str, str]
    failed: dict[Path, str]
    _entries: list[Entry] = field(kw_only=True)

    def __repr__(self) -> str:
        return f"<Audit of {len(self.doubt):,} images: {len(self.findings):,} findings>"

    @property
    def has_leak(self) -> bool:
        """Whether a patient or a picture lies on both sides of a split."""
        return any(finding.is_leak for finding in self.findings)

    def summary(self) -> list[dict[str, Any]]:
        """For each check, ``n_findings`` and ``n_images``, or else why it is ``unchecked``."""
        lines = []
        for title, check, kind, problem in _LINES:
            found = [one for one in self.findings if one.kind == kind]
            found = [one for one in found if not problem or getattr(one, problem)]
            reason = self.unchecked.get(check)
            sizes = {"n_findings": len(found), "n_images": sum(len(one.rows) for one in found)}
            sizes_if_known = dict.fromkeys(sizes) if reason else sizes
            lines.append({"check": title, "kind": kind, **sizes_if_known, "unchecked": reason})
        return lines

    def records(self) -> list[dict[str, Any]]:
        """A dict for each image of each finding. ``pandas.DataFrame`` takes the list."""
        return list(self._records())

    def _records(self) -> Iterator[dict[str, Any]]:
        for number, finding in enumerate(self.findings, start=1):
            about = {name: getattr(finding, name) for name in _COLUMNS_AFTER}
            for set_number, rows in enumerate(finding.sets, start=1):
                for row in rows:
                    place = {"finding": number, "kind": finding.kind, "set": set_number}
                    yield place | {"image": row} | self._entries[row].record() | about

    def save_csv(self, path: PathLike) -> None:
        """Write :meth:`records` as a table."""
        save_csv(path, self._records(), _COLUMNS + _COLUMNS_AFTER)

    def save_html(self, path: PathLike, *, title: str = "Audit", n_jobs: int | None = -1) -> None:
        """Write a report with the pictures of the findings. It is one file, and runs no script."""
        page = render_report(self, self._entries, title, n_jobs)
        Path(path).write_text(page, encoding="utf-8", errors="backslashreplace")
