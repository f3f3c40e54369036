"""Reading a folder's headers on a second core, while the first imports scikit-learn."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..datasets import FileContents, Inspector, walk_folder
from ..utils.parallel import count_threads
from ..utils.processes import can_fork, gathered_in_background
from ._stamps import Stamp, stamp_of

Found = tuple[str, Stamp, FileContents]


class StartedFolder(os.PathLike[str]):
    """The path of a folder, with what has been read of its files so far."""

    def __init__(self, folder: Path, inspector: Inspector, stop: Callable[[], list[Found]]) -> None:
        self._folder, self._inspector, self._stop = folder, inspector, stop

    def __fspath__(self) -> str:
        return str(self._folder)

    __str__ = __fspath__

    def take(self, inspector: object, stamps: Mapping[Path, Stamp]) -> dict[Path, FileContents]:
        """Stop reading. Give what ``inspector`` would find in the files that have not changed."""
        try:
            found = {(name, stamp): contents for name, stamp, contents in self._stop()}
        except (OSError, ValueError):  # The update meets the same fault, and reports it.
            return {}
        if inspector != self._inspector:
            return {}
        pairs = ((path, found.get((str(path), stamp))) for path, stamp in stamps.items())
        return {path: held for path, held in pairs if held}


@contextmanager
def head_start(folder: Path, n_jobs: int | None = -1) -> Iterator[os.PathLike[str]]:
    """Begin to read the headers of all files in a folder, for a build that follows in the block.

    Pass the path that this gives to :meth:`ImageIndex.build`, in place of the folder. The index is
    the same, but a program that imports ``ImageIndex`` only inside the block saves about a second.
    Where there is no second core, or the program cannot fork, nothing is read ahead.
    """
    if count_threads(n_jobs) == 1 or not can_fork() or not folder.is_dir():
        yield folder
        return
    top = folder.resolve()
    inspector = Inspector(top)

    def read() -> Iterator[Found]:
        for path in walk_folder(top)[0]:
            yield str(path), stamp_of(path), inspector(path)

    with gathered_in_background(read()) as stop:
        yield StartedFolder(folder, inspector, stop)
