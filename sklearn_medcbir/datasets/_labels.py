"""The labels and patients of files, from a table or from their folders."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..io._types import PathLike
from ._table import Row, read_table

_EXTENSION = re.compile(r"\.[a-z]{3,5}(\.gz)?$")


@dataclass(frozen=True)
class FileLabels:
    """What is known about files without opening them. None stands for not known.

    Attributes
    ----------
    labels, patients : list of str or None
        One for each file.
    folds : list of int or None
        One for each file.
    table : pathlib.Path or None
        The table that was read.
    source : str
        Where the labels came from, in words.
    missing : list of str
        The files that the table names and the folder lacks, as the table spells them.
    """

    labels: list[str | None]
    patients: list[str | None]
    folds: list[int | None]
    table: Path | None
    source: str
    missing: list[str]


def label_files(
    folder: PathLike, files: Sequence[Path], labels: PathLike | None = None
) -> FileLabels:
    """Find the label, patient and fold of each file, without opening it.

    Parameters
    ----------
    folder : str or path-like
        The folder that holds the files.
    files : sequence of pathlib.Path
        All its files, as :func:`walk_folder` gives them.
    labels : str or path-like, default=None
        A table. By default it is ``labels.csv`` in the folder. Where there is none, a file's
        label is the name of its parent folder, and a file directly in ``folder`` has no label.

    Returns
    -------
    FileLabels
    """
    root = Path(os.path.abspath(folder))  # noqa: PTH100
    depth = len(root.parts) + 1
    names = [file.parts[-2] if len(file.parts) > depth else None for file in files]
    beside = [file for file, name in zip(files, names, strict=True) if name is None]
    default = next((file for file in beside if file.name.lower() == "labels.csv"), None)
    table = default if labels is None else Path(labels)
    source = "the names of the parent folders"
    if table is None:
        return FileLabels(names, [None] * len(files), [None] * len(files), None, source, [])
    rows, has_labels = read_table(table)
    matched, missing = _match(rows, files, root, table)
    if has_labels:
        names, source = [row.label if row else None for row in matched], f"the table {table}"
    patients = [row.patient if row else None for row in matched]
    folds = [row.fold if row else None for row in matched]
    return FileLabels(names, patients, folds, table, source, missing)


def _plain(path: object) -> str:
    """A path as every system would spell it. macOS stores accents apart from their letters."""
    return posixpath.normpath(unicodedata.normalize("NFC", str(path)).replace("\\", "/"))


def _finder(files: Sequence[Path], bases: list[str]) -> Callable[[str], list[int]]:
    """A function from a name in a table to the files that it may mean."""
    paths = [_plain(file) for file in files]
    exact = {path: at for at, path in enumerate(paths)}
    loose = defaultdict(list)
    for at, path in enumerate(paths):
        spellings = {path.casefold(), _EXTENSION.sub("", path.casefold())}
        for key in spellings | set(map(posixpath.basename, spellings)):
            loose[key].append(at)

    def find(name: str) -> list[int]:
        name = _plain(name)
        places = [*(posixpath.normpath(f"{base}/{name}") for base in bases), name]
        for place in places:
            if place in exact:
                return [exact[place]]
        # Windows ignores letter case, and people leave out the subfolder or the extension.
        return next((loose[key] for key in map(str.casefold, places) if key in loose), [])

    return find


def _match(
    rows: list[Row], files: Sequence[Path], root: Path, table: Path
) -> tuple[list[Row | None], list[str]]:
    """The row of each file, and the names in the rows that have no file."""
    find = _finder(files, [_plain(root), _plain(os.path.abspath(table.parent))])  # noqa: PTH100
    matched: list[Row | None] = [None] * len(files)
    missing = []
    for row in rows:
        found = find(row.file)
        if len(found) > 1:
            raise ValueError(
                f"Line {row.line} of {table} names {row.file!r}, which could be {files[found[0]]} "
                f"or {files[found[1]]}. Give the path from {root}."
            )
        if not found:
            missing.append(row.file)
        elif (earlier := matched[found[0]]) is None:
            matched[found[0]] = row
        elif earlier[2:] != row[2:]:
            raise ValueError(
                f"Lines {earlier.line} and {row.line} of {table} disagree about {row.file!r}. "
                "Keep one row for each file."
            )
    if len(missing) == len(rows):
        raise ValueError(
            f"None of the files in {table} is in {root}; the first is {missing[0]!r}. "
            "Give their paths from that folder."
        )
    return matched, missing
