"""A label table as rows of values."""

import ast
import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from ..io import is_placeholder_id
from ._columns import (
    CORNER_AND_SIZE,
    CORNERS,
    NO_VALUE,
    Named,
    Roles,
    assign_roles,
    describe_roles,
    doubt_about_labels,
    header_score,
    is_present,
    other_columns,
    simplify,
)
from ._layout import split_name
from ._sheets import Sheet, read_sheet

Value = str | int | float

# Leading zeros mark a code, and a float holds fifteen digits.
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]\d\d)?")
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d")


@dataclass(eq=False)
class Table:
    """A table that has been read."""

    name: str
    path: Path | None
    roles: frozenset[str]
    roles_in_words: str
    # Whether rows name a patient, a study or a series, where other tables name a file.
    by_id: bool
    # What to say if no column holds the labels, but one might.
    doubt: str | None
    rows: list["Row"] = field(default_factory=list, repr=False)

    @property
    def has_labels(self) -> bool:
        return not self.roles.isdisjoint(("label", "findings"))

    @property
    def has_regions(self) -> bool:
        return not self.roles.isdisjoint(("top", "x", "mask"))

    @property
    def has_parts(self) -> bool:
        """Whether a file may have several rows, each about a part of it."""
        return self.has_regions or "frame" in self.roles


@dataclass(slots=True, eq=False)
class Row:
    """One line of a table. None, or no labels, stands for an empty cell."""

    table: Table
    line: int
    key: str
    labels: tuple[str, ...]
    patient: str | None
    fold: int | None
    split: str | None
    frame: int | None
    box: tuple[float, float, float, float] | None
    mask: str | None
    mask_value: int | None
    metadata: dict[str, Value]

    @property
    def place(self) -> str:
        return f"Line {self.line} of {self.table.name}"


def read_cells(source: Any, named: Named) -> Sheet:
    """The header and lines of a path or a DataFrame."""
    return read_sheet(source, partial(header_score, named))


def parse_table(sheet: Sheet, path: Path | None, named: Named, *, boxes: bool) -> Table:
    """Give the columns their roles, and read the values. Boxes are read only if they are wanted."""
    roles = assign_roles(sheet, named)
    [key] = roles.get("file") or roles["patient"]
    table = Table(
        name=sheet.name,
        path=path,
        roles=frozenset(roles),
        roles_in_words=describe_roles(sheet, roles),
        by_id="file" not in roles or simplify(sheet.headings[key]).endswith("uid"),
        doubt=None if "label" in named else doubt_about_labels(sheet, roles),
    )

    def column(role: str, parse: Callable[[str], Any]) -> list[Any]:
        return _parse_column(sheet, roles[role][0], parse) if role in roles else [None] * n_rows

    n_rows = len(sheet.lines)
    # A column of folds that holds no number names the sides of a split.
    folds_are_names = "fold" in roles and not any(column("fold", lambda c: c[-1].isdigit()))
    values = zip(
        [number for number, _ in sheet.lines],
        _keys(sheet, key),
        _labels(sheet, roles),
        column("patient", _patient),
        column("fold", (lambda _: None) if folds_are_names else _fold),
        column("fold" if folds_are_names and "split" not in roles else "split", _split),
        column("frame", partial(_whole_number, "frame")),
        _boxes(sheet, roles) if boxes else [None] * n_rows,
        column("mask", str),
        column("mask_value", partial(_whole_number, "mask value")),
        _metadata(sheet, roles),
        strict=True,
    )
    table.rows = [Row(table, *row) for row in values]
    return table


def _parse_column(sheet: Sheet, at: int, parse: Callable[[str], Any]) -> list[Any]:
    parse, values = cache(parse), []
    for number, cells in sheet.lines:
        try:
            if "\n" in cells[at]:
                raise ValueError("has a value that runs over several lines. Close its quotes.")
            values.append(None if cells[at] in NO_VALUE else parse(cells[at]))
        except ValueError as error:
            raise ValueError(f"Line {number} of {sheet.name} {error}") from None
    return values


def _keys(sheet: Sheet, at: int) -> list[str]:
    keys = _parse_column(sheet, at, _identifier)
    if None in keys:
        number, cells = sheet.lines[keys.index(None)]
        raise ValueError(
            f"Line {number} of {sheet.name} names no file: {cells}. Fill it in or remove the line."
        )
    return keys


def _identifier(cell: str) -> str:
    """An id without the ``.0`` that pandas adds in a column with gaps."""
    if _ROUNDED_ID.fullmatch(cell):
        raise ValueError(
            f"has the id {cell!r}, which a spreadsheet has rounded. Format the column as text, "
            "and enter the ids again."
        )
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdigit() else cell


def _patient(cell: str) -> str | None:
    patient = _identifier(cell)
    # People number patients from 0.
    return patient if patient.isdigit() or not is_placeholder_id(patient) else None


def _split(cell: str) -> str:
    return split_name(cell) or cell


def _fold(cell: str) -> int:
    return _whole_number("fold", re.sub(r"(?i)^fold[ _-]?", "", cell))


def _whole_number(what: str, cell: str) -> int:
    with suppress(ValueError):
        if (number := float(cell.replace(",", "."))).is_integer():
            return int(number)
    raise ValueError(f"has the {what} {cell!r}. Each {what} is a whole number.")


def _labels(sheet: Sheet, roles: Roles) -> list[tuple[str, ...]]:
    if "label" in roles:
        return [labels or () for labels in _parse_column(sheet, roles["label"][0], _split_labels)]
    places = sorted(roles.get("findings", ()), key=sheet.headings.__getitem__)
    present = cache(is_present)
    return [
        tuple(sheet.headings[at] for at in places if present(cells[at])) for _, cells in sheet.lines
    ]


def _split_labels(cell: str) -> tuple[str, ...]:
    """The labels in ``a|b``, or in ``['a', 'b']`` as pandas saves a list."""
    parts = cell.split("|")
    if re.fullmatch(r"""[\[({]\s*((['"]).*\2,?)?\s*[\])}]""", cell):
        with suppress(SyntaxError, ValueError, TypeError):
            saved = ast.literal_eval(cell)
            parts = [saved] if isinstance(saved, str) else list(map(str, saved))
    return tuple(sorted({part.strip() for part in parts} - NO_VALUE))


def _boxes(sheet: Sheet, roles: Roles) -> list[Any]:
    sides = CORNERS if "top" in roles else CORNER_AND_SIZE
    if sides[0] not in roles:
        return [None] * len(sheet.lines)
    columns = [_parse_column(sheet, roles[side][0], _coordinate) for side in sides]
    boxes: list[Any] = []
    for (number, _), values in zip(sheet.lines, zip(*columns, strict=True), strict=True):
        if None not in values:
            x, y, width, height = values
            boxes.append(values if sides is CORNERS else (y, x, y + height, x + width))
        elif set(values) == {None}:
            boxes.append(None)
        else:
            raise ValueError(
                f"Line {number} of {sheet.name} gives a box with no "
                f"{sides[values.index(None)]}. Fill in all four cells, or none."
            )
    filled = [max(box) for box in boxes if box]
    if filled and max(filled) <= 2 and any(end % 1 for end in filled):
        raise ValueError(f"The boxes in {sheet.name} are fractions of the image. Give pixels.")
    return boxes


def _coordinate(cell: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise ValueError(f"has {cell!r} in a box, which can be read in two ways. Remove the comma.")
    with suppress(ValueError):
        if math.isfinite(number := float(cell.replace(",", "."))):
            return number
    raise ValueError(f"has {cell!r} in a box. Give numbers of pixels.")


def _metadata(sheet: Sheet, roles: Roles) -> list[dict[str, Value]]:
    records: list[dict[str, Value]] = [{} for _ in sheet.lines]
    for at, heading in other_columns(sheet, roles).items():
        values = _typed({cells[at] for _, cells in sheet.lines} - NO_VALUE, sheet.decimal_comma)
        for record, (_, cells) in zip(records, sheet.lines, strict=True):
            if cells[at] in values:
                record[heading] = values[cells[at]]
    return records


def _typed(cells: set[str], decimal_comma: bool) -> dict[str, Value]:
    """The value of each cell of a column: numbers if all are plain numbers, and otherwise text."""
    spelt = {cell: cell.replace(",", ".") if decimal_comma else cell for cell in cells}
    if not all(map(_NUMBER.fullmatch, spelt.values())):
        return {cell: cell for cell in cells}
    numbers = {cell: float(text) for cell, text in spelt.items()}
    whole = all(number.is_integer() and abs(number) < 1e15 for number in numbers.values())
    return {cell: int(number) if whole else number for cell, number in numbers.items()}
