"""What all stages of one update share."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...io import Frame, FrameDetails, Region
from ...utils.batches import map_batches
from .._recipe import Recipe
from .._report import Progress, Report
from .._roots import Roots
from ..store import Database, FileRow, ItemRow, stack_number, storable

_COMMIT_SECONDS = 2.0  # About the most work that a kill can undo.

# The field of an item's row for each field of its FrameDetails.
_DETAILS = {
    "patient": "header_patient",
    "stack": "stack_name",
    **{name: name for name in ("study", "series", "instance", "modality", "body_part")},
    **{name: name for name in ("position", "number", "spacing", "shape", "unit", "localizer")},
}


class Entry(NamedTuple):
    """An item's row, and what to read for it. The id is 0 until the item is stored."""

    row: ItemRow
    image: Any


@dataclass
class Work:
    """One update's index, retriever and report, and its way to spread work."""

    db: Database
    recipe: Recipe
    n_jobs: int | None
    progress: Progress
    report: Report = field(default_factory=Report)
    # The files that this update has met, and its arrays, by their ids.
    files: dict[int, FileRow] = field(default_factory=dict)
    arrays: dict[int, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.roots = Roots(self.db)
        self._last_commit = time.monotonic()

    def spread(
        self,
        stage: str,
        function: Callable[[Any], list[Any]],
        items: Sequence[Any],
        *,
        total: int | None = None,
        **options: Any,
    ) -> Iterator[tuple[slice, list[Any]]]:
        """Have workers apply a function to batches. Give each batch's places and its results.

        The options are those of ``map_batches``.
        """
        if not items:
            return
        total, done = total or len(items), 0
        options["prefer"] = "processes" if self.recipe.suits_processes else "threads"
        self.progress(stage, 0, total)
        with closing(map_batches(function, items, n_jobs=self.n_jobs, **options)) as batches:
            for results in batches:
                yield slice(done, done := done + len(results)), results
                self.progress(stage, min(done, total), total)

    def is_time_to_commit(self) -> bool:
        """True every few seconds."""
        if time.monotonic() - self._last_commit < _COMMIT_SECONDS:
            return False
        self._last_commit = time.monotonic()
        return True

    def image_of(self, row: ItemRow, file: FileRow) -> Any:
        """What to read for an item. None for an array that this update was not given."""
        path = self.roots.path(file)
        whole = self.arrays.get(file.id) if path is None else Frame(path, row.frame)
        return whole if None in (row.box, whole) else Region(whole, row.box, shrink=row.shrink)


def new_row(file: int, frame: int, image: Any, details: FrameDetails, **said: Any) -> ItemRow:
    """The row of an item that is yet to be described."""
    fields = {field: storable(getattr(details, name)) for name, field in _DETAILS.items()}
    if isinstance(image, Region):
        fields |= {"box": image.box, "shrink": image.shrink}
    stack = stack_number(file, fields["series"], fields["stack_name"])
    return ItemRow(0, file, frame, stack=stack, **fields, **said)


def details_in(row: ItemRow) -> FrameDetails:
    """What the header said of an item's frame."""
    return FrameDetails(**{name: getattr(row, field) for name, field in _DETAILS.items()})
