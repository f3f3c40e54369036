"""A search by a box, from the shortlist to the ranked places."""

import warnings
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..io import Region, read_pictures
from ..neighbors import steered_distances
from ..utils.parallel import one_blas_thread
from ..utils.validation import check_integer
from ._background import Background
from ._compare import Comparer
from ._maps import MAP_SIDE, PIXELS_IN_CELL, describe_frame, summarize, to_boxes, to_places
from ._rough import RoughScorer
from ._shortlist import Frames, ReadMaps, shortlist_rows
from ._slide import SHARES, Slider, choose_share
from ._template import Places, Template

SHORTLIST = 320
_SECOND_LOOK = 64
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

    Only the summaries are held. They choose the maps to read, and a rough search of those
    gives a shortlist. The query is slid over the shortlist at three sizes, and the best places get
    a second look.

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
        self._summaries = np.ascontiguousarray(summaries)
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
        shortlist : int or None, default=320
            How many frames to search in full, though never fewer than ``4 * k``. None is all.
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
        frames, examples = Frames(read_maps, k, groups, n_jobs), [query, *like, *unlike]
        liked = np.arange(len(examples)) <= len(like)
        with one_blas_thread():
            fine, coarse = self._measure(read_maps)
            if shortlist is not None and len(rows) > (length := max(shortlist, 4 * k)):
                scorers = (
                    RoughScorer(_template(examples, liked, coarse, cells), coarse)
                    for cells in (summarize, _cells)
                )
                rows = shortlist_rows(frames, self._summaries, rows, length, *scorers)
            template = _template(examples, liked, fine, _cells)
            rows, peaks, share = _first_look(frames, rows, template, fine, surroundings)
            comparer = Comparer(template, share)
            distances, boxes = _second_look(frames, rows, peaks, comparer, fine)
            if len(examples) > 1:
                among = comparer.distances(template.examples)
                distances = steered_distances(among, distances, liked)
        distances = distances.ravel()
        best = frames.best(distances, rows, k)
        return Found(rows[best], distances[best], boxes[best])

    def _measure(self, read_maps: ReadMaps) -> tuple[Background, Background]:
        """The backgrounds of maps and of summaries, from a sample that ignores the rows' order."""
        if self._backgrounds is None:
            lots = [zlib.crc32(summary[0]) for summary in self._summaries]
            rows = np.argsort(lots, kind="stable")[:_SAMPLE]
            self._backgrounds = (
                Background.of(read_maps(rows)["cells"], local=True),
                Background.of(self._summaries[rows], local=False),
            )
        return self._backgrounds


def _cells(maps: np.ndarray) -> np.ndarray:
    return maps["cells"]


def _template(
    examples: list[Example],
    liked: np.ndarray,
    background: Background,
    cells: Callable[[np.ndarray], np.ndarray],
) -> Template:
    maps = np.stack([example.map for example in examples])
    centres, sizes = to_places([example.box for example in examples], maps["shape"])
    shares = np.where(liked, 1 / liked.sum(), -_REPULSION / max(1, (~liked).sum()))
    return Template(Places(background.features(cells(maps)), centres, sizes), shares)


def _first_look(
    frames: Frames,
    rows: np.ndarray,
    template: Template,
    background: Background,
    surroundings: float | None,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The rows that deserve a second look, the peak in each, and the surroundings' share."""
    shares = SHARES if surroundings is None else np.array([surroundings], np.float32)
    slider = Slider(template, shares)
    peaks = frames.apply(lambda cells: slider.peaks(background.features(cells)), rows, _BATCH)
    which = choose_share(peaks, template.centre) if surroundings is None else 0
    best = frames.best(-peaks["score"][:, which], rows, max(_SECOND_LOOK, 2 * frames.k))
    return rows[best], peaks[best, which], shares[which]


def _second_look(
    frames: Frames, rows: np.ndarray, peaks: np.ndarray, comparer: Comparer, background: Background
) -> tuple[np.ndarray, np.ndarray]:
    """The distance of each example to each peak, and the peaks' boxes."""
    distances, boxes = [], []
    parts = np.split(peaks, range(_BATCH, len(peaks), _BATCH))
    for maps, part in zip(frames.read(rows, _BATCH), parts, strict=True):
        found = Places(background.features(maps["cells"]), part["centre"], part["size"])
        found = comparer.resize(found)
        distances.append(comparer.distances(found))
        boxes.append(to_boxes(found.centres, found.sizes, maps["shape"].astype(np.int64)))
    return np.hstack(distances), np.vstack(boxes)


def _warn_if_too_small(query: Example) -> None:
    _, size = to_places(query.box, query.map["shape"])
    if size.max() * MAP_SIDE * PIXELS_IN_CELL < 1:
        warnings.warn(
            f"The box {tuple(query.box)} spans less than 1/{MAP_SIDE * PIXELS_IN_CELL} of its "
            "frame, which is finer than the maps, so the matches only share its surroundings. "
            "Draw a larger box, or search tiles of the frames.",
            stacklevel=3,
        )
