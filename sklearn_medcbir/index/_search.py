"""From described queries to matches, with every filter applied before the top k."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..io._read import path_of
from ..neighbors import top_k
from ..utils.validation import check_choice
from ._file import FRAME_BITS, Database, storable
from ._readers import Described
from ._records import Match
from ._roots import Roots, normal
from ._vectors import Gallery

FIELDS = (
    *("label", "patient", "study", "series", "instance"),
    *("modality", "body_part", "unit", "localizer"),
)
# The first of these that a frame has is its group.
GROUPS = {"patient": ("patient", "study", "file"), "series": ("series", "file")}
_ANY_CASE = ("modality", "body_part", "unit")
_TRUTHS = {"true": 1, "yes": 1, "1": 1, "false": 0, "no": 0, "0": 0}
_UNITS = {True: "Hounsfield units", False: "relative values"}

Condition = tuple[str, Any]  # A column of the frames, and a value.


def where_clause(where: Mapping[str, Any] | None) -> tuple[str, list[Any]]:
    """SQL for a filter. Values are compared as text, as the command gives them."""
    if not isinstance(where, Mapping | None):
        raise ValueError(f"Got where={where!r}. Pass a dict, such as {{'modality': 'CT'}}.")
    clauses, parameters = [], []
    for field, wanted in (where or {}).items():
        check_choice("a field of where", field, FIELDS)
        values = [wanted] if isinstance(wanted, str) or not np.iterable(wanted) else list(wanted)
        texts = [storable(str(value)) for value in values if value is not None]
        if field == "localizer":
            for text in texts:
                check_choice("localizer", text.lower(), _TRUTHS)
            texts = [str(_TRUTHS[text.lower()]) for text in texts]
        column = "CAST(label AS TEXT)" if field == "label" else field
        collation = " COLLATE NOCASE" * (field in _ANY_CASE)
        unknown = f" OR {field} IS NULL" * (len(texts) < len(values))
        clauses.append(f"({column}{collation} IN ({', '.join('?' * len(texts))}){unknown})")
        parameters += texts
    return " AND ".join(clauses), parameters


@dataclass
class Search:
    """One search, on one unchanging view of an index."""

    db: Database
    gallery: Gallery
    metric: str
    mixes_units: bool
    n_jobs: int | None
    k: int
    where: tuple[str, list[Any]]
    other_patients: bool
    one_per: str | None

    def __post_init__(self) -> None:
        self.roots = Roots(self.db)

    def run(
        self, images: list[Any], queries: list[Described], vectors: np.ndarray
    ) -> list[list[Match]]:
        selves = [self._selves(image, query) for image, query in zip(images, queries, strict=True)]
        # Queries that may meet the same rows are searched together.
        alike = defaultdict(list)
        for at, (image, query) in enumerate(zip(images, queries, strict=True)):
            name = path_of(image) or "an array"
            own = self._own_patient(name, query, selves[at]) if self.other_patients else frozenset()
            alike[self._unit(name, query), own].append(at)
        filtered = np.full(len(self.gallery.ids), not self.where[0])
        if self.where[0]:
            filtered[self._rows(*self.where)] = True
        matches: list[list[Match]] = [[] for _ in images]
        for (is_hu, own), members in alike.items():
            allowed = filtered.copy() if is_hu is None else filtered & (self.gallery.is_hu == is_hu)
            for column, value in own:
                allowed[self._rows(f"{column} = ?", [value])] = False
            # The query itself may take a place, and under one_per so may many of one group.
            depth = self.k * (8 if self.one_per else 1) + max(len(selves[at]) for at in members)
            found = self._nearest(vectors[members], allowed, depth)
            for at, hits in zip(members, found, strict=True):
                hits = self._select(hits, vectors[at], allowed, depth, selves[at])
                matches[at] = [self._match(rank, *hit) for rank, hit in enumerate(hits, 1)]
        return matches

    def _selves(self, image: Any, query: Described) -> set[int]:
        """The indexed frames that are the query itself, under any path that leads to its file."""
        path, frame = path_of(image), getattr(image, "frame", 0)
        twins = self.db.execute(
            "SELECT file, root, path FROM frames JOIN files ON files.id = file "
            "WHERE pixel_hash = ? AND frame = ? ORDER BY file",
            (query.pixel_hash, frame),
        ).fetchall()
        if path is None:  # Of equal arrays, the first counts as the query and the rest as copies.
            files = [file for file, root, _ in twins if root is None][:1]
        else:
            real = os.path.realpath(path)
            files = [self.roots.find(normal(path)), self.roots.find(real)] + [
                file
                for file, root, stored in twins
                if root is not None and os.path.realpath(self.roots.path(root, stored)) == real
            ]
        return {(file << FRAME_BITS) + frame for file in files if file}

    def _own_patient(self, name: str, query: Described, selves: set[int]) -> frozenset[Condition]:
        """What marks the frames of the query's patient."""
        in_header = storable(query.details.patient)
        of_file = "SELECT DISTINCT given_patient FROM frames WHERE file = ?"
        given = {
            self.db.value("SELECT given_patient FROM frames WHERE id = ?", id) for id in selves
        }
        if not any(given):  # Another frame of its file may be indexed.
            given = {name for id in selves for name in self.db.column(of_file, id >> FRAME_BITS)}
        if not any(given):  # The table may know the header's patient by another name.
            by_header = "SELECT DISTINCT given_patient FROM frames WHERE header_patient = ?"
            given = set(self.db.column(by_header, in_header))
        patients = {*given, in_header} - {None}
        if not patients:
            raise ValueError(
                f"The patient of {name} is unknown, so other patients cannot be told from its "
                "own. Index it with a label table that has a patient column, or search without "
                "--other-patients (other_patients in Python)."
            )
        # A frame with no patient is still the query's own if it shares its study.
        study = [("patient IS NULL AND study", storable(query.details.study))]
        return frozenset([*(("patient", patient) for patient in patients), *study])

    def _unit(self, name: str, query: Described) -> bool | None:
        """Whether the query meets Hounsfield units or the rest. None if it meets both."""
        is_hu = query.details.unit == "hu"
        if self.mixes_units:
            return None
        if not (self.gallery.is_hu == is_hu).any():
            raise ValueError(
                f"Cannot compare {name}, which holds {_UNITS[is_hu]}, with this index, which "
                f"holds only {_UNITS[not is_hu]}. Query with an image of that kind, or build an "
                "index with the window that the pictures were exported in, such as "
                "--window 40 400 (make_retriever(window=...) in Python)."
            )
        return is_hu

    def _rows(self, condition: str, parameters: list[Any]) -> np.ndarray:
        cursor = self.db.execute(f"SELECT id FROM frames WHERE {condition}", parameters)
        return self.gallery.rows(np.fromiter((row[0] for row in cursor), np.int64))

    def _nearest(
        self, vectors: np.ndarray, allowed: np.ndarray, k: int
    ) -> list[list[tuple[int, float]]]:
        """For each vector, the ids and distances of at most ``k`` frames."""
        gallery, k = self.gallery, min(k, len(allowed))
        found = top_k(vectors, gallery.vectors, k, self.metric, allowed=allowed, n_jobs=self.n_jobs)
        return [
            list(zip(gallery.ids[rows[rows >= 0]].tolist(), distances.tolist(), strict=False))
            for distances, rows in zip(*found, strict=True)
        ]

    def _select(
        self,
        hits: list[tuple[int, float]],
        vector: np.ndarray,
        allowed: np.ndarray,
        depth: int,
        selves: set[int],
    ) -> list[tuple[int, float]]:
        """The first ``k`` hits that count. If a few groups took all places, look past them."""
        if self.one_per is None:
            return [hit for hit in hits if hit[0] not in selves][: self.k]
        best: dict[Condition, tuple[int, float]] = {}
        while True:
            n_known = len(best)
            for hit in hits:
                if hit[0] not in selves and len(best) < self.k:
                    best.setdefault(self._group(GROUPS[self.one_per], hit[0]), hit)
            if len(best) == self.k or len(hits) < depth:
                return list(best.values())
            allowed = allowed.copy()
            for column, value in list(best)[n_known:]:
                allowed[self._rows(f"{column} = ?", [value])] = False
            [hits] = self._nearest(vector[None], allowed, depth)

    def _group(self, columns: tuple[str, ...], frame_id: int) -> Condition:
        query = f"SELECT {', '.join(columns)} FROM frames WHERE id = ?"
        values = self.db.execute(query, (frame_id,)).fetchone()
        at = next(at for at, value in enumerate(values) if value is not None)
        return " IS NULL AND ".join(columns[: at + 1]), values[at]

    def _match(self, rank: int, frame_id: int, distance: float) -> Match:
        cursor = self.db.execute(
            "SELECT frames.*, root, path FROM frames JOIN files ON files.id = file "
            "WHERE frames.id = ?",
            (frame_id,),
        )
        row = dict(
            zip([column[0] for column in cursor.description], cursor.fetchone(), strict=True)
        )
        row["localizer"] = bool(row["localizer"])
        return Match(
            rank=rank,
            distance=distance,
            path=None if row["root"] is None else self.roots.path(row["root"], row["path"]),
            item=row["file"] - 1,
            spacing=row["row_spacing"] and (row["row_spacing"], row["column_spacing"]),
            shape=(row["n_rows"], row["n_columns"]),
            **{field: row[field] for field in (*FIELDS, "frame", "position")},
        )
