"""The work on pixels that workers share. A bad file gives a value, not an error."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..audit import ImageTraits
from ..io import FrameDetails, ImageReadError, NotAnImageError, Picture, path_of, read_pictures
from ..utils.batches import map_batches
from ..utils.tolerant import describe_each
from ._recipe import Recipe
from ._stamps import digest_of, pixel_hash

_PIXEL_BYTES = 2**24  # What one worker decodes before it describes.


class Problem(NamedTuple):
    status: str  # "skipped" or "failed"
    reason: str
    may_pass: bool = False  # The fault may lie with the disk, the permissions or the memory.


class Described(NamedTuple):
    """What was made of one item's pixels. What nobody asked for is None."""

    description: Any
    details: FrameDetails
    pixel_hash: bytes
    traits: Any = None
    regions: tuple[bytes, bytes] | None = None
    file_digest: bytes | None = None
    vector: Any = None


class Task(NamedTuple):
    """An item for a worker, and what is wanted of it besides its description."""

    image: Any
    traits: bool = False
    file_digest: bool = False
    done: Described | None = None  # It has been described before, and is not read again.


@dataclass(frozen=True)
class Describer:
    """Turns a batch of tasks into a ``Described`` or a ``Problem`` for each, decoding each once."""

    steps: Any  # None describes nothing.
    hash_name: str
    window: tuple[float, float] | None  # The retriever's, which traits must share.
    regions: bool = False
    encode: Any = None  # A function from descriptions to vectors, which then take their place.
    unit: str | None = None

    @classmethod
    def of(cls, recipe: Recipe, **options: Any) -> "Describer":
        return replace(cls(recipe.describe, recipe.hash_name, recipe.window), **options)

    def __call__(self, tasks: Sequence[Task]) -> list[Described | Problem]:
        fresh = self._read([task for task in tasks if task.done is None])
        results = [task.done or next(fresh) for task in tasks]
        good = [(at, each) for at, each in enumerate(results) if isinstance(each, Described)]
        if self.encode and good:
            vectors = self.encode(np.stack([each.description for _, each in good]))
            for (at, each), vector in zip(good, vectors, strict=True):
                results[at] = each._replace(description=None, vector=vector)
        return results

    def _read(self, tasks: list[Task]) -> Iterator[Described | Problem]:
        waiting: list[tuple[Task, Picture]] = []
        size = 0
        for task, picture in zip(tasks, _decode(tasks, self.unit), strict=True):
            if isinstance(picture, Picture):
                waiting.append((task, picture))
                size += picture.pixels.nbytes
            if isinstance(picture, Problem) or size >= _PIXEL_BYTES:
                yield from self._describe(waiting)
                waiting, size = [], 0
            if isinstance(picture, Problem):
                yield picture
        yield from self._describe(waiting)

    def _describe(self, waiting: list[tuple[Task, Picture]]) -> list[Described | Problem]:
        pictures = [picture for _, picture in waiting]
        descriptions: list[Any] = [None] * len(pictures)
        if self.steps is not None:
            descriptions = describe_each(self.steps.transform, pictures)
        if any(isinstance(each, ValueError) for each in descriptions):
            # If an ordinary image fails too, the retriever is at fault and the work must stop.
            self.steps.transform(np.random.default_rng(0).integers(-1000, 1000, (1, 512, 512)))
        with_traits = [picture for task, picture in waiting if task.traits]
        traits = iter(ImageTraits(window=self.window).transform(with_traits) if with_traits else ())
        return [
            self._result(task, picture, description, next(traits) if task.traits else None)
            for (task, picture), description in zip(waiting, descriptions, strict=True)
        ]

    def _result(
        self, task: Task, picture: Picture, description: Any, traits: Any
    ) -> Described | Problem:
        if isinstance(description, ValueError):
            return Problem("failed", f"it cannot be described. {description}")
        try:
            digest = digest_of(Path(str(path_of(task.image)))) if task.file_digest else None
        except OSError as error:
            return Problem("failed", f"{error.strerror}.", may_pass=True)
        regions = None
        if self.regions:
            from ._regions import describe_regions

            regions = describe_regions(picture)
        hashed = pixel_hash(picture.pixels, self.hash_name)
        return Described(description, picture.details, hashed, traits, regions, digest)


def describe_items(
    recipe: Recipe, items: Sequence[Any], n_jobs: int | None, *, unit: str | None = None
) -> list[Described | Problem]:
    """Describe queries, with their traits."""
    tasks = [Task(item, traits=True) for item in items]
    describer = Describer.of(recipe, unit=unit)
    return list(chain.from_iterable(map_batches(describer, tasks, n_jobs=n_jobs)))


def _decode(tasks: list[Task], unit: str | None) -> Iterator[Picture | Problem]:
    for _, run in groupby((task.image for task in tasks), path_of):
        images, done = list(run), 0
        try:
            for picture in read_pictures(images, unit=unit):
                done += 1
                yield picture
        except ImageReadError as error:
            status = "skipped" if isinstance(error, NotAnImageError) else "failed"
            yield from [Problem(status, error.reason, error.may_pass)] * (len(images) - done)
