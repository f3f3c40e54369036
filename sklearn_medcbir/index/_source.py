"""What an update was given, as a list of images with their labels and patients."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..datasets import label_files, walk_folder
from ..io._read import as_list, path_of
from ._records import Report
from ._roots import Roots, normal, relative_path
from ._settled import remembered_table, stamp

_OWN_ENDINGS = ("", "-journal")


@dataclass
class Source:
    """Paths, frames or arrays. Without ``labels`` or ``patients``, those in the index stay."""

    images: list[Any]
    labels: list[Any] | None
    patients: list[str | None] | None
    folder: Path | None = None
    stamp: str | None = None


def read_source(roots: Roots, images: Any, labels: Any, patients: Any, report: Report) -> Source:
    """List the images, and see that each file lies under a root. No image is opened."""
    if isinstance(images, str | os.PathLike) and not Path(images).is_file():
        if patients is not None or not isinstance(labels, str | os.PathLike | None):
            raise ValueError(
                "Got a folder with a list of labels or patients. A folder takes a table with the "
                "columns file, label and patient: pass its path as labels."
            )
        return _from_folder(roots, roots.spell(images), labels, report)
    if isinstance(images, Bunch):
        labels = images.target if labels is None else labels
        patients = images.groups if patients is None else patients
        report.failed |= images.get("failed", {})
        report.skipped += images.get("skipped", [])
        report.label_source = images.get("label_source")
        images = images.images
    images = as_list([images] if isinstance(images, str | os.PathLike) else images)
    if not images:
        raise ValueError("Got no images. Pass a folder, or at least one image.")
    source = Source(
        images, _column("labels", labels, images), _column("patients", patients, images)
    )
    if source.patients is not None:
        # These are the stand-ins of datasets.patient_group, and name no patient.
        source.patients = [
            None if name in (None, "") or str(name).startswith(("study:", "file:")) else str(name)
            for name in source.patients
        ]
    _add_common_root(roots, {normal(path).parent for path in map(path_of, images) if path})
    return source


def _column(name: str, values: Any, images: list[Any]) -> list[Any] | None:
    if values is None:
        return None
    if isinstance(values, str | os.PathLike) or np.shape(values) != (len(images),):
        raise ValueError(
            f"Got {name}={values!r:.80} for {len(images)} images. Pass one value for each image."
        )
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not all(isinstance(value, str | int | float | None) for value in values):
        raise ValueError(f"Got {name}={values!r:.80}. Each must be text, a number or None.")
    return [None if value != value else value for value in values]  # NaN


def _add_common_root(roots: Roots, folders: set[Path]) -> None:
    by_drive = defaultdict(list)
    for folder in folders:
        if not roots.keys(f"{folder}{os.sep}"):
            by_drive[folder.resolve().drive].append(folder.resolve())
    for outside in by_drive.values():
        common = Path(os.path.commonpath(outside))
        roots.recognise(common)
        roots.add(common)


def _from_folder(roots: Roots, folder: Path, table: Any, report: Report) -> Source:
    db = roots.db
    roots.recognise(folder)
    walked = db.column("SELECT id FROM roots WHERE is_folder")
    around = [root for root in walked if folder.is_relative_to(roots.places[root])]
    if table is None and around:
        # A part of a known folder gets the labels that it has as a part of that folder.
        root = max(around, key=lambda root: len(roots.places[root].parts))
    else:
        root = roots.add(folder)
        db.execute(
            "UPDATE roots SET is_folder = 1, label_table = ?1 "
            "WHERE id = ?2 AND (is_folder, label_table) IS NOT (1, ?1)",
            (table and relative_path(Path(table).resolve(), folder), root),
        )
    top = roots.places[root]
    files, unreadable = walk_folder(folder)
    report.failed |= unreadable
    # Reading the index as an image would close a handle on it, and so drop its locks.
    own = {f"{db.path.name}{ending}" for ending in _OWN_ENDINGS}
    files = [f for f in files if f.name not in own or f.parent.resolve() != db.path.parent]

    if table is None and (table := remembered_table(db, root, top)) and not table.exists():
        report.notes.append(
            f"The label table {table} is gone, so labels stay as they were and new files get "
            "none. Name the table again."
        )
        return Source(files, None, None, folder)
    if not files:
        return Source(files, None, None, folder)
    others = [] if top == folder else [f for f in walk_folder(top)[0] if folder not in f.parents]
    before = stamp(db, folder, table) if top == folder else None
    known = label_files(top, files + others, table)
    report.label_source, report.missing = known.source, known.missing
    return Source(files, known.labels[: len(files)], known.patients[: len(files)], folder, before)
