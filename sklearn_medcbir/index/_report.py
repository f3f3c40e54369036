"""What an update tells of its work."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

Progress = Callable[[str, int, int], None]


@dataclass
class Report:
    """What a build or an update did.

    Attributes
    ----------
    added : int
        The items of new and changed files that are now searchable.
    removed : int
        The items that the folder no longer has.
    relabelled : int
        The items whose label, patient or metadata changed.
    skipped : list of pathlib.Path
        The files that are no images.
    masks : list of pathlib.Path
        The files that were left out as masks or label volumes.
    failed : dict of pathlib.Path to str
        The damaged files and unreadable subfolders, each with the reason.
    missing : list of str
        The files that the label table names and the folder lacks.
    tables : list of pathlib.Path
        The label tables that were used.
    label_source : str or None
        Where a folder's labels came from, in words.
    n_fitted : int or None
        The number of items that the retriever was fitted on, if this update fitted it.
    notes : list of str
        Anything else that needs attention.
    remarks : list of str
        What is good to know and is no fault, such as which files were left out.
    """

    added: int = 0
    removed: int = 0
    relabelled: int = 0
    skipped: list[Path] = field(default_factory=list)
    masks: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    label_source: str | None = None
    n_fitted: int | None = None
    notes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class UpdateWarning(UserWarning):
    """An update ended, and its :class:`Report` lists failed files, missing files or notes."""


def warn_about(report: Report) -> None:
    """Warn the caller of the caller, if the report lists anything that needs attention."""
    sentences = list(report.notes)
    for what, names in (("failed", report.failed), ("missing", report.missing)):
        if names:
            first = str(next(iter(names)))
            sentences.append(f"report.{what} lists {len(names)} file(s), such as {first!r}.")
    if sentences:
        warnings.warn(" ".join(sentences), UpdateWarning, stacklevel=3)


def no_progress(stage: str, done: int, total: int) -> None:
    """The progress function of a caller who gave none."""
