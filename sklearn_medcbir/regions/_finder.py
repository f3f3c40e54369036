"""A search by a box, from the shortlist to the ranked places."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..io import Region, read_pictures
from ..neighbors import steered_distances
from ..utils.batches import map_batches
from ..utils.parallel import one_blas_thread
from ..utils.validation import check_integer
from ._background import Background
from ._compare import Comparer
from ._maps import MAP_SIDE, PIXELS_IN_CELL, describe_frame, summarize, to_boxes, to_places
from ._slide import SHARES, Slider, choose_share
from ._template import Places, Template

ReadMaps = Callable[[np.ndarray], np.ndarray]

SHORTLIST = 512
_SECOND_LOOK = 96
_SAMPLE = 64
_BATCH = 32
# How far the pattern is moved away from the examples that are unlike what is wanted.
_REPULSION = 0.3


class Example(NamedTuple):
    """A box in a frame that has been described."""

    map: np.ndarray
    box: Any

    @classmethod
    def of(cls, region: Region) -> "Example":
        """Read and describe the whole frame of a region."""
        [picture] = read_pictures([region.image])
        # Only the frame's size can show that the box reaches outside it.
        return cls(describe_frame(picture), Region(picture, region.box).box)


class Found(NamedTuple):
    """The frames that hold a match, best first, with its distance and its box in each."""

    rows: np.ndarray
    distances: np.ndarray
    boxes: np.ndarray


class BoxFinder:
    """Find the places that look like a box, in maps that may be far larger than memory.

    Only the summaries are held. They give a shortlist of frames, whose maps are then read. The
    query is slid over each of those at three sizes, and the best places get a second look.

    Parameters
    ----------
    summaries : ndarray of shape (n, 10, 16, 16)
        What :func:`summarize` gives for the maps.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir.regions import BoxFinder, Example, describe_frame, summarize
    >>> images = np.zeros((2, 80, 80))
    >>> images[0, 10:20, 10:20] = images[1, 50:60, 30:40] = 1
    >>> maps = np.stack([describe_frame(image) for image in images])
    >>> finder = BoxFinder(summarize(maps[1:]))
    >>> finder.find(Example(maps[0], (8, 8, 22, 22)), 1, maps[1:].take).boxes.tolist()
    [[48, 28, 62, 42]]
    """

    def __init__(self, summaries: np.ndarray) -> None:
        self._summaries = summaries
        self._backgrounds: tuple[Background, Background] | None = None

    def find(
        self,
        query: Example,
        k: int,
        read_maps: ReadMaps,
        *,
        allowed: np.ndarray | None = None,
        groups: np.ndarray | None = None,
        like: Sequence[Example] = (),
        unlike: Sequence[Example] = (),
        surroundings: float | None = None,
        shortlist: int | None = SHORTLIST,
        n_jobs: int | None = None,
    ) -> Found:
        """Find the ``k`` frames that hold the best matches, or as many as qualify.

        Parameters
        ----------
        query : Example
            The query frame's map, and the box in that frame's pixels.
        k : int
        read_maps : callable
            Gives the maps of an array of rows. It is only called in the caller's thread.
        allowed : ndarray of bool, of shape (n,), default=None
            The rows that may be returned.
        groups : ndarray of int, of shape (n,), default=None
            Return only the best row of each group.
        like, unlike : sequence of Example, default=()
            Boxes that steer the search towards them and away from them.
        surroundings : float, default=None
            The share of the box's surroundings in the score. None lets the matches decide.
        shortlist : int or None, default=512
            How many maps to read, though never fewer than ``4 * k``. None reads them all.
        n_jobs : int, default=None
            The number of threads.

        Returns
        -------
        Found
            ``rows``, ``distances`` and ``boxes``. A distance is about 0 for a copy and about 1 for
            an unrelated place. With marked examples, it is that of ``steered_distances``.
        """
        check_integer("k", k)
        rows = np.arange(len(self._summaries)) if allowed is None else np.flatnonzero(allowed)
        if not len(rows):
            return Found(rows, np.empty(0, np.float32), np.empty((0, 4), np.int64))
        _warn_if_too_small(query)
        examples = [query, *like, *unlike]
        liked = np.arange(len(examples)) <= len(like)
        with one_blas_thread():
            fine, coarse = self._measure(read_maps)
            if shortlist is not None and len(rows) > (length := max(shortlist, 4 * k)):
                template = _template(examples, liked, lambda maps: coarse.features(summarize(maps)))
                rows = self._shortlist(template, coarse, rows, length, k, groups, n_jobs)
            template = _template(examples, liked, lambda maps: fine.features(maps["cells"]))
            shares = SHARES if surroundings is None else np.float32([surroundings])
            peaks = _slide(Slider(template, shares), fine, _read(read_maps, rows), n_jobs)
            which = choose_share(peaks, template.centre) if surroundings is None else 0
            best = _best(-peaks["score"][:, which], rows, max(_SECOND_LOOK, 2 * k), k, groups)
            rows, peaks = rows[best], peaks[best, which]
            comparer = Comparer(template, shares[which])
            distances, boxes = _look_again(comparer, fine, _read(read_maps, rows), peaks)
            if len(examples) > 1:
                distances = steered_distances(
                    comparer.distances(template.examples), distances, liked
                )
        distances = distances.ravel()
        best = _best(distances, rows, k, k, groups)
        return Found(rows[best], distances[best], boxes[best])

    def _measure(self, read_maps: ReadMaps) -> tuple[Background, Background]:
        """The backgrounds of maps and of summaries, from a sample that ignores the rows' order."""
        if self._backgrounds is None:
            bytes_ = self._summaries.reshape(len(self._summaries), -1)[:, 5::83]
            lots = bytes_ @ (np.arange(1, bytes_.shape[1] + 1, dtype=np.uint32) ** 3 * 0x9E3779B1)
            rows = np.argsort(lots, kind="stable")[:_SAMPLE]
            self._backgrounds = (
                Background.of(read_maps(rows)["cells"], local=True),
                Background.of(self._summaries[rows], local=False),
            )
        return self._backgrounds

    def _shortlist(
        self,
        template: Template,
        background: Background,
        rows: np.ndarray,
        length: int,
        k: int,
        groups: np.ndarray | None,
        n_jobs: int | None,
    ) -> np.ndarray:
        """The surroundings have no weight yet, so take the best with them and without in turns."""
        from ._shortlist import rough_scores  # A small archive need not wait for Numba.

        scores = rough_scores(self._summaries, rows, template, background, SHARES[2], n_jobs)
        turns = np.column_stack([_best(-column, rows, length, k, groups) for column in scores.T])
        _, firsts = np.unique(turns, return_index=True)
        return rows[np.sort(turns.flat[np.sort(firsts)[:length]])]


def _template(
    examples: list[Example], liked: np.ndarray, features: Callable[[np.ndarray], np.ndarray]
) -> Template:
    maps = np.stack([example.map for example in examples])
    places = Places(features(maps), *to_places([box for _, box in examples], maps["shape"]))
    return Template(places, np.where(liked, 1 / liked.sum(), -_REPULSION / max(1, (~liked).sum())))


def _read(read_maps: ReadMaps, rows: np.ndarray) -> Iterator[np.ndarray]:
    return (read_maps(rows[at : at + _BATCH]) for at in range(0, len(rows), _BATCH))


def _slide(
    slider: Slider, background: Background, batches: Iterator[np.ndarray], n_jobs: int | None
) -> np.ndarray:
    def work(batch: list[np.ndarray]) -> np.ndarray:
        return slider.peaks(background.features(batch[0]["cells"]))

    return np.concatenate(list(map_batches(work, batches, n_jobs=n_jobs, batch_size=1)))


def _look_again(
    comparer: Comparer, background: Background, batches: Iterator[np.ndarray], peaks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The distances of each example to the peaks, and the peaks' boxes."""
    distances, boxes = [], []
    for maps, part in zip(batches, np.split(peaks, range(_BATCH, len(peaks), _BATCH)), strict=True):
        found = Places(background.features(maps["cells"]), part["centre"], part["size"])
        found = comparer.resize(found)
        distances.append(comparer.distances(found))
        boxes.append(to_boxes(found.centres, found.sizes, maps["shape"].astype(np.int64)))
    return np.hstack(distances), np.vstack(boxes)


def _best(
    costs: np.ndarray, rows: np.ndarray, n: int, k: int, groups: np.ndarray | None
) -> np.ndarray:
    """The places of the ``n`` lowest costs. No group takes more than one ``k``-th of them."""
    order = np.argsort(costs, kind="stable")
    if groups is None:
        return order[:n]
    members = groups[rows[order]]
    by_group = np.argsort(members, kind="stable")
    ranks = np.empty_like(order)
    ranks[by_group] = np.arange(len(order)) - np.searchsorted(members[by_group], members[by_group])
    return order[ranks < n // k][:n]


def _warn_if_too_small(query: Example) -> None:
    _, size = to_places(query.box, query.map["shape"])
    if size.max() * MAP_SIDE * PIXELS_IN_CELL < 1:
        warnings.warn(
            f"The box {tuple(query.box)} spans less than 1/{MAP_SIDE * PIXELS_IN_CELL} of its "
            "frame, which is finer than the maps, so the matches only share its surroundings. "
            "Draw a larger box, or search tiles of the frames.",
            stacklevel=3,
        )
