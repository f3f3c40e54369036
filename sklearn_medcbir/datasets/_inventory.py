"""The one inventory of a folder: its items, with label, patient and metadata."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..io import PathLike
from ._contents import FileContents
from ._facts import FileFacts
from ._items import Item, make_items
from ._listing import Listing, list_folder
from ._notes import notes_on
from ._patients import link_patients, patient_group


@dataclass(frozen=True)
class Inventory:
    """All that a folder holds.

    Attributes
    ----------
    items : list of Item
        The slices of a DICOM series come together in anatomical order, and all else in the
        natural order of its paths.
    masks : list of pathlib.Path
        The files that were left out as masks or label volumes.
    skipped : list of pathlib.Path
        The files that are no images.
    failed : dict of pathlib.Path to str
        The damaged files and unreadable subfolders, each with the reason.
    missing : list of str
        The files that a table names and the folder lacks.
    notes : list of str
        What else a user should be told, such as how many masks were left out.
    label_source : str
        Where the labels came from and which column took which role, in words.
    tables : list of pathlib.Path
        The tables that were used.
    """

    items: list[Item]
    masks: list[Path]
    skipped: list[Path]
    failed: dict[Path, str]
    missing: list[str]
    notes: list[str]
    label_source: str
    tables: list[Path]

    def patients(self) -> list[str | None]:
        """Each item's patient, as :func:`link_patients` names them. None is not known."""
        return link_patients(
            [item.patient for item in self.items],
            [item.details.patient for item in self.items],
            [item.details.study for item in self.items],
        )

    def groups(self) -> list[str]:
        """Each item's patient, or where that is not known, its study or else its file."""
        return self._groups(self.patients())

    def _groups(self, patients: list[str | None]) -> list[str]:
        pairs = zip(self.items, patients, strict=True)
        return [patient_group(item.details, item.path, patient) for item, patient in pairs]

    def as_bunch(self) -> Bunch:
        """The inventory as arrays, which is what :func:`load_folder` returns."""
        items, patients = self.items, self.patients()
        target = [item.label for item in items]
        folds = [-1 if item.fold is None else item.fold for item in items]
        headings = dict.fromkeys(heading for item in items for heading in item.metadata)
        plain_labels = all(isinstance(label, str) for label in target)
        return Bunch(
            images=_objects(item.image for item in items),
            target=np.array(target, dtype=str) if plain_labels else _objects(target),
            groups=_objects(self._groups(patients)),
            patients=_objects(patients),
            n_patients=len(set(patients) - {None}),
            folds=np.array(folds) if any(item.fold is not None for item in items) else None,
            splits=_objects(item.split for item in items),
            metadata={
                heading: _column([item.metadata.get(heading) for item in items])
                for heading in headings
            },
            label_source=self.label_source,
            masks=self.masks,
            skipped=self.skipped,
            failed=self.failed,
            missing=self.missing,
            notes=self.notes,
        )


def _objects(values: Iterable[Any]) -> np.ndarray:
    """An array of one dimension, also where the values are tuples."""
    return np.fromiter(values, dtype=object)


def _column(values: list[Any]) -> np.ndarray:
    """Numbers with NaN in their gaps, or else objects with None."""
    if any(isinstance(value, str) for value in values):
        return _objects(values)
    return np.array(values, dtype=float if None in values else None)


def make_inventory(listing: Listing, contents: Mapping[Path, FileContents]) -> Inventory:
    """Make the items of files that have been inspected: the last stage of :func:`take_inventory`.

    Parameters
    ----------
    listing : Listing
        What :func:`list_folder` found.
    contents : mapping of pathlib.Path to FileContents
        What ``listing.inspect`` gives for each file, now or at an earlier time. A file that is
        not in it takes no part.

    Returns
    -------
    Inventory
    """
    found = {file: contents[file] for file in listing.files if file in contents}
    named = {mask for one in listing._read.serving for mask in one.masks.values()}
    readable = {file: held for file, held in found.items() if held.details and file not in named}
    scans = {file: held for file, held in readable.items() if not held.is_mask}
    images = scans or readable  # Where masks are all there is, they are what is searched.
    masks = [
        file
        for file, held in found.items()
        if file not in images and (held.details or held.is_mask)
    ]
    headers = {file: held.details[0] for file, held in images.items()}
    facts = FileFacts(listing._read, listing.files, headers)
    items = make_items(images, facts, listing.crop)
    tables = [one.table.path for one in facts.tables.serving if one.table.path]
    return Inventory(
        items=items,
        masks=masks,
        skipped=[
            f for f, held in found.items() if not (held.details or held.failure or held.is_mask)
        ],
        failed=listing.unreadable
        | {file: held.failure for file, held in found.items() if held.failure},
        missing=facts.tables.missing(),
        notes=notes_on(listing, found, images, masks, items, facts),
        label_source=facts.label_source(),
        tables=tables,
    )


def take_inventory(
    folder: PathLike,
    labels: Any = None,
    *,
    columns: Mapping[str, Any] | None = None,
    exclude: str | Iterable[str] = (),
    crop: bool = False,
    tile: int | None = None,
    mpp: float | None = None,
    map: Callable[..., Iterable[FileContents]] = map,
) -> Inventory:
    """Find the items that a folder holds, with their labels, patients and metadata.

    It has three stages: :func:`list_folder`, the listing's ``inspect`` for each file, and
    :func:`make_inventory`. Call them yourself to reuse what you know of unchanged files.

    Parameters
    ----------
    folder, labels, columns, exclude, crop, tile, mpp
        As for :func:`load_folder`.
    map : callable, default=map
        Applies a function to each of a list of files, and gives the results in order. Pass an
        executor's ``map`` to spread the reading.

    Returns
    -------
    Inventory

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_medcbir.datasets import take_inventory, write_phantoms
    >>> with TemporaryDirectory() as folder:
    ...     paths = write_phantoms(folder, n_patients=2, n_levels=3, n_slices=1)
    ...     inventory = take_inventory(folder)
    >>> inventory.items[2].label, inventory.patients()[2]
    ('neck', 'phantom-01')
    """
    listing = list_folder(
        folder, labels, columns=columns, exclude=exclude, crop=crop, tile=tile, mpp=mpp
    )
    contents = map(listing.inspect, listing.files)
    return make_inventory(listing, dict(zip(listing.files, contents, strict=True)))
