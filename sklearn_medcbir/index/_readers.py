"""The work on files that ``BatchedTransformer`` shares out. A bad file gives a value, no error."""

import hashlib
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..io import FrameDetails, ImageReadError, NotAnImageError, Picture, read_details, read_pictures
from ..io._read import path_of
from ..utils.base import ArrayOutputMixin, StatelessTransformer

_PIXEL_BYTES = 2**24  # What one worker decodes before it describes.


class Problem(NamedTuple):
    status: str  # "skipped" or "failed"
    reason: str
    passing: bool = False  # The fault may lie with the disk, the permissions or the memory.


class Header(NamedTuple):
    n_frames: int
    modality: str | None
    patient: str | None
    study: str | None


class Described(NamedTuple):
    description: np.ndarray
    details: FrameDetails
    pixel_hash: bytes


def pixel_hash(pixels: np.ndarray) -> bytes:
    digest = hashlib.sha256(f"{pixels.dtype.str}{pixels.shape}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.digest()[:16]


class HeaderReader(ArrayOutputMixin, StatelessTransformer):
    """From paths to a ``Header`` or a ``Problem`` for each."""

    holds_gil = True

    def transform(self, X: Any) -> list[Header | Problem]:
        return [self._read(path) for path in X]

    def _read(self, path: Any) -> Header | Problem:
        try:
            frames = read_details(path)
        except ImageReadError as error:
            return _problem(error)
        return Header(len(frames), frames[0].modality, frames[0].patient, frames[0].study)


class FrameDescriber(ArrayOutputMixin, StatelessTransformer):
    """From images to a ``Described`` or a ``Problem`` for each, decoding each once."""

    holds_gil = False

    def __init__(self, describe: Any) -> None:
        self.describe = describe

    def transform(self, X: Any) -> list[Described | Problem]:
        results: list[Described | Problem] = []
        waiting: list[Picture] = []
        size = 0
        for picture in _decode(X):
            if isinstance(picture, Picture):
                waiting.append(picture)
                size += picture.pixels.nbytes
            if isinstance(picture, Problem) or size >= _PIXEL_BYTES:
                results += self._describe(waiting)
                waiting, size = [], 0
            if isinstance(picture, Problem):
                results.append(picture)
        return results + self._describe(waiting)

    def _describe(self, pictures: list[Picture]) -> list[Described | Problem]:
        try:
            descriptions = self.describe.transform(pictures) if pictures else []
        except ValueError as error:
            if len(pictures) > 1:
                return [result for picture in pictures for result in self._describe([picture])]
            # If an ordinary image fails too, the retriever is at fault and the work must stop.
            self.describe.transform(np.random.default_rng(0).integers(256, size=(1, 512, 512)))
            return [Problem("failed", f"it cannot be described. {error}")]
        return [
            Described(description, picture.details, pixel_hash(picture.pixels))
            if _is_finite(description)
            else Problem("failed", "its description holds NaN or infinity.")
            for description, picture in zip(descriptions, pictures, strict=True)
        ]


def _is_finite(description: np.ndarray) -> bool:
    blocks = [description[name] for name in description.dtype.names or ()] or [description]
    return all(np.isfinite(block).all() for block in blocks)


def _decode(images: Any) -> Iterator[Picture | Problem]:
    for _, run in groupby(images, path_of):
        frames, done = list(run), 0
        try:
            for picture in read_pictures(frames):
                done += 1
                yield picture
        except ImageReadError as error:
            yield from [_problem(error)] * (len(frames) - done)


def _problem(error: ImageReadError) -> Problem:
    cause = error.__cause__
    passing = isinstance(cause, MemoryError | ImportError) or bool(getattr(cause, "errno", None))
    return Problem(
        "skipped" if isinstance(error, NotAnImageError) else "failed", error.reason, passing
    )
