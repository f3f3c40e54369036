"""Writing CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

# A spreadsheet runs a cell that begins so, unless the cell is a plain number.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(
    file: TextIO, rows: Iterable[Mapping[str, Any]], columns: Iterable[str] | None = None
) -> None:
    """Write a heading and a line for each row, to a file that was opened with ``newline=""``.

    Without ``columns``, every key of any row is a column. None is an empty cell, and the parts of
    a tuple or list are joined by ``|``. Text that would be run as a formula gets a ``'`` in front.

    Examples
    --------
    >>> from io import StringIO
    >>> write_csv(file := StringIO(), [{"label": "=1+1", "age": -1}, {"label": ("a", "b")}])
    >>> file.getvalue().split()
    ['label,age', "'=1+1,-1", 'a|b,']
    """
    if columns is None:
        rows = list(rows)
        columns = dict.fromkeys(column for row in rows for column in row)
    columns = list(columns)
    writer = csv.writer(file)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def save_csv(
    path: str | os.PathLike[str],
    rows: Iterable[Mapping[str, Any]],
    columns: Iterable[str] | None = None,
) -> None:
    """Do what :func:`write_csv` does, to a UTF-8 file at ``path``."""
    # A file's name may hold bytes that are no text.
    with open(path, "w", newline="", encoding="utf-8", errors="backslashreplace") as file:  # noqa: PTH123
        write_csv(file, rows, columns)


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text = "|".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
