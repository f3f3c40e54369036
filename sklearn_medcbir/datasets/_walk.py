"""Listing the files of a folder without opening them."""

import os
from collections import deque
from pathlib import Path

from ..io import PathLike
from ..utils.natural import natural_key


def walk_folder(folder: PathLike) -> tuple[list[Path], dict[Path, str]]:
    """List all files under a folder, without opening any.

    Links are followed, and each subfolder is visited once. Subfolders whose names begin with a
    dot hold other programs' copies and thumbnails, and are left out.

    Parameters
    ----------
    folder : str or path-like
        The folder.

    Returns
    -------
    files : list of pathlib.Path
        Absolute paths in natural order, so that ``2.png`` comes before ``10.png``.
    unreadable : dict of pathlib.Path to str
        The subfolders that could not be listed and the links that lead nowhere, with the reason.
    """
    root = Path(os.path.abspath(folder))  # noqa: PTH100
    files: list[Path] = []
    unreadable: dict[Path, str] = {}
    seen = set(root.resolve().parents)  # A link to one of these would bring in its neighbours.
    pending = deque([root])
    while pending:
        current = pending.popleft()
        try:
            if (real := current.resolve()) in seen:
                continue
            seen.add(real)
            with os.scandir(current) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if current is root:
                raise ValueError(
                    f"Cannot list {folder}: {error.strerror}. Pass a folder of images."
                ) from error
            unreadable[current] = f"{error.strerror}."
            continue
        for entry in entries:
            path = current / entry.name
            try:
                if entry.is_symlink():
                    entry.stat()
                if entry.is_file():
                    files.append(path)
                elif entry.is_dir() and not entry.name.startswith("."):
                    # Links wait, so that a folder is known by its own name if it has one here.
                    (pending.append if entry.is_symlink() else pending.appendleft)(path)
            except OSError as error:
                unreadable[path] = f"{error.strerror}."
    return sorted(files, key=lambda path: natural_key(str(path))), unreadable
