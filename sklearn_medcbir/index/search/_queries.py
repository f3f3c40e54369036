"""What a search was given as queries and marks, and which indexed items those are."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...io import (
    Box,
    ImageReadError,
    Region,
    locate,
    path_of,
    read_pictures,
)
from ...neighbors import probe_places
from .._describe import Described, Problem, describe_items
from .._recipe import Recipe
from .._stamps import pixel_hash
from ..store import ItemRow, find_items, read_vectors
from ._own_patient import Identity
from ._view import View

_MOST_COPIES = 64


@dataclass(eq=False)
class Query:
    """An image, a scan or a box to find. It is given by images, by indexed items or by a vector.

    ``read`` does the slow work, and needs no view of the index. ``place_in`` then completes it.
    """

    name: str
    images: list[Any] = field(default_factory=list)
    rows: list[ItemRow] = field(default_factory=list)  # The indexed items that are the query.
    vectors: Any = None  # Of the image, or of those slices of the scan that are compared.
    unit: str | None = None  # None meets every unit.

    is_mark: bool = False
    is_scan: bool = False
    ordered: bool = True
    positions: np.ndarray | None = None
    region: Any = None  # A box to find in frames: a Region, or an item's id with a box in it.
    box: Box | None = None  # That box, in its frame.

    described: list[Described] = field(default_factory=list)
    neighbours: list[ItemRow] = field(default_factory=list)  # All items of its files.
    copies: list[ItemRow] = field(default_factory=list)  # All items with its pixels.
    notes: list[str] = field(default_factory=list)

    @property
    def is_image(self) -> bool:
        return not self.is_scan and self.region is None

    @property
    def ids(self) -> list[int]:
        return [row.id for row in self.rows]

    @property
    def n_slices(self) -> int:
        return len(self.images or self.rows) or 1

    def probed(self, slices: Sequence[Any]) -> list[Any]:
        """Those of a scan's slices that are compared. In a mark, any may match the query."""
        return list(slices) if self.is_mark else [slices[at] for at in probe_places(len(slices))]

    def slice_vectors(self) -> np.ndarray:
        """A vector for each slice. One that is not compared has that of the next which is."""
        if self.is_mark:
            return self.vectors
        return self.vectors[np.searchsorted(probe_places(self.n_slices), range(self.n_slices))]

    def place_in(self, view: View) -> None:
        """Find the query among the indexed items, and give it its vectors."""
        if self.images:
            self._find_self(view)
        elif view.rows(self.ids) != self.rows:
            raise ValueError(f"The index has just changed {self.name}. Search again.")
        elif not self.is_mark:  # These tell a query's patient, and that of a mark plays no part.
            self.neighbours = find_items(view.db, "file", {row.file for row in self.rows})
            self.copies = _copies(view, {row.pixel_hash for row in self.probed(self.rows)})
        if self.described:
            self.unit = self.described[0].details.unit
        elif self.rows and not view.recipe.external:
            self.unit = self.rows[0].unit
        if self.region is None and self.described:
            descriptions = np.stack([each.description for each in self.described])
            self.vectors = view.recipe.vectors(view.encoder, descriptions)
        elif self.region is None and self.rows:
            self.vectors = read_vectors(view.db, self.probed(self.ids))

    def _find_self(self, view: View) -> None:
        self.copies = _copies(view, {each.pixel_hash for each in self.described})
        by_path = {path: view.roots.find(path) for path in map(path_of, self.images) if path}
        files = {file.id for file in by_path.values() if file}
        real_paths = set(map(os.path.realpath, by_path))
        first_arrays: dict[bytes | None, ItemRow] = {}
        paths = {file.id: view.roots.path(file) for file in view.files_of(self.copies)}
        for row in self.copies:
            if (path := paths.get(row.file)) is None:
                first_arrays.setdefault(row.pixel_hash, row)
            elif real_paths and os.path.realpath(path) in real_paths:
                files.add(row.file)  # The index knows the file through a link.
        # Of equal arrays, the first counts as the query and the rest as copies.
        arrays = [] if by_path else list(first_arrays.values())
        self.neighbours = find_items(view.db, "file", files) + arrays
        places = {locate(image)[1:] for image in self.images}
        if self.region is not None:  # A box to find is in each item that it touches.
            [(frame, box)] = places
            places = {(frame, row.box) for row in self.neighbours if _overlap(row.box, box)}
        self.rows = arrays or [row for row in self.neighbours if (row.frame, row.box) in places]

    def identities(self) -> set[Identity]:
        """All that its headers and the index say of who its patient is."""
        known = set(map(Identity.of, self.rows or self.neighbours))
        headers = {(each.details.patient, each.details.study) for each in self.described}
        return known | {Identity(None, *header) for header in headers}

    def covered_ids(self, view: View, search: "Query") -> set[int]:
        """The items that would give this query or mark back, in a search of that kind."""
        if search.is_scan:
            rows = self.rows or self.neighbours
            files = {row.file for row in rows if row.series is None}
            series = find_items(view.db, "series", {row.series for row in rows}, ["id"])
            return {id for (id,) in series + find_items(view.db, "file", files, ["id"])}
        return set(self.ids)


def read(recipe: Recipe, queries: list[Query], unit: str | None, n_jobs: int | None) -> None:
    """Describe the images of those queries that have any."""
    waiting = [query for query in queries if query.images and not query.described]
    for query in waiting:
        if query.region is not None:
            _read_region(query, unit, recipe.hash_name)
    pairs = [(q, image) for q in waiting if q.region is None for image in q.probed(q.images)]
    results = (
        describe_items(recipe, [image for _, image in pairs], n_jobs, unit=unit) if pairs else []
    )
    for (query, image), result in zip(pairs, results, strict=True):
        if isinstance(result, Problem):
            raise ImageReadError(path_of(image) or "an array", result.reason)
        query.described.append(result)


def _read_region(query: Query, unit: str | None, hash_name: str) -> None:
    """Read a box's unit and patient. Its frame is hashed, unless that may be a whole slide."""
    region = query.region
    needs_frame = unit is not None or path_of(region) is None
    [picture] = read_pictures([region.image if needs_frame else region], unit=unit)
    if needs_frame:
        query.region = Region(picture, region.box, shrink=region.shrink)
    query.described = [Described(None, picture.details, pixel_hash(picture.pixels, hash_name))]


def _copies(view: View, hashes: set[Any]) -> list[ItemRow]:
    """The first items with each of these hashes. A blank frame can have any number."""
    found = (sorted(find_items(view.db, "pixel_hash", [each], ["id"])) for each in hashes)
    return view.rows(id for ids in found for (id,) in ids[:_MOST_COPIES])


def _overlap(first: Any, second: Any) -> bool:
    """Whether two boxes of a frame overlap. None is the whole frame."""
    if first is None or second is None:
        return True
    return all(max(first[at], second[at]) < min(first[at + 2], second[at + 2]) for at in (0, 1))
