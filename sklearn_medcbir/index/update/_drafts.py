"""Descriptions that wait for a model. They are kept in memory, and on disk if they took long."""

import io
import time
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._describe import Described, Describer, Problem, Task
from .._sample import sample_key
from ..store import DRAFTS, ItemRow
from ._work import Entry, Work, details_in

_WORTH_KEEPING_SECONDS = 10.0  # Writing and erasing a sample's descriptions takes about one.
_RUNS = "pixel_hash", "file_digest", "region_summary", "region_map"


class Drafts:
    """What has been described and is not stored yet, so that no item is decoded twice."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.describer = Describer.of(work.recipe, regions=bool(work.db.get("regions")))
        self.results: dict[str, Described | Problem] = {}
        self._on_disk = set(DRAFTS.ids(work.db))
        self._began = time.monotonic()
        self._files_to_digest = {
            id for id, file in work.files.items() if file.root and file.digest is None
        }

    def get(self, row: ItemRow) -> Described | Problem | None:
        key = self._key(row)
        is_on_disk_only = key not in self.results and key in self._on_disk
        if is_on_disk_only and (blob := DRAFTS.get(self.work.db, key)):
            self.results[key] = _unpack(blob, row)
        return self.results.get(key)

    def tasks(self, entries: Iterable[Entry], with_traits: Sequence[bool]) -> list[Task]:
        """A task for each entry. The first of each file also hashes the file."""
        tasks, digested = [], set()
        for (row, image), traits in zip(entries, with_traits, strict=True):
            digest = row.file in self._files_to_digest and row.file not in digested
            digested.add(row.file)
            done = self.get(row) if self.results or self._on_disk else None
            is_enough = isinstance(done, Described) and not (traits and done.traits is None)
            tasks.append(Task(image, traits, digest, done if is_enough else None))  # type: ignore[arg-type]
        return tasks

    def add(self, entries: Iterable[Entry], results: Iterable[Described | Problem]) -> None:
        for (row, _), result in zip(entries, results, strict=True):
            self.results[self._key(row)] = result
        is_slow = time.monotonic() - self._began >= _WORTH_KEEPING_SECONDS
        if is_slow and self.work.is_time_to_commit():
            new = {
                key: _pack(result)
                for key, result in self.results.items()
                if isinstance(result, Described) and key not in self._on_disk
            }
            DRAFTS.put(self.work.db, new)
            self._on_disk.update(new)
            self.work.db.save()

    def _key(self, row: ItemRow) -> str:
        """It names the item, the state of its file, and what is described of it."""
        file = self.work.files[row.file]
        state = row.shrink, file.size, file.mtime_ns, file.ctime_ns, self.describer.regions
        return f"{sample_key(row)} {zlib.crc32(repr(state).encode())}"


def _pack(result: Described) -> bytes:
    parts = {"description": result.description, "unit": result.details.unit}
    runs = (result.pixel_hash, result.file_digest, *(result.regions or (None, None)))
    parts |= {
        key: np.frombuffer(run, np.uint8) for key, run in zip(_RUNS, runs, strict=True) if run
    }
    if result.traits is not None:
        parts["traits"] = result.traits
    buffer = io.BytesIO()
    np.savez(buffer, **parts)
    return buffer.getvalue()


def _unpack(blob: bytes, row: ItemRow) -> Described:
    with np.load(io.BytesIO(blob), allow_pickle=False) as parts:
        runs: list[Any] = [parts[key].tobytes() if key in parts else None for key in _RUNS]
        hashed, digest, summary, whole = runs
        details = replace(details_in(row), unit=str(parts["unit"]))
        maps = (summary, whole) if summary else None
        return Described(
            parts["description"][()], details, hashed, parts.get("traits"), maps, digest
        )
