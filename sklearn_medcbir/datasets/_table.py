"""Label tables, as people save them."""

import csv
import re
from contextlib import suppress
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from ..io._placeholder import is_placeholder

_HEADINGS = {
    "file": ("file", "filename", "filepath", "path", "image", "imagepath", "imagename"),
    "label": ("label", "labels", "class", "category", "diagnosis"),
    "patient": ("patient", "patientid", "subject", "subjectid"),
    "fold": ("fold",),
}
# What R, pandas and spreadsheets write in a cell with no value.
_NO_VALUE = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>")


class Row(NamedTuple):
    line: int
    file: str
    label: str | None
    patient: str | None
    fold: int | None


def read_table(path: Path) -> tuple[list[Row], bool]:
    """The rows under the header, without the empty ones, and whether there is a label column."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValueError(f"Cannot read the label table {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ValueError(f'The label table {path} is not UTF-8. Save it as "CSV UTF-8".') from error
    lines = StringIO(text).readlines()
    above, delimiter, header = _find_header(path, lines)
    columns = _columns(header)
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True)
    rows = []
    line = above + 1
    try:
        for cells in reader:
            cells = [cell.replace("\0", "").strip() for cell in cells]
            if any(cells) and _headings(cells) != header:
                rows.append(_row(line, cells, header, columns))
            line = above + reader.line_num + 1
    except (ValueError, csv.Error) as error:
        raise ValueError(f"Line {line} of {path} {error}") from error
    if not rows:
        raise ValueError(f"The label table {path} has no rows. Add one for each file.")
    return rows, "label" in columns


def _headings(cells: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]


def _columns(header: list[str]) -> dict[str, int]:
    """The place of each column, under the first of its headings that the table has."""
    return {
        column: header.index(heading)
        for column, headings in _HEADINGS.items()
        for heading in reversed(headings)
        if heading in header
    }


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line number, the delimiter and the headings. A title may come before it."""
    for number, line in enumerate(lines[:100], start=1):
        for delimiter in ",;\t":
            cells = next(
                csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), []
            )
            header = _headings(cells)
            columns = _columns(header)
            if "file" not in columns or not columns.keys() & {"label", "patient"}:
                continue
            for at in columns.values():
                if header.count(header[at]) > 1:
                    raise ValueError(f"{path} has two columns named {cells[at]!r}. Rename one.")
            if "label" not in columns and sum(map(bool, header)) > len(columns):
                raise ValueError(
                    f"{path} has the columns {cells}, and none is 'label'. Rename the one that "
                    "holds the labels, or keep only file, patient and fold."
                )
            return number, delimiter, header
    raise ValueError(
        f"Found no header in {path}, which begins {''.join(lines[:1]).strip()!r:.80}. It needs "
        "the columns 'file' and 'label', separated by commas, semicolons or tabs, in UTF-8."
    )


def _row(line: int, cells: list[str], header: list[str], columns: dict[str, int]) -> Row:
    if any(cells[len(header) :]):
        raise ValueError(
            f"has {len(cells)} cells under {len(header)} headings. "
            "Put quotes round a value that holds the separator."
        )
    values = {
        column: cells[at]
        for column, at in columns.items()
        if at < len(cells) and cells[at] not in _NO_VALUE
    }
    if any("\n" in value for value in values.values()):
        raise ValueError("has a value that runs over several lines. Close its quotes.")
    if "file" not in values:
        raise ValueError(f"names no file: {cells}. Fill it in or remove the line.")
    patient = values.get("patient", "")
    known = patient.isdigit() or not is_placeholder(patient)  # People number patients from 0.
    fold = _fold(values["fold"]) if "fold" in values else None
    return Row(line, values["file"], values.get("label"), patient if known else None, fold)


def _fold(cell: str) -> int:
    with suppress(ValueError):
        if (number := float(cell.replace(",", "."))).is_integer():
            return int(number)
    raise ValueError(f"has the fold {cell!r}. Folds are whole numbers.")
