"""Finding the files that the rows of a table mean."""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..io import FrameDetails
from ._layout import suggests_mask
from ._table import Row, Table

_EXTENSION = re.compile(r"\.[a-z][a-z\d]{1,4}(\.gz)?$")
# Files that lie beside an image under its name.
_SIDECARS = (".json", ".xml", ".txt", ".csv", ".tsv", ".bval", ".bvec", ".raw", ".zraw", ".img")


@dataclass(frozen=True)
class Matched:
    """The rows of one table for each file, and the rows that name no file."""

    rows: dict[Path, list[Row]]
    missing: list[Row]


def plain_path(path: object) -> str:
    """A path as every system would spell it. macOS stores accents apart from their letters."""
    return posixpath.normpath(unicodedata.normalize("NFC", str(path)).replace("\\", "/"))


def _endings(path: str) -> Iterator[str]:
    """``a/b/c``, ``b/c`` and ``c``."""
    while path:
        yield path
        path = path.partition("/")[2]


def _as_number(name: str) -> str:
    """One key for ``00123`` and for the ``123`` that a spreadsheet or pandas makes of it."""
    return "\0" + name.lstrip("0") if name.isdigit() else name


class _Finder:
    """Finds files by a path from one of ``bases``, or by the end of their path under ``root``."""

    def __init__(self, root: Path, files: Sequence[Path], bases: Sequence[Path]) -> None:
        self.root, self.bases = root, list(dict.fromkeys(plain_path(base) for base in bases))
        self.exact = {plain_path(file): file for file in files}
        self._start = len(plain_path(root).rstrip("/")) + 1

    def places(self, name: str) -> list[str]:
        return [posixpath.normpath(posixpath.join(base, name)) for base in self.bases]

    @cached_property
    def _loose(self) -> dict[str, list[Path]]:
        # Windows ignores letter case, and people leave out the subfolder or the extension.
        loose = defaultdict(list)
        for path, file in self.exact.items():
            whole, end = path.casefold(), path[self._start :].casefold()
            for key in {whole, *_endings(end)}:
                stem = _EXTENSION.sub("", key)
                for spelling in {key, stem, _as_number(stem)}:
                    loose[spelling].append(file)
        return loose

    @cached_property
    def _folders(self) -> dict[str, dict[str, list[Path]]]:
        """For each spelling of a folder, the folders that it may mean, with all their files."""
        files = defaultdict(list)
        for path, file in self.exact.items():
            while len(path := posixpath.dirname(path)) > self._start:
                files[path].append(file)
        folders: dict[str, dict[str, list[Path]]] = defaultdict(dict)
        for path, inside in files.items():
            number = _as_number(posixpath.basename(path))
            for key in (path, number, *_endings(path[self._start :])):
                folders[key.casefold()][path] = inside
        return folders

    def files(self, name: str, *, anywhere: bool = True) -> list[Path]:
        places = self.places(name)
        if exact := [self.exact[place] for place in places if place in self.exact]:
            return exact[:1]
        keys = map(str.casefold, [*places, name, _as_number(name)] if anywhere else places)
        found = next((self._loose[key] for key in keys if key in self._loose), [])
        if len(found) > 1:
            least = min(map(self._unlikeliness, found))
            found = [file for file in found if self._unlikeliness(file) == least]
        return found

    def folders(self, name: str) -> dict[str, list[Path]]:
        keys = map(str.casefold, [*self.places(name), name, _as_number(name)])
        return next((self._folders[key] for key in keys if key in self._folders), {})

    def _unlikeliness(self, file: Path) -> tuple[bool, bool]:
        return file.suffix.lower() in _SIDECARS, suggests_mask(file.parts[len(self.root.parts) :])


def match_paths(table: Table, root: Path, files: Sequence[Path], bases: Sequence[Path]) -> Matched:
    """Match a table whose rows name files, or folders such as that of a DICOM series."""
    finder = _Finder(root, files, bases)
    names = {row.key: plain_path(row.key) for row in table.rows}
    found = {key: finder.files(name) for key, name in names.items()}
    if not any(found.values()):
        found = _without_prefix(finder, names, table)
    named = {file for options in found.values() for file in options}
    rows, missing = defaultdict(list), []
    for row in table.rows:
        options: dict[object, list[Path]] = {file: [file] for file in found[row.key]}
        if not options:
            # A row "1" for a file that is gone does not mean the folder of class 1.
            folders = finder.folders(names[row.key]).items()
            options = {path: inside for path, inside in folders if named.isdisjoint(inside)}
        if len(options) > 1:
            first, second, *_ = options
            raise ValueError(
                f"{row.place} names {row.key!r}, which could be {first} or {second}. "
                f"Give the path from {root}, or leave one out with --exclude."
            )
        if not options:
            missing.append(row)
        for inside in options.values():
            for file in inside:
                rows[file].append(row)
    return Matched(rows, missing)


def _without_prefix(finder: _Finder, names: dict[str, str], table: Table) -> dict[str, list[Path]]:
    """Match paths that begin above the folder, as those of another computer or of CheXpert do."""
    found: dict[str, dict[str, list[Path]]] = defaultdict(dict)
    for key, name in names.items():
        for end in list(_endings(name))[1:]:
            if files := finder.files(end, anywhere=False):
                found[name.removesuffix(end)][key] = files
                break
    own = {posixpath.basename(base) for base in finder.bases}
    prefixes = [prefix for prefix in found if posixpath.basename(prefix[:-1]) in own] or [*found]
    claims = Counter(file for p in prefixes for files in found[p].values() for file in files)
    if len(prefixes) > 1 and max(claims.values()) > 1:
        raise ValueError(
            f"{table.name} has paths that begin with {prefixes[0]!r} and with {prefixes[1]!r}, "
            f"and either could be {finder.root}. Give the paths from that folder."
        )
    matches = {key: files for prefix in prefixes for key, files in found[prefix].items()}
    return {key: matches.get(key, []) for key in names}


def match_ids(
    table: Table, root: Path, files: Sequence[Path], details: Mapping[Path, FrameDetails]
) -> Matched:
    """Match a table whose rows name patients, studies or series.

    The ids are looked for in the DICOM headers, the folders and the starts of the files' names.
    The place in which they fit the most images serves for the whole table.
    """
    by_key = defaultdict(list)
    for row in table.rows:
        by_key[row.key].append(row)
    numbers = {_as_number(key): key for key in by_key}

    def in_header(file: Path) -> list[str | None]:
        if (frame := details.get(file)) is None:
            return []
        bare = (frame.patient or "").rpartition("@")[0]
        return [frame.instance, frame.series, frame.study, frame.patient, bare]

    def in_folders(file: Path) -> list[str]:
        return [plain_path(name) for name in file.parts[len(root.parts) : -1]]

    def in_name(file: Path) -> list[str]:
        name = plain_path(file.name)
        return [name[: end.start()] for end in re.finditer(r"[ ._-]|$", name)][::-1]

    def key_of(name: str | None) -> str | None:
        return name if name is None or name in by_key else numbers.get(_as_number(name))

    def keys(ids_of: Callable[[Path], Sequence[str | None]]) -> dict[Path, str]:
        found = ((file, next(filter(None, map(key_of, ids_of(file))), None)) for file in files)
        return {file: key for file, key in found if key}

    def n_images(found: dict[Path, str]) -> int:
        return len(found.keys() & details.keys()) if details else len(found)

    best = max(keys(in_header), keys(in_folders), keys(in_name), key=n_images)
    used = set(best.values())
    missing = [row for row in table.rows if row.key not in used]
    return Matched({file: by_key[key] for file, key in best.items()}, missing)


def find_masks(
    table: Table, root: Path, files: Sequence[Path], bases: Sequence[Path]
) -> dict[str, Path]:
    """The file of each mask that a table names and that exists. It may lie outside the folder."""
    names = {row.mask for row in table.rows if row.mask}
    if not names:
        return {}
    finder, masks = _Finder(root, files, bases), {}
    like_masks = [file for file in files if suggests_mask(file.parts[len(root.parts) :])]
    loose = _Finder(root, like_masks, bases)
    for name in names:
        places = [finder.exact.get(place, Path(place)) for place in finder.places(plain_path(name))]
        # Unlike Path.is_file, this takes a cell that is too long to be a path, such as a polygon.
        there = list(filter(os.path.isfile, places))
        found = there[:1] or loose.files(plain_path(name))
        if len(found) == 1:
            masks[name] = found[0]
    return masks
