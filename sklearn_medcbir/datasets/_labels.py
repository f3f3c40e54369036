"""The labels and patients of files that are not opened."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..io import PathLike
from ._columns import check_columns
from ._combine import Label
from ._facts import FileFacts
from ._folder_tables import read_tables


@dataclass(frozen=True)
class FileLabels:
    """What is known about files without opening them. None stands for not known.

    Attributes
    ----------
    labels : list of str, tuple of str or None
        One for each file. Several labels are a sorted tuple.
    patients : list of str or None
        One for each file.
    folds : list of int or None
        One for each file.
    table : pathlib.Path or None
        The first table that was used.
    source : str
        Where the labels came from, in words.
    missing : list of str
        The files that the table names and the folder lacks, as the table spells them.
    """

    labels: list[Label]
    patients: list[str | None]
    folds: list[int | None]
    table: Path | None
    source: str
    missing: list[str]


def label_files(
    folder: PathLike,
    files: Sequence[Path],
    labels: Any = None,
    *,
    columns: Mapping[str, Any] | None = None,
) -> FileLabels:
    """Find the label, patient and fold of each file, without opening it.

    This shows quickly how a large folder's tables are read. :func:`load_folder` also reads the
    headers, and so knows the patients that only they name.

    Parameters
    ----------
    folder : str or path-like
        The folder that holds the files.
    files : sequence of pathlib.Path
        All its files, as :func:`walk_folder` gives them.
    labels, columns
        As for :func:`load_folder`.

    Returns
    -------
    FileLabels
    """
    root = Path(os.path.abspath(folder))  # noqa: PTH100
    tables = read_tables(root, files, files, labels, check_columns(columns), boxes=False)
    facts = FileFacts(tables, files, {})
    said = [facts.about(file, facts.rows.get(file, ())) for file in files]
    return FileLabels(
        labels=[one.label for one in said],
        patients=[one.patient for one in said],
        folds=[one.fold for one in said],
        table=next((one.table.path for one in facts.tables.serving), None),
        source=facts.label_source(),
        missing=facts.tables.missing(),
    )
