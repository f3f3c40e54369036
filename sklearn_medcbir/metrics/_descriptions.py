"""The descriptions of more images than memory holds, some of which may fail."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import IO, Any

import numpy as np

from ..io import ImageReadError
from ..utils.batches import map_batches
from ..utils.tolerant import describe_each
from ._search import fit_transform


class Descriptions:
    """Descriptions in a file. It is read and not mapped, as mapped pages would count as memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: dict[int, tuple[int, tuple[int, ...], np.dtype]] = {}

    def add(
        self,
        steps: list[Any],
        images: np.ndarray,
        wanted: np.ndarray,
        n_jobs: int | None,
        progress: Callable[[int, int], None],
    ) -> dict[int, str]:
        """Describe the ``wanted`` images, and give the reason for each that has no description."""
        reasons, done = {}, 0
        progress(0, len(wanted))
        with closing(
            map_batches(partial(_describe, steps), images[wanted], n_jobs=n_jobs)
        ) as batches:
            for batch in batches:
                for at, result in zip(
                    wanted[done : done + len(batch)].tolist(), batch, strict=True
                ):
                    if isinstance(result, str):
                        reasons[at] = result
                    else:
                        self._put(at, result)
                done += len(batch)
                progress(done, len(wanted))
        return reasons

    def _put(self, at: int, description: Any) -> None:
        array = np.asarray(description)
        if array.dtype.hasobject:
            raise ValueError(
                "Got a retriever whose first step learns or gives no arrays. Make it with "
                "make_retriever, or score it with evaluate_retrieval."
            )
        self._places[at] = self._file.tell(), array.shape, array.dtype
        self._file.write(array.tobytes())

    def take(self, indices: np.ndarray) -> Any:
        """One array if the descriptions are alike, and otherwise a list."""
        places = [self._places[at] for at in indices.tolist()]
        _, shape, dtype = places[0]
        if all(place[1:] == (shape, dtype) for place in places):
            stack = np.empty((len(places), *shape), dtype)
            for row, (start, *_) in enumerate(places):
                self._read(start, stack[row : row + 1])
            return stack
        return [self._read(start, np.empty(shape, dtype)) for start, shape, dtype in places]

    def _read(self, start: int, array: np.ndarray) -> np.ndarray:
        self._file.seek(start)
        self._file.readinto(array.reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
        return array


def _describe(steps: list[Any], images: np.ndarray) -> list[Any]:
    """Each image's description, or the reason why it has none."""

    def describe(batch: Any) -> Any:
        for step in steps:
            batch = fit_transform(step, batch, None)
        return batch

    results = describe_each(describe, images)
    return [_reason(one) if isinstance(one, ValueError) else one for one in results]


def _reason(error: ValueError) -> str:
    return error.reason if isinstance(error, ImageReadError) else f"it cannot be described. {error}"
