"""The estimator that holds the maps of a gallery and searches them by a box."""

from collections.abc import Iterable
from contextlib import closing
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..io import Region, as_list, locate, read_pictures
from ..metrics import located_precision
from ..utils.batches import map_batches
from ..utils.labels import UNLABELLED, encode_groups, encode_label_sets
from ..utils.pickling import public
from ..utils.validation import check_integer, check_n_jobs, check_number
from ._finder import SHORTLIST, BoxFinder, Example, Found
from ._maps import MAP, MAP_VERSION, SUMMARY_SHAPE, describe_frame, summarize


@public
class RegionMatcher(BaseEstimator):
    """Search every place in whole frames for what a box shows. It needs no labels and no download.

    Each hit is a frame with one box, at the size that the match has there. A query only meets
    frames of its own unit: Hounsfield units, or relative values.

    Parameters
    ----------
    n_neighbors : int, default=10
        The number of hits for each query.
    surroundings : "auto" or float, default="auto"
        How much the surroundings of the box and its place in the frame count, from 0 to 1. They
        help to find an organ, and mislead for a cell or a lesion that could lie anywhere.
        ``"auto"`` tells these apart for each query, from what it finds.
    shortlist : int or None, default=320
        In a larger gallery, rough searches choose this many frames for the full one. None
        searches all frames in full.
    n_jobs : int, default=None
        The number of workers. -1 uses all cores.

    Attributes
    ----------
    maps_ : ndarray of shape (n_frames,)
        The map of each distinct frame, as :func:`~sklearn_medcbir.regions.describe_frame` gives it.
    summaries_ : ndarray of shape (n_frames, 10, 16, 16)
    map_version_ : int
    units_ : ndarray of shape (n_frames,)
    frames_ : ndarray of shape (n,)
        The place in ``maps_`` of each image's frame.
    boxes_ : ndarray of shape (n, 4)
        The box of each image that is a region, or zeros.
    classes_ : ndarray of shape (n_classes,)
    label_codes_ : ndarray of shape (n, most labels)
        The places of each image's labels in ``classes_``, filled with -1.
    groups_ : ndarray of shape (n_groups,)
    group_codes_ : ndarray of shape (n,)
        The place of each image's group in ``groups_``. Both are empty without groups.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import RegionMatcher
    >>> from sklearn_medcbir.io import Region
    >>> images = np.zeros((3, 80, 80))
    >>> images[0, 10:20, 10:20] = images[1, :, 40:] = images[2, 50:60, 30:40] = 1
    >>> matcher = RegionMatcher(n_neighbors=1).fit(images[1:])
    >>> distances, indices, boxes = matcher.kneighbors([Region(images[0], (8, 8, 22, 22))])
    >>> indices.tolist(), boxes.tolist()
    ([[1]], [[[48, 28, 62, 42]]])
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__score: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        n_neighbors: int = 10,
        surroundings: str | float = "auto",
        shortlist: int | None = SHORTLIST,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.surroundings = surroundings
        self.shortlist = shortlist
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Describe and store a gallery.

        Parameters
        ----------
        X : sequence of paths, Frame, Picture, arrays or Region
            A region stands for its whole frame, which is stored once however many regions it has.
            Only :meth:`score` looks at the box.
        y : array-like of shape (n,), default=None
            The labels, with None for an unlabelled image. Only :meth:`score` needs them.
        groups : array-like of shape (n,), default=None
            The patients, so that queries can leave out their own.
        """
        self._check_parameters()
        images = as_list(X)
        if not images:
            raise ValueError("RegionMatcher got no images. Pass at least one.")
        labels = encode_label_sets([None] * len(images) if y is None else y, len(images))
        members, known = np.empty(0, np.int64), dict[Any, int]()
        if groups is not None:
            members, known = encode_groups(groups, len(images), {})
        wholes = [image.image if isinstance(image, Region) else image for image in images]
        keys = [_frame_key(whole) for whole in wholes]
        distinct = dict(zip(keys, wholes, strict=True))
        maps = np.empty(len(distinct), MAP)
        summaries = np.empty((len(maps), *SUMMARY_SHAPE), np.uint8)
        units = np.empty(len(maps), "U8")
        batches = map_batches(
            _describe, [*distinct.values()], n_jobs=self.n_jobs, prefer="processes"
        )
        with closing(batches):
            for at, described in enumerate(chain.from_iterable(batches)):
                maps[at], summaries[at], units[at] = described
        places = {key: at for at, key in enumerate(distinct)}
        self.maps_, self.summaries_, self.units_ = maps, summaries, units
        self.map_version_ = MAP_VERSION
        self.frames_ = np.array([places[key] for key in keys])
        self.boxes_ = np.array([locate(image)[2] or (0, 0, 0, 0) for image in images])
        self.classes_, self.label_codes_ = labels
        self.groups_, self.group_codes_ = np.array(list(known)), members
        return self

    def kneighbors(
        self,
        X: Any,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        groups: Any = None,
        *,
        like: Iterable[Region] = (),
        unlike: Iterable[Region] = (),
    ) -> tuple[np.ndarray, ...]:
        """Find the frames that hold the best match for each query, and where it lies.

        Parameters
        ----------
        X : sequence of Region
            The queries.
        n_neighbors : int, default=None
            By default, the constructor's.
        return_distance : bool, default=True
        groups : array-like of shape (n_queries,), default=None
            The queries' patients. A query gets no hit from its own.
        like, unlike : sequence of Region, default=()
            Examples that steer a single query towards them and away from them.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Nearest first: about 0 for a copy, and about 1 for an unrelated place. Only with
            ``return_distance``.
        indices : ndarray of shape (n_queries, n_neighbors)
            Places among the images that ``fit`` took. For a frame that came twice, the first.
        boxes : ndarray of shape (n_queries, n_neighbors, 4)
            The top, left, bottom and right of each match, in pixels of its frame.
        """
        rows, distances, boxes = self._search(X, n_neighbors, groups, like, unlike)
        indices = np.unique(self.frames_, return_index=True)[1][rows]
        return (distances, indices, boxes) if return_distance else (indices, boxes)

    def score(self, X: Any, y: Any, groups: Any = None) -> float:
        """The located precision at ``n_neighbors`` of regions with labels, from 0 to 1.

        The true boxes are the labelled regions that ``fit`` took. In a frame that it took whole
        with a label, any place counts. ``groups`` keeps the queries from their own patients.
        """
        check_is_fitted(self)
        if not len(self.classes_):
            raise ValueError("The gallery has no labels. Pass regions with their y to fit.")
        rows, _, boxes = self._search(X, None, groups, (), ())
        truth = (
            (frame, box if box.any() else None, self.classes_[codes[codes != UNLABELLED]])
            for frame, box, codes in zip(self.frames_, self.boxes_, self.label_codes_, strict=True)
        )
        return located_precision(y, rows, boxes, truth)

    def _check_parameters(self) -> None:
        check_integer("n_neighbors", self.n_neighbors)
        if self.surroundings != "auto":
            check_number("surroundings", self.surroundings, maximum=1)
        if self.shortlist is not None:
            check_integer("shortlist", self.shortlist)
        check_n_jobs(self.n_jobs)

    def _search(self, X: Any, k: int | None, groups: Any, like: Any, unlike: Any) -> Found:
        """What ``BoxFinder`` finds for each query, stacked."""
        check_is_fitted(self)
        self._check_parameters()
        if self.map_version_ != MAP_VERSION:
            raise ValueError(
                "This RegionMatcher holds the maps of another release. Call fit again."
            )
        k = self.n_neighbors if k is None else k
        check_integer("n_neighbors", k)
        queries, like, unlike = _regions(X), _regions(like), _regions(unlike)
        if not queries:
            raise ValueError("RegionMatcher got no queries. Pass at least one.")
        if (like or unlike) and len(queries) > 1:
            raise ValueError(f"Got like or unlike for {len(queries)} queries. Pass a single query.")
        if set(like) & set(unlike):
            raise ValueError("A region is marked both as like and as unlike. Remove one mark.")
        options: dict[str, Any] = {
            "like": [Example.of(mark) for mark in like],
            "unlike": [Example.of(mark) for mark in unlike],
            "surroundings": None if self.surroundings == "auto" else self.surroundings,
            "shortlist": self.shortlist,
            "n_jobs": self.n_jobs,
        }
        finder, results = BoxFinder(self.summaries_), []
        pictures = read_pictures([query.image for query in queries])
        owns = self._own_frames(groups, len(queries))
        for query, picture, own in zip(queries, pictures, owns, strict=True):
            allowed = self.units_ == picture.details.unit
            allowed[own] = False
            if allowed.sum() < k:
                besides = "" if groups is None else " outside its own group"
                raise ValueError(
                    f"Asked for {k} neighbours, but of the gallery's {len(allowed)} frames only "
                    f"{allowed.sum()}{besides} have the query's unit, {picture.details.unit!r}. "
                    "Lower n_neighbors, or fit on more images."
                )
            example = Example.of(Region(picture, query.box))
            results.append(finder.find(example, k, self.maps_.take, allowed=allowed, **options))
        return Found(*map(np.stack, zip(*results, strict=True)))

    def _own_frames(self, groups: Any, n_queries: int) -> Iterable[np.ndarray]:
        """For each query, the frames of its own group."""
        if groups is None:
            return [np.empty(0, int)] * n_queries
        if not len(self.groups_):
            raise ValueError(
                "Got groups for the queries, but the gallery has none. Pass groups to fit too."
            )
        known = {group: code for code, group in enumerate(self.groups_.tolist())}
        codes, _ = encode_groups(groups, n_queries, known)
        return (self.frames_[self.group_codes_ == code] for code in codes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def _describe(images: list[Any]) -> list[tuple[np.ndarray, np.ndarray, str]]:
    described = ((describe_frame(one), one.details.unit) for one in read_pictures(images))
    return [(map_, summarize(map_), unit) for map_, unit in described]


def _frame_key(image: Any) -> object:
    """The same for two references to one frame of a file, or to the same memory."""
    path, frame, _ = locate(image)
    if path is not None:
        return path, frame
    # Each indexing of a stack gives a new view of the same pixels.
    return repr(image.__array_interface__) if isinstance(image, np.ndarray) else id(image)


def _regions(queries: Any) -> list[Region]:
    regions = as_list(queries)
    for at, region in enumerate(regions):
        if not isinstance(region, Region):
            raise ValueError(
                f"RegionMatcher got a {type(region).__name__} at {at}, but searches by a box. "
                "Pass io.Region(image, (top, left, bottom, right))."
            )
    return regions
