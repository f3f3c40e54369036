"""The cells of a CSV file, a workbook or a DataFrame, as text under a header."""

import csv
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

_MOST_TITLE_LINES = 100
_LONGEST_HEADER = 100_000

Line = tuple[int, list[str]]
# Says how much a row of cells looks like the header. 0 is not at all.
HeaderScore = Callable[[list[str]], int]


@dataclass(frozen=True)
class Sheet:
    """A header and the lines under it, each with its number and a cell for every heading."""

    name: str
    headings: list[str]
    lines: list[Line]
    decimal_comma: bool = False


def read_sheet(source: Any, score: HeaderScore) -> Sheet:
    """Read a path or a DataFrame. A title may come before the header."""
    if not isinstance(source, Path):
        return _from_data_frame(source)
    try:
        if source.suffix.lower() in (".xlsx", ".xlsm"):
            return _from_workbook(source, score)
        return _from_text(source, source.read_text(encoding="utf-8-sig"), score)
    except OSError as error:
        raise ValueError(f"Cannot read the label table {source}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ValueError(
            f'The label table {source} is not UTF-8 text. Save it as "CSV UTF-8" or as .xlsx.'
        ) from error


def _from_text(path: Path, text: str, score: HeaderScore) -> Sheet:
    lines = StringIO(text.replace("\0", "")).readlines()
    candidates = [
        (number, delimiter, _split(line[:_LONGEST_HEADER], delimiter))
        for number, line in enumerate(lines[:_MOST_TITLE_LINES], start=1)
        for delimiter in ",;\t|"
    ]
    above, delimiter, headings = max(candidates, key=lambda c: score(c[2]), default=(0, ",", []))
    if not score(headings):
        raise _no_header(path, "".join(lines[:1]).strip())
    records = _records(path, lines, above, delimiter, len(headings))
    return _sheet(str(path), headings, records, decimal_comma=delimiter == ";")


def _split(line: str, delimiter: str) -> list[str]:
    return list(map(_clean, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))))


def _records(
    path: Path, lines: list[str], above: int, delimiter: str, width: int
) -> Iterator[Line]:
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True)
    start = above
    try:
        for cells in reader:
            stop = above + reader.line_num
            # A note may hold line breaks, but a cell with whole rows in it has swallowed them.
            if stop - start > 1 and any(
                line.count(delimiter) >= width - 1
                for cell in cells
                for line in cell.split("\n")[1:]
            ):
                raise csv.Error("it has a value that runs over the next rows")
            yield start + 1, list(map(_clean, cells))
            start = stop
    except csv.Error as error:
        raise ValueError(
            f"Line {start + 1} of {path} cannot be read: {error}. Close its quotes."
        ) from error


def _from_workbook(path: Path, score: HeaderScore) -> Sheet:
    import openpyxl

    try:
        workbook = openpyxl.load_workbook(path, data_only=True)
    except OSError:
        raise
    except Exception as error:
        raise ValueError(f"Cannot read the workbook {path}: {error}. Save it again.") from error
    found = []
    for page in workbook.worksheets:
        lines = _lines_of_page(page)
        top = islice(lines, _MOST_TITLE_LINES)
        above, headings = max(top, key=lambda line: score(line[1]), default=(0, []))
        if score(headings):
            found.append((page.title, headings, lines[above:]))
    if not found:
        first = _lines_of_page(workbook.worksheets[0])[:1]
        raise _no_header(path, ",".join(cell for _, cells in first for cell in cells))
    if len(found) > 1:
        raise ValueError(
            f"{path} has a table on the sheets {found[0][0]!r} and {found[1][0]!r}. "
            "Save the one with the labels as a file of its own."
        )
    return _sheet(str(path), *found[0][1:])


def _lines_of_page(page: Any) -> list[Line]:
    rows = [list(map(_as_text, row)) for row in page.iter_rows(values_only=True)]
    for merged in page.merged_cells.ranges:  # Such as one patient's id beside all their images.
        for row, column in merged.cells:
            rows[row - 1][column - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return list(enumerate(rows, start=1))


def _from_data_frame(frame: Any) -> Sheet:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    lines = enumerate(([_as_text(value) for value in row] for row in rows), start=1)
    return _sheet("the DataFrame", [_as_text(heading) for heading in frame.columns], lines)


def _as_text(value: Any) -> str:
    """A value as a CSV file would hold it."""
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        parts = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return "|".join(map(_as_text, parts))
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else _clean(str(value))


def _clean(cell: str) -> str:
    if not cell.isascii():
        visible = cell.replace("\ufeff", "").replace("\u200b", "").replace("\xa0", " ")
        cell = unicodedata.normalize("NFC", visible)
    return cell.strip()


def _sheet(
    name: str, headings: list[str], lines: Iterable[Line], decimal_comma: bool = False
) -> Sheet:
    """Drop empty lines and repeats of the header, and give each line the header's width."""
    width, kept = len(headings), []
    for number, cells in lines:
        if any(cells[width:]):
            raise ValueError(
                f"Line {number} of {name} has {len(cells)} cells under {width} headings. "
                "Put quotes round a value that holds the separator."
            )
        if any(cells) and cells != headings:
            kept.append((number, cells[:width] + [""] * (width - len(cells))))
    if not kept:
        raise ValueError(f"The label table {name} has no rows. Add one for each file.")
    return Sheet(name, headings, kept, decimal_comma)


def _no_header(path: Path, first_line: str) -> ValueError:
    return ValueError(
        f"Found no header in {path}, which begins {first_line!r:.120}. It needs a column of files, "
        "such as 'file', and commas, semicolons or tabs between its columns. If that column has "
        "another heading, add --column file=HEADING."
    )
