"""The value that a cell of a table spells. An error continues the words "Line 7 of the table"."""

import ast
import math
import re
from collections.abc import Collection
from contextlib import suppress

from ..io import is_placeholder_id
from ..utils.labels import labels_in
from ._layout import split_name

Value = str | int | float

# What R, pandas, databases and spreadsheets write in a cell with no value.
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#NAME?", "#NUM!", "#REF!", "#VALUE!")
NO_VALUE = {
    "",
    "NA",
    "N/A",
    "n/a",
    "NaN",
    "nan",
    "<NA>",
    "NaT",
    "NULL",
    "\\N",
    *_SPREADSHEET_ERRORS,
}
# Leading zeros mark a code, and a float holds fifteen digits.
_PLAIN_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,14})([.,][0-9]+)?([eE][+-][0-9]{1,2})?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)([.,]00?)?")
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d")
_SAVED_LIST = re.compile(r"""[\[({]\s*((['"]).*\2,?)?\s*[\])}]""")
_ANSWERS = {"true": 1, "yes": 1, "y": 1, "false": 0, "no": 0, "n": 0}


def identifier(cell: str) -> str:
    """An id without the ``.0`` that pandas adds in a column with gaps."""
    if _ROUNDED_ID.fullmatch(cell):
        raise ValueError(
            f"has the id {cell!r}, which a spreadsheet has rounded. Format the column as text, "
            "and enter the ids again."
        )
    return _without_point(cell)


def _without_point(cell: str) -> str:
    return cell[:-2] if cell.endswith(".0") and cell[:-2].lstrip("-").isdigit() else cell


def patient(cell: str) -> str | None:
    name = identifier(cell)
    return name if name.isdigit() or not is_placeholder_id(name) else None  # People count from 0.


def split(cell: str) -> str:
    return split_name(cell) or cell


def fold(cell: str) -> int:
    return whole_number("fold", re.sub(r"(?i)^fold[ _-]?", "", cell))


def whole_number(what: str, cell: str) -> int:
    if number := _WHOLE_NUMBER.fullmatch(cell):
        return int(number[1])
    raise ValueError(f"has the {what} {cell!r}. Each {what} is a plain whole number.")


def labels(cell: str) -> tuple[str, ...]:
    """The labels in ``a|b``, or in ``['a', 'b']`` as pandas saves a list."""
    parts = labels_in(cell)
    if _SAVED_LIST.fullmatch(cell):
        with suppress(SyntaxError, ValueError, TypeError):
            parts = labels_in(ast.literal_eval(cell))
    return tuple(sorted({_without_point(str(part)) for part in parts} - NO_VALUE))


def answer(cell: str) -> int | None:
    """1 if a cell says that a finding is present, 0 if absent, -1 if unsure, and else None."""
    with suppress(ValueError):
        number = float(cell.replace("\N{MINUS SIGN}", "-").replace(",", "."))
        return int(number) if number in (-1, 0, 1) else None
    return _ANSWERS.get(cell.casefold())


def numbers(cells: Collection[str], *, may_have_comma: bool) -> dict[str, float]:
    """The number in each cell of a column that holds one beyond doubt.

    ``1,234`` and, where decimal commas are usual, ``1.234`` can be read in two ways. They count
    only if another cell shows that the mark is a decimal one.
    """
    plain = [cell for cell in cells if _PLAIN_NUMBER.fullmatch(cell)]
    clear = "".join(cell for cell in plain if not _MAYBE_THOUSANDS.fullmatch(cell))
    doubtful = {mark for mark in (",." if may_have_comma else ",") if mark not in clear}
    values = {cell: float(cell.replace(",", ".")) for cell in plain if doubtful.isdisjoint(cell)}
    return {cell: value for cell, value in values.items() if math.isfinite(value)}


def metadata(cells: Collection[str], *, may_have_comma: bool) -> dict[str, Value]:
    """The value of each cell of a column: text, or a number if most are and none is a code."""
    values: dict[str, Value] = {cell: cell for cell in cells}
    # Where decimal commas are not usual, "3,4" is as likely a list.
    candidates = [cell for cell in cells if may_have_comma or "," not in cell]
    found = numbers(candidates, may_have_comma=may_have_comma)
    if 2 * len(found) <= len(cells) or any(cell.isdigit() and cell not in found for cell in cells):
        return values
    whole = all(number.is_integer() and abs(number) < 1e15 for number in found.values())
    return values | {cell: int(number) if whole else number for cell, number in found.items()}
