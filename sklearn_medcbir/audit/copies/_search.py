"""The search for copies among sketched images."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ...io import read_pictures
from ...utils.batches import map_batches
from ._compare import FULL_SIDE, Agreement, compare
from ._grey import grey_picture
from ._join import SURE, are_copies, join
from ._shortlist import guess_maps, rank_for_image, shortlist
from ._sketch import Sketches
from ._stacks import Stacks

_LEAST_SUPPORT = 2.2
_N_COMPARED = 4

Pair = tuple[int, int]
Hint = tuple[np.ndarray, float]  # A guess at the map between two images, and its support.


class Copies(NamedTuple):
    """What :class:`DuplicateFinder` gives as ``labels_``, ``pairs_`` and ``scores_``."""

    labels: np.ndarray
    pairs: np.ndarray
    scores: np.ndarray


def find_copies(
    images: Sequence[Any],
    sketches: Sketches,
    stacks: Stacks,
    *,
    n_jobs: int | None,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> Copies:
    """Find the copies among sketched images. Only those in a promising pair are read again."""
    search = _Search(images, sketches, stacks, n_jobs, progress)
    rows = np.unique(sketches.originals)
    while True:
        search.compare_among(rows)
        # Many copies of one picture fill each other's shortlists, and may hide a further one.
        _, firsts, sets, sizes = np.unique(
            search.sure_labels()[rows], return_index=True, return_inverse=True, return_counts=True
        )
        if sizes.max() <= _N_COMPARED:
            return search.result()
        rows = np.union1d(rows[firsts], rows[sizes[sets] <= _N_COMPARED])


class _Search:
    """The pairs that have been compared, and what follows from them."""

    def __init__(
        self,
        images: Sequence[Any],
        sketches: Sketches,
        stacks: Stacks,
        n_jobs: int | None,
        progress: Callable[[str, int, int], None],
    ) -> None:
        self.images, self.sketches, self.stacks = images, sketches, stacks
        self.n_jobs, self.progress = n_jobs, progress
        self.compared: dict[Pair, Agreement | None] = {}

    def compare_among(self, rows: np.ndarray) -> None:
        """Compare each image with its best candidate, and then with others not yet joined to it."""
        pairs, guesses, support = self._candidates(rows)
        ranks = rank_for_image(pairs, support)
        for limit in (1, _N_COMPARED):
            labels = self.sure_labels()
            due = (ranks < limit) & (labels[pairs[:, 0]] != labels[pairs[:, 1]])
            hints = zip(guesses[due], support[due], strict=True)
            self._compare(dict(zip(map(tuple, pairs[due].tolist()), hints, strict=True)))

    def _candidates(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sketches = self.sketches
        # The shortlist passes over an image's own stack, which may hold the same slice twice.
        twice = np.column_stack([sketches.originals[self.stacks.slots[rows]], rows])
        pairs = np.vstack([shortlist(sketches.features, rows, self.stacks.codes), np.sort(twice)])
        pairs = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)
        guesses, support = np.empty((len(pairs), 3, 3)), np.empty(len(pairs))
        for start in range(0, len(pairs), 64):
            part = slice(start, start + 64)
            guesses[part], support[part] = guess_maps(
                sketches.features, sketches.frames, pairs[part]
            )
        kept = support >= _LEAST_SUPPORT
        return pairs[kept], guesses[kept], support[kept]

    def _compare(self, hints: dict[Pair, Hint]) -> None:
        pairs = [pair for pair in hints if pair not in self.compared]
        jobs = [({row: self.images[row] for row in pair}, hints[pair]) for pair in pairs]
        results = map_batches(
            _compare_batch, jobs, n_jobs=self.n_jobs, batch_size=32, prefer="processes"
        )
        for done, (pair, agreement) in enumerate(
            zip(pairs, chain.from_iterable(results), strict=True)
        ):
            self.compared[pair] = agreement
            self.progress(
                "Comparing", len(self.compared), len(self.compared) + len(pairs) - done - 1
            )

    def _lookalikes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The pairs that look alike, best first, and the three parts of their agreements."""
        found = [(*pair, *one) for pair, one in self.compared.items() if one]
        table = np.array(sorted(found, key=lambda row: (row[3], -row[2]))).reshape(-1, 5)
        return table[:, :2].astype(np.intp), table[:, 2], table[:, 3], table[:, 4] > 0

    def sure_labels(self) -> np.ndarray:
        """Labels that join only the pairs which no further comparison can put in doubt."""
        pairs, _, mismatches, _ = self._lookalikes()
        return join(self.sketches.originals, self.stacks, pairs[mismatches <= SURE])[0]

    def result(self) -> Copies:
        originals = self.sketches.originals
        are_slices = np.isin(np.arange(len(originals)), originals[self.stacks.are_slices()])
        pairs, likeness, mismatches, same_frame = self._lookalikes()
        copied = are_copies(pairs, mismatches, same_frame, are_slices)
        labels, used = join(self.sketches.originals, self.stacks, pairs[copied])
        [repeats] = np.nonzero(originals != np.arange(len(originals)))
        pairs = np.vstack([np.column_stack([originals[repeats], repeats]), pairs[copied][used]])
        scores = np.concatenate([np.ones(len(repeats)), likeness[copied][used]])
        order = np.argsort(-scores, kind="stable")
        return Copies(labels, np.sort(pairs[order]), scores[order])


def _compare_batch(jobs: list[tuple[dict[int, Any], Hint]]) -> list[Agreement | None]:
    """Each job is two images under their rows, and a hint."""
    images = dict(sorted({row: image for pair, _ in jobs for row, image in pair.items()}.items()))
    pictures = zip(images, read_pictures(list(images.values())), strict=True)
    grey = {row: grey_picture(picture, FULL_SIDE) for row, picture in pictures}
    return [compare(grey[min(pair)], grey[max(pair)], *hint) for pair, hint in jobs]
