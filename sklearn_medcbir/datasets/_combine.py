"""What several rows about one image say together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..utils.labels import as_label
from ._cells import Value
from ._table import Row

Label = str | tuple[str, ...] | None


class Said(NamedTuple):
    """What the rows about one image say."""

    label: Label = None
    patient: str | None = None
    fold: int | None = None
    split: str | None = None
    metadata: Mapping[str, Value] = {}


def combine(rows: Sequence[Row]) -> Said:
    """Join the rows about one image. Those of its boxes or frames add up their labels."""
    if len(rows) == 1:
        [row] = rows
        return Said(as_label(row.labels), row.patient, row.fold, row.split, row.metadata)
    labelled = [row for row in rows if row.labels]
    if labelled and labelled[0].table.has_parts:
        own = [row for row in labelled if row.table is labelled[0].table]
        labels = tuple(sorted({label for row in own for label in row.labels}))
    else:
        labels = _agreed(labelled, "labels") or ()
    values = defaultdict(set)
    for row in rows:
        for heading, value in row.metadata.items():
            values[heading].add(value)
    metadata = {heading: found.pop() for heading, found in values.items() if len(found) == 1}
    patient, fold, split = (_agreed(rows, role) for role in ("patient", "fold", "split"))
    return Said(as_label(labels), patient, fold, split, metadata)


def _agreed(rows: Sequence[Row], role: str) -> Any:
    """The value that the nearest rows give, which must be the same in all of them."""
    filled = [row for row in rows if getattr(row, role) is not None]
    if not filled:
        return None
    first, value = filled[0], getattr(filled[0], role)
    for row in filled[1:]:
        if getattr(row, role) == value:
            continue
        if row.table is first.table:
            several = " Write several labels as a|b." * (role == "labels")
            raise ValueError(
                f"Lines {first.line} and {row.line} of {row.table.name} disagree about the {role} "
                f"of {row.key!r}. Keep one row for each file.{several}"
            )
        if row.table.path and first.table.path and row.table.path.parent == first.table.path.parent:
            raise ValueError(
                f"{first.table.name} and {row.table.name} disagree about the {role} of "
                f"{row.key!r}. Choose one of them with --labels."
            )
    return value
