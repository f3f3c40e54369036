"""One file for each image's result, found by the image's content."""

import hashlib
import os
import pickle
import tempfile
import time
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from ..io import Frame
from ._batches import Batch, file_of
from ._fingerprint import fingerprint

# File times are this coarse at worst. A younger file may change again under the same times.
_CLOCK_TICK_NS = 2 * 10**9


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
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=2**17)
def _file_digest(path: str, state: tuple[int, ...]) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _content(path: str) -> str | None:
    """The hash of a file, which is read only if it may have changed; None if it cannot be read."""
    try:
        now, state = time.time_ns(), _state(path)
        settled = now - state[-1] > _CLOCK_TICK_NS
        return (_file_digest if settled else _file_digest.__wrapped__)(path, state)
    except (OSError, ValueError):
        return None


def _names(X: Batch) -> Iterator[str | None]:
    """The name of each image's entry. A file is looked at once for a run of its frames."""
    for path, images in groupby(X, file_of):
        content = None if path is None else _content(path)
        for image in images:
            if path is None:
                yield fingerprint(image)
            else:
                frame = f"-{image.frame}" if isinstance(image, Frame) else ""
                yield content and content + frame


class ImageCache:
    """The entries of one transformer. Workers may write one twice, but never a half."""

    def __init__(self, folder: Path, transformer: Any) -> None:
        self.folder = folder / fingerprint(transformer)[:32]

    def through(self, describe: Callable[[Batch], Iterator[Batch]], X: Batch) -> Iterator[Batch]:
        """The batches that ``describe(X)`` gives, computed only where there is no sound entry."""
        names = list(_names(X))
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
            stop = start + len(batch)
            # A file that changed while it was read must not leave an entry for its old content.
            now = _names(X[start:stop])
            for at, (name, same) in enumerate(zip(names[start:stop], now, strict=True)):
                if name is not None and name == same:
                    self._write(name, batch[at : at + 1])
            start = stop
            yield batch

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
                f"Results are not being cached in {self.folder.parent}: {error.strerror}.",
                stacklevel=1,
            )
