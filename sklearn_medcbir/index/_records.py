"""What searches and updates give back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..utils.pickling import public

Progress = Callable[[str, int, int], None]


@public
@dataclass(frozen=True, kw_only=True, slots=True)
class Match:
    """One frame that a search found. Whatever is not known about it is None.

    Attributes
    ----------
    rank : int
        1 for the nearest.
    distance : float
        By the retriever's metric.
    path : pathlib.Path or None
        Where the file is now. None for an image that was indexed as an array.
    frame : int
        The frame's number in its file, from 0.
    item : int
        Counts files and arrays from 0, in the order in which the index got them.
    label, patient
        From the label table or the caller, or else the parent folder and the header.
    study, series, instance, modality, body_part, position, spacing, shape, unit, localizer
        As in :class:`~sklearn_medcbir.io.FrameDetails`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_medcbir import ImageIndex
    >>> from sklearn_medcbir.datasets import make_phantoms
    >>> data = make_phantoms(n_patients=2, size=32)
    >>> with TemporaryDirectory() as folder:
    ...     [[match]] = ImageIndex.build(f"{folder}/x.idx", data, "lrp").search(data.images[:1], 1)
    >>> match.rank, match.shape, match.unit
    (1, (32, 32), 'hu')
    """

    rank: int
    distance: float
    path: Path | None
    frame: int
    item: int
    label: Any
    patient: str | None
    study: str | None
    series: str | None
    instance: str | None
    modality: str | None
    body_part: str | None
    position: float | None
    spacing: tuple[float, float] | None
    shape: tuple[int, int]
    unit: str
    localizer: bool


@dataclass
class Report:
    """What a build or an update did.

    Attributes
    ----------
    added : int
        The frames of new and changed files that are now searchable.
    removed : int
        The frames of deleted files.
    relabelled : int
        The frames whose label or patient changed.
    skipped : list of pathlib.Path
        The files that are no images.
    failed : dict of pathlib.Path to str
        The damaged files and unreadable subfolders, each with the reason.
    missing : list of str
        The files that the label table names and the folder lacks.
    label_source : str or None
        Where a folder's labels came from, in words.
    n_fitted : int or None
        The number of frames that the retriever was fitted on, if this update fitted it.
    notes : list of str
        Anything else that needs attention.
    """

    added: int = 0
    removed: int = 0
    relabelled: int = 0
    skipped: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    label_source: str | None = None
    n_fitted: int | None = None
    notes: list[str] = field(default_factory=list)


class UpdateWarning(UserWarning):
    """An update ended, and its :class:`Report` lists failed files, missing files or notes."""
