"""The files of a folder and the tables that serve them, before any image is opened."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

from ..io import PathLike
from ..utils.validation import check_integer, check_number
from ._columns import check_columns
from ._contents import FileContents, Inspector
from ._folder_tables import Tables, read_tables
from ._match import plain_path
from ._walk import walk_folder


@dataclass(frozen=True)
class Listing:
    """What :func:`list_folder` found.

    Attributes
    ----------
    folder : pathlib.Path
        The folder, as an absolute path.
    files : list of pathlib.Path
        Its files in natural order, without those that were excluded.
    unreadable : dict of pathlib.Path to str
        The subfolders that could not be listed and the links that lead nowhere, with the reason.
    tables : list of pathlib.Path
        The tables that were read, and with ``crop`` the masks that they name. The items may
        change when one of these does.
    inspect : callable
        Takes one of ``files`` and gives its :class:`FileContents`. It can be pickled.
    crop : bool
        Whether the items are the tables' boxes and masks.
    """

    folder: Path
    files: list[Path]
    unreadable: dict[Path, str]
    tables: list[Path]
    inspect: Callable[[Path], FileContents]
    crop: bool
    _read: Tables = field(repr=False)


def list_folder(
    folder: PathLike,
    labels: Any = None,
    *,
    columns: Mapping[str, Any] | None = None,
    exclude: str | Iterable[str] = (),
    crop: bool = False,
    tile: int | None = None,
    mpp: float | None = None,
) -> Listing:
    """List a folder and read its tables, which is the first stage of :func:`take_inventory`.

    No image is opened. The parameters are those of :func:`load_folder`.

    Returns
    -------
    Listing

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_medcbir.datasets import list_folder, make_inventory, write_phantoms
    >>> with TemporaryDirectory() as folder:
    ...     paths = write_phantoms(folder, n_patients=2, n_levels=3, n_slices=1)
    ...     listing = list_folder(folder, exclude="neck")
    ...     contents = {path: listing.inspect(path) for path in listing.files}
    >>> len(make_inventory(listing, contents).items)
    4
    """
    _check_cutting(crop, tile, mpp)
    named = check_columns(columns)
    root = Path(os.path.abspath(folder))  # noqa: PTH100
    files, unreadable = walk_folder(folder)
    patterns = [exclude] if isinstance(exclude, str | os.PathLike) else list(exclude or ())
    is_excluded = _excluder(root, patterns)
    kept = [file for file in files if not is_excluded(file)] if patterns else files
    unreadable = {path: reason for path, reason in unreadable.items() if not is_excluded(path)}
    tables = read_tables(root, files, kept, labels, named, boxes=crop)
    if patterns and len(kept) == len(files):
        tables.notes.append(
            f"No file was excluded, as none matches {' or '.join(map(str, patterns))}."
        )
    if crop and not any(one.table.has_regions for one in tables.serving):
        raise ValueError(
            f"Cropping needs a table of boxes or masks, and {root} has none. Name one with "
            "--labels. Its columns are top, left, bottom and right; or x, y, width and height; or "
            "mask. Name other headings with --column, as in --column x=HEADING."
        )
    masks = sorted({mask for one in tables.serving for mask in one.masks.values() if crop})
    inspect = Inspector(root, tile, mpp)
    return Listing(root, kept, unreadable, tables.paths + masks, inspect, crop, tables)


def _check_cutting(crop: bool, tile: int | None, mpp: float | None) -> None:
    if tile is not None:
        check_integer("tile", tile)
    if mpp is not None:
        check_number("mpp", mpp, strict=True)
    if crop and tile is not None:
        raise ValueError("Got both crop and tile. Items are a table's boxes or tiles: choose one.")
    if mpp is not None and tile is None:
        raise ValueError("Got mpp without tile. It is the scale of tiles, so give their size too.")


def _excluder(root: Path, patterns: list[Any]) -> Callable[[Path], bool]:
    """Whether a pattern fits the end of a file's path, or that of a folder above it."""
    globs = [plain_path(pattern).removeprefix(f"{plain_path(root)}/") for pattern in patterns]
    globs += [glob.removeprefix("**/") for glob in globs if glob.startswith("**/")]

    def fits(parts: tuple[str, ...]) -> bool:
        endings = [plain_path("/".join(parts[at:])) for at in range(len(parts))]
        return any(fnmatch(ending, glob) for ending in endings for glob in globs)

    @cache
    def fits_folder(parts: tuple[str, ...]) -> bool:
        return bool(parts) and (fits(parts) or fits_folder(parts[:-1]))

    def is_excluded(path: Path) -> bool:
        parts = path.parts[len(root.parts) :]
        return fits_folder(parts[:-1]) or fits(parts)

    return is_excluded
