"""What searching and browsing give back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..io import Box, Frame, Region
from ..utils.pickling import public

_SIDES = ("top", "left", "bottom", "right")
_PLAIN = (
    *("label", "patient", "study", "series", "instance"),
    *("modality", "body_part", "position", "unit", "localizer"),
)
_OWN_COLUMNS = frozenset(
    (
        *("query", "query_frame", "rank", "distance", "first_frame", "last_frame", "n_frames"),
        *("first_path", "last_path", "id", "path", "frame", "item", *_SIDES, *_PLAIN),
        *("n_rows", "n_columns", "row_spacing", "column_spacing"),
    )
)


def column_name(heading: str) -> str:
    """The name of a table's column among the columns of an index, which it must not hide."""
    return f"metadata.{heading}" if heading in _OWN_COLUMNS else heading


def heading_of(column: str) -> str:
    """The inverse of ``column_name``."""
    heading = column.removeprefix("metadata.")
    return heading if heading in _OWN_COLUMNS else column


@public
@dataclass(frozen=True, kw_only=True, slots=True)
class Item:
    """One indexed frame, box in a frame, array or vector. Whatever is not known of it is None.

    Attributes
    ----------
    id : int
        Names the item in its index, and is never given to another.
    index : pathlib.Path
        The index that holds it.
    path : pathlib.Path or None
        Where its file is. None for an item that was indexed as an array or a vector.
    frame : int
        The frame's number in its file, from 0.
    box : (int, int, int, int) or None
        The top, left, bottom and right of a crop or a tile. None for a whole frame.
    shrink : float
        How many times smaller than its box a tile was read.
    item : int
        Counts files and arrays from 0, in the order in which the index got them.
    stack : int
        Is equal for the slices of one scan, and for the tiles of one slide.
    label, patient
        From the label table or the caller, or else the parent folder and the header. Several
        labels are a tuple.
    metadata : dict
        The other columns of the label table.
    study, series, instance, modality, body_part, position, spacing, shape, unit, localizer
        Those of the whole frame, as in :class:`~sklearn_medcbir.io.FrameDetails`.
    pixel_hash : str or None
        Is equal for items with the same pixels.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_medcbir import ImageIndex
    >>> with TemporaryDirectory() as folder:
    ...     index = ImageIndex.from_vectors(f"{folder}/x.idx", [[1, 0]], labels=["cyst"])
    ...     [(item, n_items)] = index.browse().cards
    >>> item.label, item.path
    ('cyst', None)
    """

    id: int
    index: Path = field(compare=False, repr=False)
    path: Path | None
    frame: int
    box: Box | None
    shrink: float
    item: int
    stack: int
    label: Any
    patient: str | None
    metadata: dict[str, Any] = field(hash=False)
    study: str | None
    series: str | None
    instance: str | None
    modality: str | None
    body_part: str | None
    position: float | None
    spacing: tuple[float, float] | None
    shape: tuple[int, int] | None
    unit: str
    localizer: bool
    pixel_hash: str | None = field(repr=False)

    @property
    def image(self) -> Frame | Region | None:
        """What to read for its pixels. None if it has no file."""
        if self.path is None:
            return None
        frame = Frame(self.path, self.frame)
        return frame if self.box is None else Region(frame, self.box, shrink=self.shrink)

    def as_row(self) -> dict[str, Any]:
        """Give the item as a row of a table, with a column for each side and each metadata."""
        return {
            "id": self.id,
            "path": self.path and str(self.path),
            "frame": self.frame,
            **dict(zip(_SIDES, self.box or (None,) * 4, strict=True)),
            **{name: getattr(self, name) for name in _PLAIN},
            **dict(zip(("n_rows", "n_columns"), self.shape or (None, None), strict=True)),
            **dict(
                zip(("row_spacing", "column_spacing"), self.spacing or (None, None), strict=True)
            ),
            "item": self.item,
            **{column_name(heading): value for heading, value in self.metadata.items()},
        }


@public
@dataclass(frozen=True, kw_only=True, slots=True)
class Match(Item):
    """An :class:`~sklearn_medcbir.index.Item` that a search found. It has all of its attributes.

    A match can be a query, or a mark in ``like`` and ``unlike``.

    Attributes
    ----------
    rank : int
        1 for the nearest.
    distance : float
        How far it is from the query. Distances of different searches need not be comparable.
    box : (int, int, int, int) or None
        Where in the frame the match is: the place that a box was found in, or else the item's box.
    frames : tuple of Frame or None
        For a scan as the query, the run of slices that matches, in anatomical order. ``path`` and
        ``frame`` are then its best slice.
    ids : tuple of int or None
        For a scan as the query, the ids of the items in that run.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_medcbir import ImageIndex
    >>> from sklearn_medcbir.datasets import make_phantoms
    >>> data = make_phantoms(n_patients=2, size=32)
    >>> with TemporaryDirectory() as folder:
    ...     [[match]] = ImageIndex.build(f"{folder}/x.idx", data, "lrp").search(data.images[:1], 1)
    >>> match.rank, match.shape, match.unit
    (1, (32, 32), 'hu')
    """

    rank: int
    distance: float
    frames: tuple[Frame, ...] | None = None
    ids: tuple[int, ...] | None = None

    def as_row(self) -> dict[str, Any]:
        """Give the match as a row of a table. A run of slices is given by its two ends."""
        row = {"rank": self.rank, "distance": self.distance, **Item.as_row(self)}
        if self.frames:
            row["n_frames"] = len(self.frames)
            for end, frame in (("first", self.frames[0]), ("last", self.frames[-1])):
                row |= {f"{end}_path": str(frame.path), f"{end}_frame": frame.frame}
        return row


class Matches(list[Match]):
    """The matches of one query, the nearest first. It is a list.

    Attributes
    ----------
    notes : list of str
        What its reader should know, such as that images were left out for their unit. Each note
        is also given as a :class:`SearchWarning`.
    """

    def __init__(self, matches: Any = (), notes: Any = ()) -> None:
        super().__init__(matches)
        self.notes: list[str] = list(notes)


class Card(NamedTuple):
    """A scan, a slide or a single image: its middle item, and how many items it has."""

    item: Item
    n_items: int


class Page(NamedTuple):
    """Some cards, and the number of all cards and all items that pass the filter."""

    cards: list[Card]
    n_cards: int
    n_items: int


class SearchWarning(UserWarning):
    """A search ended, and its :class:`Matches` have a note."""


class UnknownPatientError(ValueError):
    """A search of other patients got a query whose own patient is not known."""
