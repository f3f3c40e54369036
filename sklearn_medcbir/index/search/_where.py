"""The filter of a search: reading it, applying it, and saying why a part of it keeps nothing."""

import operator
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from ...utils.validation import check_choice
from ._column import Column, as_number, as_text

_CONDITION = re.compile(r"(.+?)(>=|<=|!=|==|=|>|<)(.*)", re.DOTALL)
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_ANY_CASE = ("modality", "body_part", "unit")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_MOST_COMPARED = 1000  # Of the values that a suggestion is chosen from.


class Condition(NamedTuple):
    """``column = any of values``, its opposite ``!=``, or a comparison with one value."""

    column: str
    operator: str
    values: tuple[str | None, ...]

    def holds(self, column: Column) -> np.ndarray:
        """Whether each item passes."""
        if compare := _COMPARISONS.get(self.operator):
            return compare(column.numbers, as_number(self.values[0]))[column.codes]
        texts = [text for value in self.values for text in self._spellings(value, column)]
        return column.has_any(texts) == (self.operator == "=")

    def doubt(self, column: Column) -> str | None:
        """Why the condition may not do what was meant."""
        if self.operator in _COMPARISONS:
            odd = (column.values[code] for code in np.flatnonzero(np.isnan(column.numbers)))
            return next(
                (
                    f"Images whose {self.column} is no number or date, such as {value!r}, do not "
                    f"pass {self.column}{self.operator}{self.values[0]}."
                    for value in odd
                    if value is not None
                ),
                None,
            )
        absent = [value for value in self.values if value and not self._spellings(value, column)]
        if not absent or self.column == "localizer":
            return None
        others = f", nor {len(absent) - 1:,} more of the values given" * (len(absent) > 1)
        nearest = _nearest(absent[0], filter(None, column.codes_by_text))
        return f"No indexed image has the {self.column} {absent[0]!r}{others}. " + (
            f"The nearest that exist: {', '.join(map(repr, nearest))}."
            if nearest
            else f"The {self.column} is unknown for all of them."
        )

    def _spellings(self, value: str | None, column: Column) -> list[str | None]:
        """The ways in which the column writes a value."""
        if value and self.column in _ANY_CASE:
            return [text for text in column.codes_by_text if text and text.lower() == value.lower()]
        return [value] if value in column.codes_by_text else []


Where = Mapping[str, Any] | Iterable[str] | None
Filter = tuple[Condition, ...]


def read_filter(where: Where, column_named: Callable[[Any], str]) -> Filter:
    """Turn a dict of values, or a list of texts such as ``"age>=50"``, into conditions."""
    if isinstance(where, Mapping):
        terms = [(name, "=", _listed(wanted)) for name, wanted in where.items()]
    elif where is None or (np.iterable(where) and not isinstance(where, str)):
        terms = [_read_term(text) for text in (() if where is None else where)]
    else:
        raise ValueError(
            f"Got where={where!r}. Pass a dict, such as {{'modality': 'CT'}}, or a list, such as "
            "['age>=50', 'label!=normal']."
        )
    comparisons = []
    values: dict[tuple[str, str], list[str | None]] = defaultdict(list)
    for name, sign, wanted in terms:
        name = column_named(name)
        if sign in _COMPARISONS:
            comparisons.append(Condition(name, sign, tuple(wanted)))
        else:
            values[name, sign] += map(_as_truth if name == "localizer" else as_text, wanted)
    return (*(Condition(*key, tuple(texts)) for key, texts in values.items()), *comparisons)


def find_column(name: Any, columns: Sequence[str]) -> str:
    """The column that a name means. Case, and a space or a dash for ``_``, do not count."""
    if name in columns:
        return str(name)
    for column in columns:
        if _plain(column) == _plain(str(name)):
            return column
    raise ValueError(f"This index has no column {name!r}. It has: {', '.join(map(repr, columns))}.")


def _listed(wanted: Any) -> list[Any]:
    return [wanted] if isinstance(wanted, str) or not np.iterable(wanted) else list(wanted)


def _read_term(text: Any) -> tuple[str, str, list[Any]]:
    found = _CONDITION.fullmatch(text) if isinstance(text, str) else None
    if found is None:
        raise ValueError(
            f"Got the condition {text!r}. Give a column, then =, !=, <, <=, > or >=, then a value, "
            "such as modality=CT or age>=50."
        )
    name, sign, value = (part.strip() for part in found.groups())
    if sign in _COMPARISONS and np.isnan(as_number(value)):
        raise ValueError(
            f"Got the condition {text!r}, but {sign} compares with a number or a date, such as "
            "50 or 2024-01-31."
        )
    return name, "=" if sign == "==" else sign, [value or None]


def _as_truth(value: Any) -> str | None:
    if value is None:
        return None
    check_choice("localizer", str(value).lower(), _TRUTHS)
    return str(_TRUTHS[str(value).lower()])


def _plain(name: str) -> str:
    return re.sub(r"[ -]", "_", name.strip().lower())


def _nearest(text: str, known: Iterable[str]) -> list[str]:
    """The known texts that are most like one. Of very many, only those that sort near it count."""
    by_lower = {other.lower(): other for other in known}
    ordered = sorted(by_lower)
    start = max(0, bisect_left(ordered, text.lower()) - _MOST_COMPARED // 2)
    near = ordered[start : start + _MOST_COMPARED]
    return [by_lower[other] for other in get_close_matches(text.lower(), near, cutoff=0)]
