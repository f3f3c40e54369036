"""One column of many items, as a code for each item and a list of the distinct values."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np

_WHOLE_NUMBER = re.compile(r"-?\d+\.0")
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[ T].*)?")


def as_text(value: Any) -> str | None:
    """A value as a filter names it. A table with empty cells often writes 50 as 50.0."""
    if value is None:
        return None
    text = str(value)
    return text[:-2] if _WHOLE_NUMBER.fullmatch(text) else text


def as_number(value: Any) -> float:
    """A value as ``<`` and ``>`` compare it: a number, a date as YYYYMMDD, or else NaN."""
    text = str(value).strip()
    if date := _DATE.fullmatch(text):
        text = "".join(date.groups())
    try:
        return float(text)
    except ValueError:
        return np.nan


def _parts_of(value: Any) -> tuple[Any, ...]:
    """Each of several labels, or the one value."""
    return value if isinstance(value, tuple) else (value,)


@dataclass(frozen=True, eq=False)
class Column:
    """Item ``i`` has ``values[codes[i]]``, so a test runs once for each distinct value."""

    codes: np.ndarray
    values: list[Any]

    @classmethod
    def of(cls, values: Iterable[Any]) -> Self:
        known: dict[Any, int] = defaultdict(count().__next__)
        return cls(np.fromiter(map(known.__getitem__, values), np.int32), list(known))

    def map(self, function: Callable[[Any], Any]) -> "Column":
        """The column of ``function(value)``, for a function that keeps values distinct."""
        return Column(self.codes, list(map(function, self.values)))

    def take(self, rows: np.ndarray) -> "Column":
        """The column of some items."""
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Column(codes, [self.values[code] for code in used.tolist()])

    def at(self, rows: np.ndarray) -> list[Any]:
        """The values of some items."""
        return [self.values[code] for code in self.codes[rows].tolist()]

    @cached_property
    def codes_by_text(self) -> dict[str | None, list[int]]:
        """For each text that a filter can name, the codes of the values that hold it."""
        found = defaultdict(list)
        for code, value in enumerate(self.values):
            for part in _parts_of(value):
                found[as_text(part)].append(code)
            if isinstance(value, tuple):
                found["|".join(map(str, value))].append(code)
        return dict(found)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each distinct value as a number."""
        return np.array([as_number(value) for value in self.values])

    def has_any(self, texts: Iterable[str | None]) -> np.ndarray:
        """Whether each item has one of these values. None stands for an unknown value."""
        wanted = np.zeros(len(self.values), bool)
        wanted[[code for text in texts for code in self.codes_by_text.get(text, ())]] = True
        return wanted[self.codes]

    def count(self, rows: np.ndarray | slice) -> dict[Any, int]:
        """How many of some items have each value, the most common first."""
        totals = np.bincount(self.codes[rows], minlength=len(self.values))
        counts: dict[Any, int] = defaultdict(int)
        for code in np.flatnonzero(totals).tolist():
            for part in _parts_of(self.values[code]):
                counts[part] += int(totals[code])
        return dict(sorted(counts.items(), key=lambda pair: -pair[1]))
