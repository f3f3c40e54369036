"""What a user should be told about an inventory."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..io import ImageLoader
from ..utils.labels import labels_in
from ._contents import FileContents
from ._facts import FileFacts
from ._items import Item
from ._listing import Listing

_MOST_SHRINKING = 10


def notes_on(
    listing: Listing,
    found: Mapping[Path, FileContents],
    images: Collection[Path],
    masks: Sequence[Path],
    items: Sequence[Item],
    facts: FileFacts,
) -> list[str]:
    """What was left out, and what may have been misunderstood."""

    def some(files: Sequence[Path], noun: str) -> str:
        first = files[0].relative_to(listing.folder)
        return (
            f"1 {noun}, {first}" if len(files) == 1 else f"{len(files):,} {noun}s, such as {first}"
        )

    notes = list(facts.tables.notes)
    if masks:
        notes.append(f"Left out {some(masks, 'mask')}.")
    unread = defaultdict(list)
    for file, held in found.items():
        if held.unread_format:
            unread[held.unread_format].append(file)
    notes += [f"Did not read {some(files, 'file')}: {reason}" for reason, files in unread.items()]
    with_items = {item.path for item in items}
    if empty := [file for file in images if file not in with_items]:
        lack = "no box or mask marks anything" if listing.crop else "no tile holds tissue"
        notes.append(f"Left out {some(empty, 'file')}, in which {lack}.")
    if not any(one.table.has_labels for one in facts.tables.serving):
        notes += [one.table.doubt for one in facts.tables.serving if one.table.doubt][:1]
    if not facts.tables.serving and not listing.tables:
        tables = [file for file in found if file.suffix.lower() in (".csv", ".tsv", ".xlsx")]
        if tables := [file for file in tables if file.parent == listing.folder]:
            notes.append(f"Did not use {some(tables, 'table')}. Name a label table with --labels.")
    return notes + doubts_about_spelling(items)


def doubts_about_spelling(items: Iterable[Item]) -> list[str]:
    """A note for each set of labels that may be one label typed in several ways."""
    spellings = defaultdict(set)
    for label in {item.label for item in items}:
        for name in labels_in(label):
            plain = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").rstrip(".")
            spellings[" ".join(plain.split())].add(name)
    return [
        f"The labels {' and '.join(map(repr, sorted(names)))} count as different classes. "
        "If they are one, spell them alike."
        for _, names in sorted(spellings.items())
        if len(names) > 1
    ]


def tile_hint(shapes: Iterable[tuple[int, int]], retriever: Any) -> str | None:
    """Suggest tiles, if a retriever shrinks any image to under a tenth of its side.

    Parameters
    ----------
    shapes : iterable of (int, int)
        The rows and columns of each item, as ``Item.shape`` gives them.
    retriever : estimator
        An estimator that is or holds an ``ImageLoader``.

    Returns
    -------
    str or None
        The hint, or None if there is no need for one.

    Examples
    --------
    >>> from sklearn_medcbir import ImageLoader
    >>> from sklearn_medcbir.datasets import tile_hint
    >>> tile_hint([(512, 512)], ImageLoader(size=128)) is None
    True
    """
    parts = [retriever, *retriever.get_params().values()]
    sizes: list[Any] = [part.size for part in parts if isinstance(part, ImageLoader)]
    if not sizes or None in sizes:
        return None
    side = max(max(size) if isinstance(size, Sequence) else size for size in sizes)
    large = [shape for shape in shapes if max(shape) > _MOST_SHRINKING * side]
    if not large:
        return None
    rows, cols = max(large, key=max)
    count = "1 image is" if len(large) == 1 else f"{len(large):,} images are"
    return (
        f"{count} shrunk to under a tenth of the side, from up to {cols}x{rows} pixels to {side}, "
        "so fine detail is lost. To search the detail of slides or mammograms, add --tile 256."
    )
