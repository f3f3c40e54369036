"""An index as the API shows it: its state, its items, and the values that it can be filtered by."""

import math
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from itertools import islice
from typing import Any

from .. import __version__
from ..index import ImageIndex, Item
from ..io import FrameDetails, ImageReadError, details_of
from . import _schema as schema
from ._problems import Problem

_USEFUL_COLUMNS = ("label", "modality", "body_part", "patient")
_TECHNICAL_COLUMNS = ("study", "series", "instance", "position", "unit", "localizer")
_NO_SHAPE = (1, 1)  # Of a vector that came with no image.


def describe_archive(index: ImageIndex, upload_limit: int) -> schema.Info:
    return schema.Info(
        name=index.path.name,
        version=__version__,
        revision=index.revision,
        n_items=len(index),
        has_regions=index.has_regions,
        finished=index.finished,
        offline=bool(index.offline()),
        upload_limit=upload_limit,
    )


def find_items(index: ImageIndex, ids: list[int]) -> dict[int, Item]:
    """Those of the items that the index has, by their ids."""
    try:
        return {item.id: _with_header(item) for item in index.items(ids)}
    except KeyError:
        singly = [find_items(index, [id]) for id in ids] if len(ids) > 1 else []
        return {id: item for found in singly for id, item in found.items()}


def find_item(index: ImageIndex, id: int) -> Item:
    if found := find_items(index, [id]):
        return found[id]
    raise missing(id)


def missing(id: int) -> Problem:
    return Problem("missing", f"The index has no image {id}. It may have been removed.")


def _with_header(item: Item) -> Item:
    """An index of vectors from elsewhere has never opened its files, so it lacks their shapes."""
    if item.shape is None and item.image is not None:
        with suppress(ImageReadError):
            [details] = details_of([item.image])
            return replace(item, shape=details.shape, spacing=details.spacing, unit=details.unit)
    return item


def frame_fields(frame: Item | FrameDetails) -> dict[str, Any]:
    """The fields of `schema.Item` that a header gives."""
    names = ("patient", "modality", "body_part", "position", "spacing", "unit")
    return {name: getattr(frame, name) for name in names} | {"shape": frame.shape or _NO_SHAPE}


def item_fields(item: Item) -> dict[str, Any]:
    """The fields of `schema.Item`."""
    item = _with_header(item)
    labels = item.label if isinstance(item.label, tuple) else [item.label]
    name = item.path.name if item.path else f"Image {item.item + 1}"
    return frame_fields(item) | {
        "id": item.id,
        "check": sha256(ascii((item.frame, item.pixel_hash or name)).encode()).hexdigest()[:6],
        "name": name,
        "path": item.path and str(item.path),
        "frame": item.frame,
        "box": item.box,
        "labels": [str(label) for label in labels if label is not None],
        "metadata": {key: str(value) for key, value in item.metadata.items() if value is not None},
    }


def list_cards(index: ImageIndex, where: list[str], start: int, count: int) -> schema.Cards:
    page = index.browse(where, start=start, count=count)
    cards = [
        schema.Card(item=schema.Item(**item_fields(item)), n_items=n) for item, n in page.cards
    ]
    return schema.Cards(cards=cards, n_cards=page.n_cards, n_items=page.n_items)


def describe_stack(index: ImageIndex, id: int) -> schema.Stack:
    """One item for each frame. Where a frame has several boxes, that is the asked one's kind."""
    asked, items = find_item(index, id), index.stack(id)
    by_frame: dict[tuple[int, int], Item] = {}
    for item in items:
        first = by_frame.setdefault((item.item, item.frame), item)
        if item.id == id or (item.label == asked.label != first.label):
            by_frame[item.item, item.frame] = item
    slices = [schema.Item(**item_fields(item)) for item in by_frame.values()]
    return schema.Stack(slices=slices, tiled=len(slices) == 1 < len(items))


def list_columns(index: ImageIndex) -> list[str]:
    """The columns that a person would filter by: no unique ids, and none that is empty."""
    known = [name for name in _USEFUL_COLUMNS if any(v is not None for v in index.counts(name))]
    built_in = (*_USEFUL_COLUMNS, *_TECHNICAL_COLUMNS)
    return known + [name for name in index.columns() if name not in built_in]


def count_values(
    index: ImageIndex, column: str, where: list[str], contains: str, limit: int
) -> schema.Counts:
    counts = index.counts(column, where)
    if part := contains.casefold():
        counts = {v: n for v, n in counts.items() if v is not None and part in str(v).casefold()}
    values = [
        schema.Count(value=None if value is None else str(value), count=count)
        for value, count in islice(counts.items(), limit)
    ]
    return schema.Counts(values=values, n_values=len(counts), range=_range_of(counts))


def _range_of(counts: dict[Any, int]) -> tuple[float, float] | None:
    try:
        numbers = [float(value) for value in counts if value is not None]
    except ValueError:
        return None
    return (min(numbers), max(numbers)) if numbers and all(map(math.isfinite, numbers)) else None
