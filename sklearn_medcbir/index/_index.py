"""The public face of an index."""

import os
import threading
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from .. import __version__
from ..compose import BatchedTransformer
from ..io import ImageReadError
from ..io._read import as_list, path_of
from ..utils.validation import check_choice, check_integer, check_n_jobs
from ._file import Database, reading, unfinished, writing
from ._info import describe_index
from ._readers import FrameDescriber, Problem
from ._recipe import Recipe
from ._records import Match, Progress, Report, UpdateWarning
from ._remove import remove_images
from ._rounds import Rounds
from ._search import GROUPS, Search, where_clause
from ._update import Update
from ._vectors import Gallery, count_vectors, load_gallery

_QUERIES_PER_VIEW = 256  # An update cannot commit while a search holds its view of the file.


class ImageIndex:
    """A searchable archive of images in one SQLite file.

    Make one with :meth:`build` or :meth:`open`. The object keeps no file open and needs no
    closing. It may be shared between threads, and each search sees the latest update.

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
        self.path = Path(path).resolve()
        self.report: Report | None = None
        self._lock = threading.Lock()
        self._loaded: tuple[str, Any, Gallery] | None = None
        with reading(self.path) as db:
            if not (db.get("finished") or count_vectors(db)):
                raise unfinished(self.path)
            self._recipe = Recipe.read(db, _classes(trusted))
            self._identity = db.get("recipe")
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

    @classmethod
    def build(
        cls,
        path: str | os.PathLike[str],
        images: Any,
        retriever: Any = None,
        *,
        labels: Any = None,
        patients: Any = None,
        n_jobs: int | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Index images. If the index exists, finish or update it, as :meth:`update` does.

        Parameters
        ----------
        path : str or path-like
            The index. A file that is no index, or an index of another retriever, is an error.
        images, labels, patients, progress
            As for :meth:`update`.
        retriever : str or Pipeline, default=None
            A name for :func:`make_retriever`, or a Pipeline that ends in
            ``HistogramIntersectionNeighbors``. A clone is fitted on a sample of the images. None
            is the retriever of the existing index, or else that of ``make_retriever()``.
        n_jobs : int, default=None
            The number of workers. None takes it from the retriever, which by default uses all.
        """
        check_n_jobs(n_jobs)
        path = Path(path).resolve()
        recipe = None if retriever is None else Recipe(retriever)
        is_new, is_empty = not path.exists(), False
        try:
            with writing(path, create=True) as db:
                recipe = _settle_recipe(db, recipe)
                rounds = Rounds(recipe, n_jobs or recipe.n_jobs, progress)
                try:
                    report = Update(db, recipe, rounds).run(images, labels, patients)
                except ValueError:
                    is_empty = not count_vectors(db) and not db.value("SELECT 1 FROM descriptions")
                    raise
        finally:
            if is_new and is_empty:
                path.unlink()
        index = cls(path, recipe.trusted)
        index._recipe, index.n_jobs = recipe, rounds.n_jobs
        index._announce(report)
        return index

    def update(
        self,
        images: Any,
        *,
        labels: Any = None,
        patients: Any = None,
        progress: Progress | None = None,
    ) -> Report:
        """Add new and changed images, and forget the files that a folder no longer has.

        Work is committed every few seconds. After a stop, the same call carries on. A damaged
        file stops nothing: it is listed in the report, and causes an ``UpdateWarning``.

        Parameters
        ----------
        images : folder, Bunch, or sequence of paths, Frame or arrays
            A path stands for all frames of its file. A Bunch, as ``load_folder`` gives it, brings
            its labels and patients.
        labels : path or sequence, default=None
            For a folder, a label table, which the index remembers; without one, labels come as in
            ``load_folder``. For a sequence, a label for each image; without them, labels stay.
        patients : sequence, default=None
            For a sequence, a patient for each image. They override the headers.
        progress : callable, default=None
            Called as ``progress(stage, done, total)``.

        Returns
        -------
        Report
        """
        check_n_jobs(self.n_jobs)
        with writing(self.path) as db:
            self._check_identity(db)
            rounds = Rounds(self._recipe, self.n_jobs, progress)
            report = Update(db, self._recipe, rounds).run(images, labels, patients)
        self._announce(report)
        return report

    def remove(self, images: Any) -> int:
        """Erase images from the index, and return the number of frames. Their files stay.

        Parameters
        ----------
        images : folder, or sequence of folders, paths, Frame, Match or arrays
            If one of them is not in the index, that is an error and nothing is removed.
        """
        with writing(self.path) as db:
            return remove_images(db, images)

    def search(
        self,
        queries: Any,
        k: int = 10,
        *,
        where: Mapping[str, Any] | None = None,
        other_patients: bool = False,
        one_per: str | None = None,
    ) -> list[list[Match]]:
        """Find the most similar images. An indexed query is not its own match, but a copy is.

        A query meets only images of its own unit, unless the retriever has a ``window`` or forces
        one ``intensity``.

        Parameters
        ----------
        queries : sequence of paths, Frame or arrays
        k : int, default=10
            The most matches for a query. Filters apply first.
        where : dict, default=None
            For any of ``label``, ``patient``, ``study``, ``series``, ``instance``, ``modality``,
            ``body_part``, ``unit`` and ``localizer``, the value or list of values to keep.
        other_patients : bool, default=False
            Leave out the query's patient. An unknown patient is an error.
        one_per : {"series", "patient"}, default=None
            Give only the nearest frame of each.

        Returns
        -------
        list of list of Match
            For each query, the nearest first.
        """
        check_integer("k", k)
        check_choice("one_per", one_per, (None, *GROUPS))
        options = k, where_clause(where), other_patients, one_per
        queries, recipe = as_list(queries), self._recipe
        describer = BatchedTransformer(FrameDescriber(recipe.describe), n_jobs=self.n_jobs)
        matches = []
        for start in range(0, len(queries), _QUERIES_PER_VIEW):
            images = queries[start : start + _QUERIES_PER_VIEW]
            described = describer.transform(images)
            for image, result in zip(images, described, strict=True):
                if isinstance(result, Problem):
                    raise ImageReadError(path_of(image) or "an array", result.reason)
            descriptions = np.stack([result.description for result in described])
            with reading(self.path) as db:
                encoder, gallery = self._load(db)
                [vectors] = recipe.vectors(encoder, [descriptions])
                search = Search(
                    db, gallery, recipe.metric, recipe.mixes_units, self.n_jobs, *options
                )
                matches += search.run(images, described, vectors)
        return matches

    def info(self) -> dict[str, Any]:
        """Say what the index holds, in values that JSON can take. ``n_images`` counts frames."""
        return describe_index(self.path)

    @property
    def finished(self) -> bool:
        """False while an update runs, and after one was stopped."""
        with reading(self.path) as db:
            return bool(db.get("finished"))

    def __len__(self) -> int:
        with reading(self.path) as db:
            return count_vectors(db)

    def __repr__(self) -> str:
        return f"ImageIndex.open({str(self.path)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, list(self._recipe.trusted))

    def _load(self, db: Database) -> tuple[Any, Gallery]:
        """The fitted steps and the vectors, read again only after an update."""
        with self._lock:
            if self._loaded is None or self._loaded[0] != db.get("revision"):
                self._check_identity(db)
                if not count_vectors(db):
                    raise ValueError(f"The index {self.path} holds no images. Add some first.")
                self._loaded = None  # The old vectors go before the new ones come.
                self._loaded = db.get("revision"), self._recipe.encoder(db), load_gallery(db)
            return self._loaded[1:]

    def _check_identity(self, db: Database) -> None:
        if db.get("recipe") != self._identity:
            raise ValueError(f"{self.path} now holds another retriever's index. Open it again.")

    def _announce(self, report: Report) -> None:
        self.report = report
        remarks = list(report.notes)
        for what, names in (("failed", report.failed), ("missing", report.missing)):
            if names:
                first = str(next(iter(names)))
                remarks.append(f"report.{what} lists {len(names)} file(s), such as {first!r}.")
        if remarks:
            warnings.warn(" ".join(remarks), UpdateWarning, stacklevel=3)


def _classes(trusted: Iterable[type]) -> list[type]:
    classes = list(trusted) if np.iterable(trusted) and not isinstance(trusted, str) else [trusted]
    if not all(isinstance(cls, type) for cls in classes):
        raise ValueError(f"Got trusted={trusted!r}. Pass a list of classes.")
    return classes  # type: ignore[return-value]


def _settle_recipe(db: Database, recipe: Recipe | None) -> Recipe:
    """The retriever to build with. One that has stored no vector yet may still be replaced."""
    if db.get("recipe") is not None:
        if recipe is None:
            return Recipe.read(db, ())
        if recipe.is_in(db):
            return recipe
        if count_vectors(db):
            raise ValueError(
                f"The index {db.path} was built with another retriever, and two cannot be mixed. "
                f"It has: {db.get('retriever')}. Name none to keep it, or give a new path."
            )
    recipe = recipe or Recipe(None)
    db.execute("DELETE FROM descriptions")
    db.execute("UPDATE files SET mtime_ns = NULL WHERE status = 'failed'")
    db.put_model("model", None)
    db.put_model("recipe", recipe.stored)
    db.put("retriever", str(recipe))
    db.put("library_version", __version__)
    return recipe
