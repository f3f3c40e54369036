"""A folder of images as a labelled data set."""

import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..io import Frame, FrameDetails, ImageReadError, NotAnImageError, read_details
from ..io._types import PathLike
from ._labels import label_files
from ._walk import walk_folder


def load_folder(folder: PathLike, labels: PathLike | None = None) -> Bunch:
    """List the images under a folder, with their labels and patients. No pixels are decoded.

    The slices of a DICOM series come together in anatomical order, and all else in the natural
    order of its paths.

    Parameters
    ----------
    folder : str or path-like
        The folder. Its subfolders are searched too.
    labels : str or path-like, default=None
        A table with the columns ``file`` and ``label``, and optionally ``patient`` and ``fold``.
        By default it is ``labels.csv`` in the folder. Where there is none, a file's label is the
        name of its parent folder.

    Returns
    -------
    sklearn.utils.Bunch
        images : ndarray of shape (n,) of Frame
            One reference for each frame, to use as ``X``.
        target : ndarray of shape (n,)
            The labels, as text. An unlabelled image has None.
        groups : ndarray of shape (n,)
            The patients, as :func:`patient_group` names them.
        folds : ndarray of shape (n,) or None
            The table's folds, with -1 for an image that has none. None without that column.
        n_patients : int
            How many patients the table and the headers name.
        label_source : str
            Where the labels came from, in words.
        skipped : list of pathlib.Path
            The files that are no images.
        failed : dict of pathlib.Path to str
            The damaged files and unreadable subfolders, each with the reason.
        missing : list of str
            The files that the table names and the folder lacks. They also cause a warning.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_medcbir.datasets import load_folder, write_phantoms
    >>> with TemporaryDirectory() as folder:
    ...     paths = write_phantoms(folder, n_patients=2, n_levels=3, n_slices=1)
    ...     data = load_folder(folder)
    >>> len(data.images), data.n_patients
    (6, 2)
    """
    files, failed = walk_folder(folder)
    known = label_files(folder, files, labels)
    if known.missing:
        warnings.warn(
            f"{known.table} names {len(known.missing)} missing file(s), such as "
            f"{known.missing[0]!r}. The result's `missing` lists them all.",
            stacklevel=2,
        )
    skipped: list[Path] = []
    series: dict[object, list[tuple[int, int, FrameDetails]]] = defaultdict(list)
    for at, path in enumerate(files):
        try:
            for number, details in enumerate(read_details(path)):
                series[details.series or at].append((at, number, details))
        except NotAnImageError:
            skipped.append(path)
        except ImageReadError as error:
            failed[path] = error.reason
    frames = [frame for run in series.values() for frame in _in_anatomical_order(run)]
    target = [known.labels[at] for at, _, _ in frames]
    folds = [known.folds[at] for at, _, _ in frames]
    groups = [patient_group(details, files[at], known.patients[at]) for at, _, details in frames]
    patients = {known.patients[at] or details.patient for at, _, details in frames}
    return Bunch(
        images=np.array([Frame(files[at], number) for at, number, _ in frames], dtype=object),
        target=np.array(target, dtype=object if None in target else str),
        groups=np.array(groups, dtype=object),
        folds=(
            np.array([-1 if fold is None else fold for fold in folds])
            if any(fold is not None for fold in folds)
            else None
        ),
        n_patients=len(patients - {None}),
        label_source=known.source,
        skipped=skipped,
        failed=failed,
        missing=known.missing,
    )


def patient_group(details: FrameDetails, path: PathLike, patient: str | None = None) -> str:
    """Name the group of images that may show the same person as this one.

    Parameters
    ----------
    details : FrameDetails
        The frame's details.
    path : str or path-like
        Its file.
    patient : str, default=None
        The patient according to a label table, which overrides the header.

    Returns
    -------
    str
        The patient, else ``study:<id>``, else ``file:<path>``.

    Examples
    --------
    >>> from sklearn_medcbir.datasets import patient_group
    >>> from sklearn_medcbir.io import FrameDetails
    >>> patient_group(FrameDetails(shape=(64, 64), study="1.2.3"), "slice.dcm")
    'study:1.2.3'
    """
    fallback = f"study:{details.study}" if details.study else f"file:{path}"
    return patient or details.patient or fallback


def _in_anatomical_order(
    frames: list[tuple[int, int, FrameDetails]],
) -> list[tuple[int, int, FrameDetails]]:
    """Sort a series by position, or else by instance number. Scout views come first."""

    def place(frame: tuple[int, int, FrameDetails]) -> Any:
        details = frame[2]
        position = round(details.position or 0.0, 3)
        return not details.localizer, details.position is None, position, details.number or 0

    return sorted(frames, key=place) if frames[0][2].series else frames
