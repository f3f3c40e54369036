"""One build or update, from a list of files to stored vectors. It may be stopped at any point."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from . import _sample
from ._catalog import Catalog
from ._file import FRAME_BITS, Database
from ._readers import Described, FrameDescriber, HeaderReader, Problem
from ._recipe import BLOCK, Recipe
from ._records import Report
from ._roots import Roots
from ._rounds import Rounds
from ._source import Source, read_source
from ._vectors import add_vectors, count_vectors, drop_vectors

# A retriever fitted on less than half a full sample is fitted again once the index has grown so.
_GROWTH = 4
_FRAMES = "FROM frames JOIN files ON files.id = file WHERE status = 'image'"


class Update:
    """The stages of an update. Each finds its work in the file, so any run can carry on."""

    def __init__(self, db: Database, recipe: Recipe, rounds: Rounds) -> None:
        self.db, self.recipe, self.rounds = db, recipe, rounds
        self.catalog = Catalog(Roots(db))
        self.report = Report()
        self.describer = FrameDescriber(recipe.describe)
        self.encoder: Any = None
        self.faulty: set[int] = set()

    def run(self, images: Any, labels: Any, patients: Any) -> Report:
        before = self._kinds()
        source = read_source(self.catalog.roots, images, labels, patients, self.report)
        files, stamp = self._take_stock(source), source.stamp
        del source
        n_kept = count_vectors(self.db)
        if not n_kept:
            forget_model(self.db)
        if self.recipe.learns and self._needs_fit():
            self._fit()
        if self.db.execute("DELETE FROM descriptions").rowcount:  # Of a fit no longer needed.
            self.db.put("has_traces", True)
        if pending := self._pending():
            self.encoder = self.recipe.encoder(self.db)
            self.rounds.run("Indexing", self.describer, pending, self.catalog.image, self._store)
        self.report.added = max(0, count_vectors(self.db) - n_kept)
        self._list_problems(files)
        if not count_vectors(self.db):
            raise self._nothing_found("None of the images could be indexed")
        if n_kept and self.recipe.learns and self.report.n_fitted is None:
            self._note_what_is_unlearnt(self._kinds() - before)
        self.catalog.roots.record()
        faults = self.report.failed or self.report.missing or self.report.notes
        self.db.finish(settled=None if faults else stamp)
        return self.report

    def _take_stock(self, source: Source) -> list[int]:
        """Bring the rows of files and frames up to date, reading only the headers of new files."""
        db, catalog = self.db, self.catalog
        was_finished = bool(db.get("finished"))
        files = catalog.register(source.images, self.report)
        present = [file for file in dict.fromkeys(files) if file]
        new = sorted(set(db.column("SELECT id FROM files WHERE status = 'new'")) & set(present))
        db.save()
        self.rounds.run("Reading headers", HeaderReader(), new, catalog.locate, self._store_headers)
        if source.folder:
            if set(db.column("SELECT id FROM files WHERE status = 'image'")).isdisjoint(present):
                raise self._refuse_folder(source.folder, present, was_finished)
            deleted = list(catalog.deleted_from(source.folder, present, self.report))
            self.report.removed = catalog.delete(deleted)
        catalog.enter_frames(source, files, self.report)
        # Arrays of a stopped update that were not given again are lost.
        waiting = db.column(f"SELECT file {_FRAMES} AND root IS NULL AND chunk IS NULL")
        catalog.delete([file for file in waiting if file not in catalog.arrays])
        db.save()
        return present

    def _refuse_folder(self, folder: Path, files: list[int], was_finished: bool) -> ValueError:
        """Leave the index as it was. A folder that lost every image is likelier a mount point."""
        self._list_problems(files)
        known = self.catalog.roots.files_under(folder)
        was_indexed = any(self.catalog.frames_of([file]) for file in known)
        if not was_indexed:
            self.catalog.delete(files)
            self.catalog.roots.record()
        self.db.finish(complete=was_finished)
        remark = " (is its drive mounted? Nothing was removed)" * was_indexed
        return self._nothing_found(f"Found no readable image in {folder}{remark}")

    def _store_headers(self, files: Sequence[int], headers: list[Any]) -> None:
        for file, header in zip(files, headers, strict=True):
            if isinstance(header, Problem):
                self.catalog.set_problem(file, header)
            else:
                self.catalog.set_header(file, header)
        self.db.save()

    def _pending(self) -> list[int]:
        return self.db.column(f"SELECT frames.id {_FRAMES} AND chunk IS NULL ORDER BY frames.id")

    def _needs_fit(self) -> bool:
        n_fitted, n_frames = self.db.get("n_fitted"), self.db.value(f"SELECT count(*) {_FRAMES}")
        if n_fitted is None:
            return n_frames > 0
        if n_fitted >= _sample.SAMPLE_SIZE / 2 or n_frames < _GROWTH * n_fitted:
            return False
        earlier = self.db.column("SELECT DISTINCT file FROM frames WHERE chunk IS NOT NULL")
        if all(map(self.catalog.is_unchanged, earlier)):
            return True
        self.report.notes.append(
            f"The retriever was fitted on only {n_fitted} of these {n_frames} images, so matches "
            "may be poor. Fitting again needs all the earlier images, and some cannot be read "
            "now. Update with them all, or build a new index."
        )
        return False

    def _fit(self) -> None:
        """Fit on a sample, whose descriptions wait in the file. Searches use the old vectors."""
        db = self.db
        while db.value(f"SELECT 1 {_FRAMES}"):  # Others take the places of frames that fail.
            sample = _sample.choose_sample(db, by_label=self.recipe.supervised)
            wanted = {*sample, *db.column("SELECT id FROM frames WHERE chunk IS NOT NULL")}
            missing = sorted(wanted.difference(db.column("SELECT frame FROM descriptions")))
            if not missing:
                self._replace_model(sample)
                return
            work = self.describer, missing, self.catalog.image, self._stage
            n_ahead = max(0, len(self._pending()) - len(missing))
            self.rounds.run("Describing a sample", *work, n_ahead=n_ahead)

    def _stage(self, ids: Sequence[int], results: list[Any]) -> None:
        is_first = self.db.value("SELECT 1 FROM descriptions") is None
        sound = self._sound(ids, results)
        for frame, result in sound.items():
            npy = io.BytesIO()
            np.save(npy, result.description)
            self.db.execute("INSERT INTO descriptions VALUES (?, ?)", (frame, npy.getbuffer()))
        self.db.put("has_traces", True)
        self.db.save()
        if is_first and sound and self.recipe.stored.foreign:
            # Only a fit shows whether a user's step can be stored. Too few images prove nothing.
            trial = None
            with suppress(ValueError):
                trial = self._fit_on(list(sound))
            if trial:
                self.recipe.store(trial, self._staged(list(sound)))

    def _fit_on(self, ids: list[int]) -> Any:
        query = (
            "SELECT label, coalesce(frames.patient, frames.study, 'file:' || file) "
            "FROM frames WHERE id = ?"
        )
        rows = [self.db.execute(query, (frame,)).fetchone() for frame in ids]
        return self.recipe.fit(self._staged(ids), *map(list, zip(*rows, strict=True)))

    def _replace_model(self, sample: list[int]) -> None:
        """Put in a new model and all its vectors, in one transaction."""
        db = self.db
        self.rounds.progress("Fitting", 0, 1)
        model = self.recipe.store(self._fit_on(sample), self._staged(sample[:8]))
        drop_vectors(db, db.column("SELECT id FROM frames WHERE chunk IS NOT NULL"))
        forget_model(db)
        db.put_model("model", model)
        db.put("n_fitted", len(sample))
        self.encoder = self.recipe.encoder(db)
        staged = db.column("SELECT frame FROM descriptions ORDER BY frame")
        for part in _parts(staged, 8 * BLOCK):
            self._add(part, [self._staged(block) for block in _parts(part, BLOCK)])
        db.execute("DELETE FROM descriptions")
        db.compact()  # Now, while the file is small.
        db.save()
        self.report.n_fitted = len(sample)
        self.rounds.progress("Fitting", 1, 1)

    def _staged(self, ids: Sequence[int]) -> np.ndarray:
        stack = None
        for at, frame in enumerate(ids):
            npy = self.db.value("SELECT npy FROM descriptions WHERE frame = ?", frame)
            description = np.lib.format.read_array(io.BytesIO(npy), allow_pickle=False)
            if stack is None:
                stack = np.empty((len(ids), *description.shape), description.dtype)
            stack[at] = description
        return np.asarray(stack)

    def _store(self, ids: Sequence[int], results: list[Any]) -> None:
        sound = self._sound(ids, results)
        blocks = [
            [sound[frame].description for frame in block if frame in sound]
            for block in _parts(ids, BLOCK)
        ]
        if sound:
            self._add(list(sound), [np.stack(block) for block in blocks if block])
        self.db.save()

    def _add(self, ids: Sequence[int], blocks: list[np.ndarray]) -> None:
        vectors = np.concatenate(self.recipe.vectors(self.encoder, blocks, self.rounds.n_jobs))
        units = [self.db.value("SELECT unit FROM frames WHERE id = ?", frame) for frame in ids]
        add_vectors(self.db, np.array(ids), vectors, np.array(units))

    def _sound(self, ids: Sequence[int], results: list[Any]) -> dict[int, Described]:
        """Record details and failures, and keep the frames of files that have none."""
        pairs = list(zip(ids, results, strict=True))
        for frame, result in pairs:
            if isinstance(result, Problem) and (file := frame >> FRAME_BITS) not in self.faulty:
                if file in self.catalog.arrays:
                    shape = self.catalog.arrays[file].pixels.shape
                    raise ValueError(f"Cannot index the array of shape {shape}: {result.reason}")
                self.faulty.add(file)
                self.catalog.set_problem(file, result)
        sound = {frame: result for frame, result in pairs if frame >> FRAME_BITS not in self.faulty}
        self.catalog.set_details(sound)
        return sound

    def _list_problems(self, files: list[int]) -> None:
        concerned = {*files, *self.faulty}
        query = "SELECT id, status, reason FROM files WHERE status IN ('skipped', 'failed')"
        for file, status, reason in self.db.execute(query):
            if file in concerned and status == "skipped":
                self.report.skipped.append(self.catalog.locate(file))
            elif file in concerned:
                self.report.failed[self.catalog.locate(file)] = reason

    def _nothing_found(self, what: str) -> ValueError:
        failed: dict[Path, str] = self.report.failed
        first = next((f", such as {path}: {reason}" for path, reason in failed.items()), "")
        detail = f"{len(failed)} failed{first}" if failed else "Check the path."
        return ValueError(f"{what}. {detail}")

    def _kinds(self) -> set[str]:
        """The modalities and, if they are learnt from, the labels that the index holds."""
        if not self.recipe.learns:
            return set()
        column = "label" if self.recipe.supervised else "NULL"
        query = f"SELECT DISTINCT modality, {column} FROM frames WHERE chunk IS NOT NULL"
        kinds = set()
        for modality, label in self.db.execute(query):
            kinds.add(f"{modality or 'non-DICOM'} images")
            kinds.update([] if label is None else [f"the label {label!r}"])
        return kinds

    def _note_what_is_unlearnt(self, kinds: set[str]) -> None:
        if self.recipe.supervised and self.report.relabelled:
            kinds = {*kinds, "the changed labels"}
        if kinds:
            self.report.notes.append(
                f"The retriever was fitted without {' and '.join(sorted(kinds))}. "
                "To have it learn from them, build a new index."
            )


def forget_model(db: Database) -> None:
    """Drop what was learnt, once no vector depends on it."""
    db.put_model("model", None)
    db.put("n_fitted", None)
    db.put("n_features", None)


def _parts(ids: Sequence[int], size: int) -> list[Sequence[int]]:
    return [ids[start : start + size] for start in range(0, len(ids), size)]
