"""The label tables that serve a folder: finding them, and the files that each names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..io import FrameDetails
from ._columns import Named, names_labels, simplify
from ._combine import combine
from ._match import Matched, find_masks, match_ids, match_paths
from ._sheets import Sheet
from ._table import Row, Table, parse_table, read_cells

_ENDING = r"\.(csv|tsv|xlsx)"
_OWN_TABLE = re.compile(rf"labels{_ENDING}", re.IGNORECASE)
# The names under which public data sets ship their tables.
_SHIPPED_TABLE = re.compile(
    r"((?![.~]).*(labels|metadata|ground_?truth).*|data_entry.*|participants|train|val|valid"
    rf"|validation|test){_ENDING}|HAM10000_metadata(\.tab)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Serving:
    """A table, with the files that it may name."""

    table: Table
    folder: Path
    files: Sequence[Path]
    # Whether only its name suggested it. Such a table is passed over if it proves to be no use.
    is_guess: bool
    matched: Matched | None = None
    masks: dict[str, Path] = field(default_factory=dict)


@dataclass
class Tables:
    """The tables in use, the nearest to their files first."""

    root: Path
    serving: list[Serving] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def with_ids_matched(self, details: Mapping[Path, FrameDetails]) -> "Tables":
        """These tables, with those matched too whose rows name what a header may hold."""
        done = Tables(self.root, [], self.paths, list(self.notes))
        for one in self.serving:
            done.add(one, one.matched or match_ids(one.table, self.root, one.files, details))
        return done

    def add(self, one: Serving, matched: Matched) -> None:
        if matched.rows:
            self.serving.append(replace(one, matched=matched))
            return
        problem = (
            f"None of the files in {one.table.name} is in {one.folder}; the first is "
            f"{one.table.rows[0].key!r}. Give their paths from that folder, or name their column "
            "with --column file=HEADING."
        )
        if not one.is_guess and one.folder == self.root:
            raise ValueError(problem)
        self.notes.append(f"A table was not used. {problem}")

    def rows(self) -> dict[Path, list[Row]]:
        """The rows of each file. Where tables in two folders name it, the nearer has its way."""
        rows: dict[Path, list[Row]] = defaultdict(list)
        for one in self.serving:
            for file, found in one.matched.rows.items() if one.matched else ():
                rows[file] += found
        return dict(rows)

    def labelled_files(self) -> set[Path]:
        """The files that a table with labels serves, whether or not it has a row for them."""
        return {file for one in self.serving if one.table.has_labels for file in one.files}

    def missing(self) -> list[str]:
        """What the tables name and the folder lacks. A mere table of metadata has no say."""
        tables = [one for one in self.serving if one.table.has_labels or not one.is_guess]
        rows = (row for one in tables if one.matched for row in one.matched.missing)
        return list(dict.fromkeys(row.key for row in rows))

    def source(self, folders_too: bool) -> str:
        """Where the labels come from and which column took which role, in words."""
        tables = [one.table for one in self.serving]
        labels = _in_words([table for table in tables if table.has_labels])
        sources = [labels] if labels else []
        sources += ["the names of the parent folders"] * (folders_too or not labels)
        others = _in_words([table for table in tables if not table.has_labels])
        return " and ".join(sources) + (f", and other details from {others}" if others else "")


def _in_words(tables: list[Table]) -> str:
    by_roles = defaultdict(list)
    for table in tables:
        by_roles[table.roles_in_words].append(table)
    phrases = []
    for roles, (first, *rest) in by_roles.items():
        more = f" and {rest[0].name if len(rest) == 1 else f'{len(rest)} more'}" if rest else ""
        name = f"the table{'s' * bool(rest)} {first.name}{more}" if first.path else first.name
        phrases.append(f"{name} ({roles})")
    return " and ".join(phrases)


def read_tables(
    root: Path, files: Sequence[Path], kept: Sequence[Path], labels: Any, named: Named, boxes: bool
) -> Tables:
    """Read the table given, or else those among the ``kept`` files, and match them to ``files``."""
    tables = Tables(root)
    if labels is None:
        sources = _find_tables(kept)
    elif isinstance(labels, str | os.PathLike):
        sources = [_Source(Path(labels), root, is_guess=False)]
    elif hasattr(labels, "itertuples"):
        sources = [_Source(labels, root, is_guess=False)]
    else:
        raise ValueError(f"Got labels={labels!r:.80}. Pass a table's path, or a pandas DataFrame.")
    tables.paths = [source.table for source in sources if isinstance(source.table, Path)]
    sheets = []
    for source in sources:
        with _passed_over(tables, source.is_guess):
            sheets.append((source, read_cells(source.table, named)))
    _check_named(root, [sheet for _, sheet in sheets], named)
    under = _files_under({source.folder for source in sources}, root, files)
    for source, sheet in sheets:
        own = named if len(sheets) == 1 else _named_in(sheet, named)
        with _passed_over(tables, source.is_guess and not names_labels(sheet.headings, own)):
            _serve(tables, source, sheet, under[source.folder], own, boxes)
    for rows in tables.rows().values():  # A contradiction shows before any image is opened.
        if len(rows) > 1:
            combine(rows)
    return tables


class _Source(NamedTuple):
    table: Any
    folder: Path
    is_guess: bool


def _serve(
    tables: Tables, source: _Source, sheet: Sheet, files: Sequence[Path], named: Named, boxes: bool
) -> None:
    """Add a table. One whose rows name files is matched at once, and the others wait for ids."""
    path = source.table if isinstance(source.table, Path) else None
    table = parse_table(sheet, path, named, boxes=boxes)
    # BIDS describes its participants in any number of columns, of which none need be a label.
    if table.doubt and not source.is_guess and not (path and path.name == "participants.tsv"):
        raise ValueError(table.doubt)
    beside = [Path(os.path.abspath(path.parent))] if path else []  # noqa: PTH100
    bases = [source.folder, tables.root, *beside]
    masks = find_masks(table, tables.root, files, bases)
    one = Serving(table, source.folder, files, source.is_guess, masks=masks)
    if table.by_id:
        tables.serving.append(one)
    else:
        tables.add(one, match_paths(table, tables.root, files, bases))


def _find_tables(files: Sequence[Path]) -> list[_Source]:
    """Each folder's ``labels.csv``, or where it has none, the tables named as data sets do."""
    by_folder = defaultdict(list)
    for file in files:
        if _SHIPPED_TABLE.fullmatch(file.name):
            by_folder[file.parent].append(file)
    sources = []
    for folder in sorted(by_folder, key=lambda folder: -len(folder.parts)):
        own = [file for file in by_folder[folder] if _OWN_TABLE.fullmatch(file.name)]
        chosen = sorted(own, key=lambda file: file.suffix.lower())[:1] or by_folder[folder]
        sources += [_Source(file, folder, is_guess=not own) for file in chosen]
    return sources


@contextmanager
def _passed_over(tables: Tables, is_guess: bool) -> Iterator[None]:
    """Turn an error into a note, if nobody asked for the table."""
    try:
        yield
    except ValueError as error:
        if not is_guess:
            raise
        tables.notes.append(f"A table was not used. {error}")


def _files_under(folders: set[Path], root: Path, files: Sequence[Path]) -> dict[Path, Any]:
    by_parts: dict[tuple[str, ...], list[Path]] = {folder.parts: [] for folder in folders}
    depths = {len(folder.parts) for folder in folders - {root}}
    for depth in depths:
        for file in files:
            by_parts.get(file.parts[:depth], []).append(file)
    return {folder: files if folder == root else by_parts[folder.parts] for folder in folders}


def _named_in(sheet: Sheet, named: Named) -> Named:
    """Among several tables, a heading that the user named counts for those that have it."""
    present = set(map(simplify, sheet.headings))
    return {role: names for role, names in named.items() if set(map(simplify, names)) <= present}


def _check_named(root: Path, sheets: list[Sheet], named: Named) -> None:
    headings = list(dict.fromkeys(heading for sheet in sheets for heading in sheet.headings))
    present = set(map(simplify, headings))
    for heading in (name for names in named.values() for name in names):
        if not sheets:
            raise ValueError(
                f"Got the column {heading!r}, but found no label table in {root}. "
                "Name the table with --labels."
            )
        if simplify(heading) not in present:
            raise ValueError(f"{sheets[0].name} has no column {heading!r}. It has: {headings}.")
