"""A folder of images as a labelled data set."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.utils import Bunch

from ..io import PathLike
from ._inventory import take_inventory
from ._notes import doubts_about_spelling


def load_folder(
    folder: PathLike,
    labels: Any = None,
    *,
    columns: Mapping[str, Any] | None = None,
    exclude: str | Iterable[str] = (),
    crop: bool = False,
    tile: int | None = None,
    mpp: float | None = None,
) -> Bunch:
    """List the images under a folder, with their labels, patients and metadata.

    The slices of a DICOM series come together in anatomical order, and all else in the natural
    order of its paths. Pixels are decoded only to check masks and to find tiles.

    Parameters
    ----------
    folder : str or path-like
        The folder. Its subfolders are searched too.
    labels : str, path-like or pandas.DataFrame, default=None
        A CSV or .xlsx table with a row for each file or patient. By default it is ``labels.csv``
        or the table that a public data set ships with. Where there is none, a file's label is the
        nearest folder that can be a class.
    columns : dict, default=None
        The heading for a role, as in ``{"label": "dx"}``, where the headings do not make it plain.
        It is what ``--column label=dx`` is to the command. The roles are ``file``, ``label``,
        ``patient``, ``fold``, ``split``, ``frame``, ``mask``, ``mask_value`` and the sides of a
        box. ``label`` may have a list, with a column for each finding. None is no column.
    exclude : str or sequence of str, default=()
        Glob patterns of files and folders to leave out.
    crop : bool, default=False
        Make an image of each box or mask in the table, with the label of its row.
    tile : int, default=None
        Make an image of each tile of this many pixels a side that holds tissue.
    mpp : float, default=None
        The microns per pixel at which tiles are read. By default it is the full resolution.

    Returns
    -------
    sklearn.utils.Bunch
        images : ndarray of shape (n,) of Frame or Region
            One reference for each image, to use as ``X``.
        target : ndarray of shape (n,)
            The labels, as text. Several labels are a sorted tuple, and no label is None.
        groups : ndarray of shape (n,)
            The patients. An image with no known patient has its study, or else its file.
        patients : ndarray of shape (n,)
            The patients, with None where one is not known.
        n_patients : int
            How many patients are known.
        folds : ndarray of shape (n,) or None
            The table's folds, with -1 for an image that has none. None without that column.
        splits : ndarray of shape (n,)
            ``"train"``, ``"validation"`` or ``"test"``, by the table or the folders, or None.
        metadata : dict of str to ndarray of shape (n,)
            The table's other columns. An empty cell is NaN among numbers and None among text.
        label_source : str
            Where the labels came from and which column took which role, in words.
        masks : list of pathlib.Path
            The files that were left out as masks or label volumes.
        skipped : list of pathlib.Path
            The files that are no images.
        failed : dict of pathlib.Path to str
            The damaged files and unreadable subfolders, each with the reason.
        missing : list of str
            The files that the table names and the folder lacks. They also cause a warning.
        notes : list of str
            What else was left out or is in doubt.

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
    inventory = take_inventory(
        folder, labels, columns=columns, exclude=exclude, crop=crop, tile=tile, mpp=mpp
    )
    if inventory.missing:
        warnings.warn(
            f"The label table names {len(inventory.missing)} missing file(s), such as "
            f"{inventory.missing[0]!r}. The result's `missing` lists them all.",
            stacklevel=2,
        )
    for doubt in doubts_about_spelling(inventory.items):
        warnings.warn(doubt, stacklevel=2)
    return inventory.as_bunch()
