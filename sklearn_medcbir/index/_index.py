"""The public face of an index."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..io import as_list
from ..utils.validation import check_n_jobs
from ._report import Progress, Report, warn_about
from ._results import Item, Matches, SearchWarning
from .search import BrowsableIndex, Options, Where, search, warm_up

_MOST_WARNINGS = 10  # Of one search. Each query's matches have all of its notes.


class ImageIndex(BrowsableIndex):
    """A searchable archive of images in one SQLite file.

    Make one with :meth:`build`, :meth:`from_vectors` or :meth:`open`. The object keeps no file open
    and needs no closing. It may be shared between threads, and each call sees the latest update.

    Attributes
    ----------
    path : pathlib.Path
        The file.
    n_jobs : int or None
        The number of workers. It is -1, for all cores, unless :meth:`build` got another value.
    report : Report or None
        What this object's last build or update did.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_medcbir import ImageIndex
    >>> from sklearn_medcbir.datasets import write_phantoms
    >>> with TemporaryDirectory() as folder:
    ...     paths = write_phantoms(f"{folder}/scans", n_patients=3, size=64)
    ...     index = ImageIndex.build(f"{folder}/scans.idx", f"{folder}/scans", retriever="lrp")
    ...     [matches] = index.search(paths[:1], k=5, other_patients=True, one_per="patient")
    >>> sorted(match.patient for match in matches)
    ['phantom-02', 'phantom-03']
    """

    def __init__(self, path: str | os.PathLike[str], trusted: Iterable[type] = ()) -> None:
        super().__init__(path, trusted)
        self.report: Report | None = None
        self.n_jobs: int | None = -1

    @classmethod
    def open(cls, path: str | os.PathLike[str], trusted: Iterable[type] = ()) -> Self:
        """Open an index. Nothing in it is unpickled.

        Parameters
        ----------
        path : str or path-like
        trusted : iterable of classes, default=()
            The classes that its retriever may use besides this library's estimators,
            ``Pipeline`` and ``FeatureUnion``.
        """
        return cls(path, trusted)

    # Changing the index

    @classmethod
    def build(
        cls,
        path: str | os.PathLike[str],
        images: Any,
        retriever: Any = None,
        *,
        labels: Any = None,
        patients: Any = None,
        columns: Mapping[str, Any] | None = None,
        exclude: Iterable[str] | None = None,
        crop: bool | None = None,
        tile: int | None = None,
        mpp: float | None = None,
        regions: bool = False,
        approximate: bool = False,
        n_jobs: int | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Index images. If the index exists, finish or update it, as :meth:`update` does.

        Parameters
        ----------
        path : str or path-like
            The index. A file that is no index, or an index of another retriever, is an error.
        images, labels, patients, columns, exclude, crop, tile, mpp, regions, approximate, progress
            As for :meth:`update`.
        retriever : str or Pipeline, default=None
            A name for :func:`make_retriever`, or a Pipeline that ends in
            ``HistogramIntersectionNeighbors``. A clone is fitted on a sample of the images. None
            is the retriever of the existing index, or else that of ``make_retriever()``.
        n_jobs : int, default=None
            The number of workers. None takes it from the retriever, which by default uses all.
        """
        from .update import build_index  # A search need not wait for what an update imports.

        check_n_jobs(n_jobs)
        recipe, report = build_index(
            *(Path(path).resolve(), images, retriever),
            labels=labels,
            patients=patients,
            columns=columns,
            exclude=exclude,
            crop=crop,
            tile=tile,
            mpp=mpp,
            regions=regions,
            approximate=approximate,
            n_jobs=n_jobs,
            progress=progress,
        )
        index = cls(path, recipe.trusted)
        index._recipe, index.n_jobs, index.report = recipe, n_jobs or recipe.n_jobs, report
        warn_about(report)
        return index

    @classmethod
    def from_vectors(
        cls,
        path: str | os.PathLike[str],
        vectors: Any,
        images: Any = None,
        *,
        labels: Any = None,
        patients: Any = None,
        metric: str = "cosine",
        approximate: bool = False,
    ) -> Self:
        """Make an index of vectors from elsewhere. Its query is an indexed image or a vector.

        Parameters
        ----------
        path : str or path-like
            The new index.
        vectors : array-like of shape (n, d)
        images : sequence of paths, Frame or Region, default=None
            The image that each vector describes.
        labels, patients : sequence, default=None
            One for each vector.
        metric : {"cosine", "l2", "l1", "intersection", "chi2"}, default="cosine"
        approximate : bool, default=False
            As for :meth:`update`.
        """
        from .update import store_vectors

        store_vectors(
            *(Path(path).resolve(), vectors, images),
            labels=labels,
            patients=patients,
            metric=metric,
            approximate=approximate,
        )
        return cls(path)

    def update(
        self,
        images: Any,
        *,
        labels: Any = None,
        patients: Any = None,
        columns: Mapping[str, Any] | None = None,
        exclude: Iterable[str] | None = None,
        crop: bool | None = None,
        tile: int | None = None,
        mpp: float | None = None,
        regions: bool = False,
        approximate: bool = False,
        progress: Progress | None = None,
    ) -> Report:
        """Add new and changed images, and forget the files that a folder no longer has.

        Work is committed every few seconds. After a stop, the same call carries on. A damaged
        file stops nothing: it is listed in the report, and causes an ``UpdateWarning``.

        Parameters
        ----------
        images : folder, Bunch, or sequence of paths, Frame, Region or arrays
            A path stands for all frames of its file. A Bunch, as ``load_folder`` gives it, brings
            its labels and patients.
        labels : path, DataFrame or sequence, default=None
            For a folder, a label table, which the index remembers; without one, labels come as in
            ``load_folder``. For a sequence, a label for each image; without them, labels stay.
        patients : sequence, default=None
            For a sequence, a patient for each image.
        columns, exclude, crop, tile, mpp : default=None
            For a folder, as in ``load_folder``. None is what that folder was last indexed with.
        regions : bool, default=False
            Also store what is needed to find a box inside whole frames. Once on, it stays on.
        approximate : bool, default=False
            Also keep an approximate index, for millions of items. Once on, it stays on.
        progress : callable, default=None
            Called as ``progress(stage, done, total)``.

        Returns
        -------
        Report
        """
        from .update import update_index

        check_n_jobs(self.n_jobs)
        self.report = update_index(
            *(self.path, self._recipe, images),
            labels=labels,
            patients=patients,
            columns=columns,
            exclude=exclude,
            crop=crop,
            tile=tile,
            mpp=mpp,
            regions=regions,
            approximate=approximate,
            n_jobs=self.n_jobs,
            progress=progress,
        )
        warn_about(self.report)
        return self.report

    def remove(self, images: Any) -> int:
        """Erase images from the index, and return the number of items. Their files stay.

        Parameters
        ----------
        images : folder, or sequence of folders, paths, Frame, Region, Item, Match or arrays
            If one of them is not in the index, that is an error and nothing is removed. A match
            stands for its one item, and a match of another index for its frame.
        """
        from .update import remove_items

        is_many = np.iterable(images) and not isinstance(images, str)
        ids, others = [], []
        with self._view() as view:
            for image in as_list(images) if is_many else [images]:
                if not isinstance(image, Item):
                    others.append(image)
                elif view.rows_of([image]):
                    ids.append(image.id)
                elif image.index != self.path and image.image:
                    others.append(image.image)
                else:
                    raise ValueError(
                        f"The index does not hold item {image.id} of {image.index}. Nothing was "
                        "removed."
                    )
        return remove_items(self.path, others, ids=ids)

    # Searching

    def search(
        self,
        queries: Any,
        k: int = 10,
        *,
        where: Where = None,
        other_patients: bool = False,
        one_per: str | None = None,
        patient: Any = None,
        like: Any = (),
        unlike: Any = (),
        exact: bool = False,
        unit: str | None = None,
    ) -> list[Matches]:
        """Find the most similar images. An indexed query is not its own match, but a copy is.

        A query meets only images of its own unit, unless the retriever has a ``window`` or forces
        one ``intensity``. Whatever a reader of the matches should know, such as how many images
        that left out, is given as a ``SearchWarning``.

        Parameters
        ----------
        queries : sequence of paths, Frame, arrays, Region, Scan, Item or Match
            A ``Region`` needs an index with ``regions``, ``crop`` or ``tile``. A ``Scan`` gives one
            match for each series or volume, and so does a list of items. Items and matches are
            searched by their stored vectors.
        k : int, default=10
            The most matches for a query. Filters apply first.
        where : dict or list of str, default=None
            The value or list of values to keep, for any of :meth:`columns`. Or conditions, such as
            ``["age>=50", "label!=normal"]``.
        other_patients : bool, default=False
            Leave out the query's patient. An unknown patient is an ``UnknownPatientError``.
        one_per : {"series", "patient"}, default=None
            Give only the best match of each.
        patient : str, default=None
            The patient of the queries, where their files do not say.
        like, unlike : sequence of matches or images, default=()
            Examples that steer the search of one query. They are not returned again.
        exact : bool, default=False
            Compare with every item, though the index is approximate or has a shortlist of regions.
        unit : {"hu", "relative"}, default=None
            The unit of the queries. By default their headers or values tell.

        Returns
        -------
        list of Matches
            For each query a list of :class:`Match`, the nearest first.
        """
        options = Options(k, where, other_patients, one_per, patient, exact, unit, self.n_jobs)
        results = search(self._view, queries, like, unlike, options)
        notes = dict.fromkeys(note for matches in results for note in matches.notes)
        for note in list(notes)[:_MOST_WARNINGS]:
            warnings.warn(note, SearchWarning, stacklevel=2)
        return results

    def load(self) -> None:
        """Do now the loading and compiling that the first searches would otherwise wait for."""
        warm_up(self._view, self.n_jobs)

    def __repr__(self) -> str:
        return f"ImageIndex.open({str(self.path)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, list(self._recipe.trusted))
