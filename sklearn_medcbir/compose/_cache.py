"""One file for each image's result, found by the image's content."""

import atexit
import hashlib
import os
import pickle
import shutil
import stat
import tempfile
import time
import uuid
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ..io import Frame, Region, companions, path_of
from ._batches import Batch
from ._fingerprint import fingerprint

# File times are this coarse at worst. A younger file may change again under the same times.
_CLOCK_TICK_NS = 2 * 10**9

# The run of each state of the user's code that this process has seen before or after a call.
_runs: dict[str, str] = {}


def cache_folder(memory: Any) -> Path | None:
    """The folder that ``memory=`` names."""
    location = getattr(memory, "location", memory)
    if location is None:
        return None
    if not isinstance(location, str | os.PathLike):
        raise ValueError(f"Got memory={memory!r}. Set memory to a folder, a joblib.Memory or None.")
    # Inside joblib's own folder, Memory.clear() reaches the entries.
    inner = getattr(getattr(memory, "store_backend", None), "location", None)
    return Path(inner or Path(location).expanduser() / "joblib").absolute() / "sklearn_medcbir"


def _state(path: str) -> tuple[int, ...]:
    """What changes when a file is written. Unlike mtime, ctime cannot be set back."""
    status = os.stat(path)  # noqa: PTH116
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path} is no file.")
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=2**17)
def _file_digest(path: str, *valid_while: object) -> str:
    """The hash of a file, remembered for as long as the other arguments stay the same."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _delete_at_exit(folder: Path) -> None:
    atexit.register(shutil.rmtree, folder, ignore_errors=True)


class ImageCache:
    """A transformer's entries, for one call. Workers may write one twice, but never half of one.

    Entries that come from a user's own code serve for one run. A run ends with the process, or
    when the code or a value that it names changes between two calls.
    """

    def __init__(self, folder: Path, transformer: Any) -> None:
        settings, own_code = fingerprint(transformer)
        self._run = own_code and _runs.setdefault(own_code, f"run-{uuid.uuid4().hex}")
        if self._run:
            folder /= self._run
            _delete_at_exit(folder)
        self.folder = folder / settings[:32]
        self._call = uuid.uuid4().int

    def continue_run(self, transformer: Any) -> None:
        """After a call, keep the run going. What the code itself changed is a log or a counter."""
        if self._run and (own_code := fingerprint(transformer).own_code):
            _runs.setdefault(own_code, self._run)

    def through(self, describe: Callable[[Batch], Iterator[Batch]], X: Batch) -> Iterator[Batch]:
        """The batches that ``describe(X)`` gives, computed only where there is no sound entry."""
        names = [*map(self._name, X)]
        start = 0
        for at, name in enumerate(names):
            entry = self._read(name)
            if entry is not None:
                if start < at:
                    yield from self._compute(describe, X[start:at], names[start:at])
                yield entry
                start = at + 1
        if start < len(X):
            yield from self._compute(describe, X[start:], names[start:])

    def _compute(
        self, describe: Callable[[Batch], Iterator[Batch]], X: Batch, names: list[str | None]
    ) -> Iterator[Batch]:
        start = 0
        for batch in describe(X):
            for at, name in enumerate(names[start : start + len(batch)]):
                image = X[start + at]
                # A file that changed as it was read must leave no entry for its old content.
                if name is not None and (path_of(image) is None or name == self._name(image)):
                    self._write(name, batch[at : at + 1])
            start += len(batch)
            yield batch

    def _name(self, image: Any) -> str | None:
        """The name of an image's entry, or None if its file cannot be read."""
        path = path_of(image)
        if path is None:
            return fingerprint(image).settings
        try:
            contents = [self._content(str(file)) for file in (path, *companions(path))]
        except (OSError, ValueError):
            return None
        whole = image.image if isinstance(image, Region) else image
        frame = whole.frame if isinstance(whole, Frame) else None
        part = (image.box, image.shrink) if isinstance(image, Region) else None
        return fingerprint([contents, frame, part]).settings

    def _content(self, path: str) -> str:
        now, state = time.time_ns(), _state(path)
        settled = now - state[-1] > _CLOCK_TICK_NS
        return _file_digest(path, state, None if settled else self._call)

    def _checksum(self, name: str, data: bytes | memoryview) -> bytes:
        return zlib.crc32(data, zlib.crc32(f"{self.folder.name}{name}".encode())).to_bytes(4)

    def _read(self, name: str | None) -> Batch | None:
        if name is None:
            return None
        try:
            entry = memoryview((self.folder / name[:2] / name).read_bytes())
            return pickle.loads(entry[4:]) if entry[:4] == self._checksum(name, entry[4:]) else None
        except (OSError, ImportError, AttributeError):  # The last two: a record's class is gone.
            return None

    def _write(self, name: str, entry: Batch) -> None:
        data = pickle.dumps(entry, protocol=5)
        shard = self.folder / name[:2]
        try:
            shard.mkdir(parents=True, exist_ok=True)
            handle, draft = tempfile.mkstemp(dir=shard, suffix=".part")
            try:
                with os.fdopen(handle, "wb") as file:
                    file.write(self._checksum(name, data) + data)
                Path(draft).replace(shard / name)
            finally:
                Path(draft).unlink(missing_ok=True)
        except OSError as error:
            warnings.warn(
                f"Results are not being cached in {self.folder}: {error.strerror}.",
                stacklevel=1,
            )
