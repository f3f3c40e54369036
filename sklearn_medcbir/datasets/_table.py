"""A label table as rows of values."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from . import _cells as read
from ._cells import NO_VALUE, Value
from ._columns import (
    CORNER_AND_SIZE,
    CORNERS,
    REGION_ROLES,
    Named,
    Roles,
    assign_roles,
    describe_roles,
    doubt_about_labels,
    header_score,
    names_part_of_a_patient,
    other_columns,
    simplify,
)
from ._sheets import Sheet, read_sheet


@dataclass(eq=False)
class Table:
    """A table that has been read."""

    name: str
    path: Path | None
    roles: frozenset[str]
    roles_in_words: str
    # Whether rows name a patient, a study or a series, where other tables name a file.
    by_id: bool
    # Whether its patients only stand in for those that the headers do not name.
    yields_to_headers: bool
    # What to say if no column holds the labels, but one might.
    doubt: str | None
    rows: list["Row"] = field(default_factory=list, repr=False)

    @property
    def has_labels(self) -> bool:
        return not self.roles.isdisjoint(("label", "findings"))

    @property
    def has_regions(self) -> bool:
        return not self.roles.isdisjoint(REGION_ROLES)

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
        yields_to_headers="patient" not in named
        and any(names_part_of_a_patient(sheet.headings[at]) for at in roles.get("patient", ())),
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
        column("patient", read.patient),
        column("fold", (lambda _: None) if folds_are_names else read.fold),
        column("fold" if folds_are_names and "split" not in roles else "split", read.split),
        column("frame", partial(read.whole_number, "frame")),
        _boxes(sheet, roles) if boxes else [None] * n_rows,
        column("mask", str),
        column("mask_value", partial(read.whole_number, "mask value")),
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
    keys = _parse_column(sheet, at, read.identifier)
    if None in keys:
        number, cells = sheet.lines[keys.index(None)]
        raise ValueError(
            f"Line {number} of {sheet.name} names no file: {cells}. Fill it in or remove the line."
        )
    return keys


def _labels(sheet: Sheet, roles: Roles) -> list[tuple[str, ...]]:
    if "label" in roles:
        return [labels or () for labels in _parse_column(sheet, roles["label"][0], read.labels)]
    places = sorted(roles.get("findings", ()), key=sheet.headings.__getitem__)
    answer = cache(read.answer)
    return [
        tuple(sheet.headings[at] for at in places if answer(cells[at]) == 1)
        for _, cells in sheet.lines
    ]


def _boxes(sheet: Sheet, roles: Roles) -> list[Any]:
    sides = CORNERS if "top" in roles else CORNER_AND_SIZE
    if sides[0] not in roles:
        return [None] * len(sheet.lines)
    columns = _coordinates(sheet, [roles[side][0] for side in sides])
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


def _coordinates(sheet: Sheet, places: list[int]) -> list[list[float | None]]:
    cells = {cells[at] for _, cells in sheet.lines for at in places}
    numbers = read.numbers(cells, may_have_comma=sheet.decimal_comma)

    def coordinate(cell: str) -> float:
        if cell not in numbers:
            raise ValueError(
                f"has {cell!r} in a box. Give plain numbers of pixels, with no mark for thousands."
            )
        return numbers[cell]

    return [_parse_column(sheet, at, coordinate) for at in places]


def _metadata(sheet: Sheet, roles: Roles) -> list[dict[str, Value]]:
    records: list[dict[str, Value]] = [{} for _ in sheet.lines]
    for at, heading in other_columns(sheet, roles).items():
        filled = {cells[at] for _, cells in sheet.lines} - NO_VALUE
        values = read.metadata(filled, may_have_comma=sheet.decimal_comma)
        for record, (_, cells) in zip(records, sheet.lines, strict=True):
            if cells[at] in values:
                record[heading] = values[cells[at]]
    return records
