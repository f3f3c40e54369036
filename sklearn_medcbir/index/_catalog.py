"""The rows for files and frames: what is new, what has changed and what has gone."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..io import Frame, read_pictures
from ..io._read import path_of
from ._file import FRAME_BITS, storable
from ._readers import Described, Header, Problem, pixel_hash
from ._records import Report
from ._roots import Roots, normal
from ._source import Source
from ._vectors import drop_vectors

_ROWS_PER_COMMIT = 4096
_SET_DETAILS = """
UPDATE frames SET (
    header_patient, study, series, instance, modality, body_part, position,
    row_spacing, column_spacing, n_rows, n_columns, unit, localizer, pixel_hash
) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
"""


class Catalog:
    """A writer's view of the files in an index."""

    def __init__(self, roots: Roots) -> None:
        self.db, self.roots = roots.db, roots
        self.arrays: dict[int, Any] = {}  # Those of this update, by their id among the files.
        self._mount_depth = cache(_mount_depth)

    def locate(self, file: int) -> Any:
        """A file's path; or for an array, the array if this update has it and else None."""
        root, stored = self.db.execute(
            "SELECT root, path FROM files WHERE id = ?", (file,)
        ).fetchone()
        return self.arrays.get(file) if root is None else self.roots.path(root, stored)

    def image(self, frame_id: int) -> Any:
        file, frame = divmod(frame_id, 2**FRAME_BITS)
        found = self.locate(file)
        return Frame(found, frame) if isinstance(found, Path) else found

    def register(self, images: list[Any], report: Report) -> list[int | None]:
        """The id of each image's file, with new and changed files marked as "new"."""
        files: list[int | None] = []
        copies: Counter[bytes] = Counter()
        previous = None
        for at, image in enumerate(images, 1):
            path = path_of(image)
            if path is None:
                files.append(self._register_array(image, copies))
            elif path == previous:
                files.append(files[-1])
            else:
                try:
                    files.append(self._register_file(os.path.abspath(path)))  # noqa: PTH100
                except OSError as error:
                    files.append(None)
                    report.failed[normal(path)] = f"{error.strerror}."
            previous = path
            if at % _ROWS_PER_COMMIT == 0:
                self.db.save()
        return files

    def _register_file(self, path: str) -> int:
        now = os.stat(path)  # noqa: PTH116
        state = now.st_size, now.st_mtime_ns
        depth = self._mount_depth(os.path.dirname(path))  # noqa: PTH120
        file = self.roots.find(path)
        if file is None:
            return self.db.execute(
                "INSERT INTO files (root, path, size, mtime_ns, mount_depth, status) "
                "VALUES (?, ?, ?, ?, ?, 'new')",
                (*self.roots.keys(path)[0], *state, depth),
            ).lastrowid  # type: ignore[return-value]
        query = "SELECT size, mtime_ns, mount_depth FROM files WHERE id = ?"
        before = self.db.execute(query, (file,)).fetchone()
        if before[:2] != state:
            self._reset(file, "new")
        if before != (*state, depth):
            self.db.execute(
                "UPDATE files SET size = ?, mtime_ns = ?, mount_depth = ? WHERE id = ?",
                (*state, depth, file),
            )
        return file

    def _register_array(self, image: Any, copies: Counter[bytes]) -> int:
        [picture] = read_pictures([image])
        digest = pixel_hash(picture.pixels)
        key = digest + copies[digest].to_bytes(4)
        copies[digest] += 1
        file = self.db.value("SELECT id FROM files WHERE root IS NULL AND path = ?", key)
        if file is None:
            insert = "INSERT INTO files (path, status, n_frames) VALUES (?, 'image', 1)"
            file = self.db.execute(insert, (key,)).lastrowid
        self.arrays[file] = picture
        return file

    def set_header(self, file: int, header: Header) -> None:
        self.db.execute(
            "UPDATE files SET status = 'image', n_frames = ?, modality = ?, patient = ?, study = ? "
            "WHERE id = ?",
            (*map(storable, header), file),
        )
        self.db.execute("DELETE FROM frames WHERE file = ? AND frame >= ?", (file, header.n_frames))

    def set_problem(self, file: int, problem: Problem) -> None:
        self._reset(file, problem.status, problem.reason)
        if problem.passing:  # With no time stamp, the file counts as changed at the next update.
            self.db.execute("UPDATE files SET mtime_ns = NULL WHERE id = ?", (file,))

    def set_details(self, frames: dict[int, Described]) -> None:
        rows = (
            (
                *map(storable, (d.patient, d.study, d.series, d.instance, d.modality, d.body_part)),
                *(d.position, *(d.spacing or (None, None)), *map(int, d.shape)),
                *(d.unit, bool(d.localizer), digest, frame_id),
            )
            for frame_id, (_, d, digest) in frames.items()
        )
        self.db.executemany(f"{_SET_DETAILS} WHERE id = ?", rows)

    def _reset(self, file: int, status: str, reason: str | None = None) -> None:
        """Forget what was read from a file. What the user said about its frames stays."""
        frames = self.frames_of([file])
        drop_vectors(self.db, frames)
        self.db.executemany("DELETE FROM descriptions WHERE frame = ?", zip(frames))
        self.db.execute(f"{_SET_DETAILS} WHERE file = ?", (*[None] * 14, file))
        self.db.execute(
            "UPDATE files SET status = ?, reason = ?, n_frames = NULL, modality = NULL, "
            "patient = NULL, study = NULL WHERE id = ?",
            (status, storable(reason), file),
        )

    def enter_frames(self, source: Source, files: list[int | None], report: Report) -> None:
        """Give each wanted frame a row, with its label and patient. It then awaits its vector."""
        for at, (image, file) in enumerate(zip(source.images, files, strict=True)):
            n_frames = self.db.value("SELECT n_frames FROM files WHERE id = ?", file)
            if file is None or n_frames is None:
                continue
            if isinstance(image, Frame) and image.frame >= n_frames:
                report.failed[image.path] = f"it has no frame {image.frame}, of {n_frames} frames."
                continue
            for frame in [image.frame] if isinstance(image, Frame) else range(n_frames):
                frame_id = (file << FRAME_BITS) + frame
                query = "SELECT label, given_patient FROM frames WHERE id = ?"
                before = self.db.execute(query, (frame_id,)).fetchone()
                label, patient = before or (None, None)
                now = (
                    label if source.labels is None else storable(source.labels[at]),
                    patient if source.patients is None else storable(source.patients[at]),
                )
                if now != before:
                    self.db.execute(
                        "INSERT INTO frames (label, given_patient, id, file, frame) "
                        "VALUES (?, ?, ?, ?, ?) "
                        "ON CONFLICT DO UPDATE SET label = ?1, given_patient = ?2",
                        (*now, frame_id, file, frame),
                    )
                    report.relabelled += before is not None
        if report.relabelled:
            self.db.put("has_traces", True)

    def frames_of(self, files: Iterable[int]) -> list[int]:
        query = "SELECT id FROM frames WHERE file = ?"
        return [frame for file in files for frame in self.db.column(query, file)]

    def delete(self, files: list[int], frames: Iterable[int] = ()) -> int:
        """Delete files and single frames. Return how many frames were searchable."""
        frames = [*frames, *self.frames_of(files)]
        count = drop_vectors(self.db, frames)
        self.db.executemany("DELETE FROM frames WHERE id = ?", zip(frames))
        self.db.executemany(
            "DELETE FROM files WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM frames WHERE file = ?1)",
            zip({*files, *(frame >> FRAME_BITS for frame in frames)}),
        )
        if files or frames:
            self.db.put("has_traces", True)
        return count

    def deleted_from(self, folder: Path, seen: Iterable[Any], report: Report) -> Iterator[int]:
        """The files under a folder that are surely gone, and not just out of reach."""
        for file in sorted(set(self.roots.files_under(folder)).difference(seen)):
            path = self.locate(file)
            if not report.failed.keys().isdisjoint([path, *path.parents]) or not _is_absent(path):
                continue
            depth = self.db.value("SELECT mount_depth FROM files WHERE id = ?", file)
            drive = path.parents[min(depth, len(path.parents) - 1)]
            if folder in drive.parents and _is_unmounted(drive):
                report.failed[drive] = "its drive is not mounted. Its images stay in the index."
            else:
                yield file

    def is_unchanged(self, file: int) -> bool:
        """Whether a file can be read again as it was indexed."""
        found = self.locate(file)
        if not isinstance(found, Path):
            return found is not None
        with suppress(OSError):
            now = found.stat()
            query = "SELECT (size, mtime_ns) = (?, ?) FROM files WHERE id = ?"
            return bool(self.db.value(query, now.st_size, now.st_mtime_ns, file))
        return False


def _mount_depth(folder: str) -> int:
    """How many folders lie between this one and the top of its drive."""
    chain = [Path(folder), *Path(folder).parents]
    return next((at for at, up in enumerate(chain) if os.path.ismount(up.resolve())), len(chain))


def _is_absent(path: Path) -> bool:
    try:
        return path.lstat() is None
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)


def _is_unmounted(drive: Path) -> bool:
    """Whether what was the top of a drive is now an empty folder, or gone."""
    if _is_absent(drive):
        return True
    return not os.path.ismount(drive.resolve()) and drive.is_dir() and not any(drive.iterdir())
