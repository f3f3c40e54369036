"""The one pass over the images, which gathers what each check needs of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from ..io import FrameDetails, ImageReadError, Picture, as_list, read_pictures
from ..utils.batches import map_batches
from ._entries import HeaderIds
from ._features import LabelFeatures
from ._traits import N_TRAITS, TRAITS_LOADER, traits_of
from .copies import Sketch, Sketches, Stacks, sketch

Progress = Callable[[str, int, int], None]


class ImageEstimator(BaseEstimator):
    """An estimator that takes images, and not a matrix."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def images_for(user: Any, X: Any) -> list[Any]:
    """The images as a list, which must not be empty."""
    if images := as_list(X):
        return images
    name = getattr(user, "__name__", type(user).__name__)
    raise ValueError(f"{name} got no images. Pass at least one.")


@dataclass
class Survey:
    """A row for each image, in each of the parts that were asked for. Other parts are empty."""

    stacks: Stacks
    sketches: Sketches
    traits: np.ndarray
    features: np.ndarray
    header_ids: list[HeaderIds]
    failed: dict[int, ImageReadError] = field(default_factory=dict)


def survey(
    images: Sequence[Any],
    *,
    sketches: bool = False,
    traits: bool = False,
    features_from: Sequence[int] | np.ndarray = (),
    only_sketches_from: int | None = None,
    skip_unreadable: bool = False,
    n_jobs: int | None,
    progress: Progress = lambda stage, done, total: None,
) -> Survey:
    """Decode each image once.

    With ``features_from``, the images in these rows are read first, and ``LabelFeatures`` is fitted
    on them. The other images are then encoded as they are read, so no large description piles up.
    The images from the row ``only_sketches_from`` on get no traits and no features.
    """
    n_images, features = len(images), LabelFeatures() if len(features_from) else None
    n_full = n_images if only_sketches_from is None else only_sketches_from
    reader = _Reader(sketches, traits, features, skip_unreadable)
    found = Survey(
        Stacks(n_images),
        Sketches(n_images if sketches else 0),
        np.zeros((n_full if traits else 0, N_TRAITS), np.float32),
        np.zeros((0, 0)),
        [(None, None)] * n_images,
    )
    n_done = 0

    def read(rows: np.ndarray) -> Iterator[_Batch]:
        nonlocal n_done
        jobs = [(row, images[row]) for row in rows.tolist()]
        with closing(map_batches(reader, jobs, n_jobs=n_jobs, prefer="processes")) as batches:
            for batch in batches:
                n_done += len(batch.rows) + len(batch.failed)
                progress("Reading images", n_done, n_images)
                yield batch

    sample = np.unique(np.asarray(features_from, int))
    first = list(read(sample))
    if features and (readable := [batch for batch in first if batch.rows]):
        vectors = features.fit_transform(np.concatenate([batch.described for batch in readable]))
        found.features = np.zeros((n_full, vectors.shape[1]), vectors.dtype)
        for batch in readable:
            batch.described, vectors = np.split(vectors, [len(batch.rows)])
    else:
        reader.features = None
    # The sample goes in last. Its rows lie all over the arrays, and forked workers would keep a
    # second copy of each page that was written before they started.
    for batch in chain(read(np.setdiff1d(np.arange(n_full), sample)), first):
        batch.add_to(found, images)
    reader.traits, reader.features = False, None
    for batch in read(np.arange(n_full, n_images)):
        batch.add_to(found, images)
    return found


@dataclass
class _Batch:
    """What a worker found. All but ``failed`` has an entry for each of ``rows``."""

    rows: list[int] = field(default_factory=list)
    details: list[FrameDetails] = field(default_factory=list)
    sketches: list[Sketch] = field(default_factory=list)
    traits: Any = None
    described: Any = None
    failed: dict[int, ImageReadError] = field(default_factory=dict)

    def add_to(self, found: Survey, images: Sequence[Any]) -> None:
        found.failed |= self.failed
        for row, details in zip(self.rows, self.details, strict=True):
            found.stacks.put(row, images[row], details)
            found.header_ids[row] = details.patient, details.study
        for row, one in zip(self.rows, self.sketches, strict=False):
            found.sketches.put(row, one)
        if self.traits is not None:
            found.traits[self.rows] = self.traits
        if self.described is not None:
            found.features[self.rows] = self.described


@dataclass
class _Reader:
    """The work on one batch of numbered images. It holds one image at full size at a time."""

    sketches: bool
    traits: bool
    features: LabelFeatures | None
    skip_unreadable: bool

    def __call__(self, jobs: list[tuple[int, Any]]) -> _Batch:
        batch, for_traits, for_features = _Batch(), [], []
        for row, picture in self._pictures(jobs, batch.failed):
            batch.rows.append(row)
            batch.details.append(picture.details)
            if self.sketches:
                batch.sketches.append(sketch(picture))
            if self.traits:
                for_traits.append(TRAITS_LOADER.transform([picture]))
            if self.features:
                for_features.append(self.features.load(picture))
        if for_traits:
            batch.traits = traits_of(np.concatenate(for_traits))
        if self.features and for_features:
            batch.described = self.features.describe(np.stack(for_features))
        return batch

    def _pictures(
        self, jobs: list[tuple[int, Any]], failed: dict[int, ImageReadError]
    ) -> Iterator[tuple[int, Picture]]:
        done = 0
        while done < len(jobs):
            try:
                for picture in read_pictures([image for _, image in jobs[done:]]):
                    yield jobs[done][0], picture
                    done += 1
            except ImageReadError as error:
                if not self.skip_unreadable:
                    raise
                failed[jobs[done][0]] = error
                done += 1
