"""The maps that ``regions=True`` stores for each item, and a search by a box in them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..io import Box, Picture, Region
from ..regions import (
    MAP,
    MAP_VERSION,
    SHORTLIST,
    SUMMARY_SHAPE,
    BoxFinder,
    Example,
    describe_frame,
    summarize,
)

REGION_MAP_VERSION = MAP_VERSION
SUMMARY_BYTES = math.prod(SUMMARY_SHAPE)

# A box in an image, or in the stored map of the item with an id.
Mark = Region | tuple[int, Box]


class RegionBlobs(NamedTuple):
    summary: bytes
    map: bytes


def describe_regions(picture: Picture) -> RegionBlobs:
    """What an index stores of a picture, so that a box can be found in it."""
    described = describe_frame(picture)
    return RegionBlobs(summarize(described).tobytes(), described.tobytes())


class RegionFinder:
    """A ``BoxFinder`` for items with ids, whose maps are stored as bytes."""

    def __init__(self, ids: np.ndarray, summaries: np.ndarray) -> None:
        self.ids = ids
        self._finder = BoxFinder(summaries.reshape(len(ids), *SUMMARY_SHAPE))

    def find(
        self,
        query: Mark,
        k: int,
        read_maps: Callable[[list[int]], list[bytes]],
        *,
        allowed: np.ndarray | None = None,
        groups: np.ndarray | None = None,
        like: Sequence[Mark] = (),
        unlike: Sequence[Mark] = (),
        exact: bool = False,
        n_jobs: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ids of the best items, the distances, and the boxes in the items' own pixels."""

        def read(ids: list[int]) -> np.ndarray:
            return np.frombuffer(b"".join(read_maps(ids)), MAP)

        def example(mark: Mark) -> Example:
            if isinstance(mark, Region):
                return Example.of(mark)
            return Example(read([int(mark[0])]).reshape(()), mark[1])

        rows, distances, boxes = self._finder.find(
            example(query),
            k,
            lambda rows: read(self.ids[rows].tolist()),
            allowed=allowed,
            groups=groups,
            like=[example(mark) for mark in like],
            unlike=[example(mark) for mark in unlike],
            shortlist=None if exact else SHORTLIST,
            n_jobs=n_jobs,
        )
        return self.ids[rows], distances, boxes
