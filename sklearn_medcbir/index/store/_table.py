"""Tables from which a row can be erased without a trace, in a time that does not grow with them.

SQLite's ``secure_delete`` overwrites a row where it is. It misses the copies that stay behind when
SQLite moves rows between pages, which it does when a row grows or is deleted, and all the time in
an SQL index. So these tables never let a row move:

- A new row is appended.
- A row is erased by setting all of its values to NULL.
- A row is changed by erasing it and appending it again.
- An SQL index holds only numbers that we made up, or the bucket that a value falls into.
"""

import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ._database import Database, damaged

_ROWS_AT_ONCE = 4096
_N_BUCKETS = 4096  # Few enough that a bucket's number does not tell its value.
_MOST_BUCKET_LOOKUPS = 512  # For more values than this, reading the whole table is quicker.


@dataclass
class Table:
    """The table ``NAME_rows``, and the view ``NAME`` of its rows that are not erased.

    The first column is ``id``. It and the ``numbered`` columns get SQL indexes, so they must tell
    nothing by themselves. The ``bucketed`` columns can hold anything, and are quick to look up too.
    """

    name: str
    columns: tuple[str, ...]
    numbered: tuple[str, ...] = ()
    bucketed: tuple[str, ...] = ()

    @property
    def rows(self) -> str:
        return f"{self.name}_rows"

    @property
    def _buckets(self) -> list[str]:
        return [f"{column}_bucket" for column in self.bucketed]

    def create(self, db: Database) -> None:
        """Make the table and its view, unless the file has them."""
        self.create_rows(db)
        # The plus keeps SQLite from reading the whole table by way of the index of ids.
        view = f"SELECT * FROM {self.rows} WHERE +id IS NOT NULL"
        db.execute(f"CREATE VIEW IF NOT EXISTS {self.name} AS {view}")

    def create_rows(self, db: Database) -> None:
        columns = ", ".join([*self.columns, *self._buckets])
        db.execute(f"CREATE TABLE IF NOT EXISTS {self.rows} (row INTEGER PRIMARY KEY, {columns})")
        db.execute(f"CREATE INDEX IF NOT EXISTS {self.name}_by_id ON {self.rows} (id)")
        for column in (*self.numbered, *self._buckets):
            db.execute(
                f"CREATE INDEX IF NOT EXISTS {self.name}_by_{column} ON {self.rows} ({column}) "
                f"WHERE {column} IS NOT NULL"
            )

    def append(self, db: Database, rows: Iterable[Sequence[Any]]) -> None:
        """Add rows that have a value for each column."""
        rows = iter(rows)
        while columns := list(zip(*islice(rows, _ROWS_AT_ONCE), strict=True)):
            self.append_columns(db, dict(zip(self.columns, columns, strict=True)))

    def append_columns(self, db: Database, columns: Mapping[str, Iterable[Any]]) -> None:
        """Add rows, given column by column. The other columns are NULL."""
        given = {name: list(values) for name, values in columns.items()}
        for name in given.keys() & self.bucketed:
            given[f"{name}_bucket"] = list(map(bucket, given[name]))
        db.executemany(
            f"INSERT INTO {self.rows} ({', '.join(given)}) VALUES ({', '.join('?' * len(given))})",
            zip(*given.values(), strict=True),
        )

    def erase(self, db: Database, ids: Iterable[Any]) -> None:
        blanks = ", ".join(f"{column} = NULL" for column in (*self.columns, *self._buckets))
        erased = db.executemany(f"UPDATE {self.rows} SET {blanks} WHERE id = ?", zip(ids)).rowcount
        if erased > 0:
            db.count_up("n_erased", erased)

    def replace(self, db: Database, rows: Sequence[Sequence[Any]]) -> None:
        """Add rows in place of any that have the same ids."""
        self.erase(db, {row[0] for row in rows})
        self.append(db, rows)

    def clear(self, db: Database) -> None:
        """Erase all rows. This frees and overwrites all of the table's pages."""
        if db.value(f"SELECT 1 FROM {self.rows}"):
            db.execute(f"DELETE FROM {self.rows}")

    def count(self, db: Database) -> int:
        return db.value(f"SELECT count(*) FROM {self.name}")

    def select(self, db: Database, columns: Sequence[str] | None = None) -> Iterator[Any]:
        """All rows, in no stated order."""
        return db.execute(f"SELECT {', '.join(columns or self.columns)} FROM {self.name}")

    def find(
        self,
        db: Database,
        column: str,
        values: Collection[Any],
        columns: Sequence[str] | None = None,
    ) -> Iterator[Any]:
        """The rows in which a column has one of the values. None is never found."""
        columns, wanted = columns or self.columns, dict.fromkeys(values)
        wanted.pop(None, None)
        query = f"SELECT {', '.join(columns)} FROM {self.name} WHERE {column} = ?"
        if column in ("id", *self.numbered):
            for value in wanted:
                yield from db.execute(query, (value,)).fetchall()
        elif column not in self.bucketed or len(wanted) > _MOST_BUCKET_LOOKUPS:
            yield from (row[1:] for row in self.select(db, [column, *columns]) if row[0] in wanted)
        elif db.format == 1:  # It has SQL indexes on the values themselves.
            for value in wanted:
                yield from db.execute(query, (value,)).fetchall()
        else:
            query += f" AND {column}_bucket = ?"
            for value in wanted:
                yield from db.execute(query, (value, bucket(value))).fetchall()


class BlobTable(Table):
    """One run of bytes for each id, with a checksum."""

    def __init__(self, name: str) -> None:
        super().__init__(name, ("id", "crc32", "content"))

    def put(self, db: Database, blobs: Mapping[Any, bytes]) -> None:
        self.replace(db, [(id, zlib.crc32(blob), blob) for id, blob in blobs.items()])

    def get(self, db: Database, id: Any) -> bytes | None:
        return next((self._checked(db, row) for row in self.find(db, "id", [id])), None)

    def ids(self, db: Database) -> list[Any]:
        return db.column(f"SELECT id FROM {self.name} ORDER BY id")

    def items(self, db: Database) -> Iterator[tuple[Any, bytes]]:
        """Each id with its bytes, in the order of the ids."""
        for row in db.execute(f"SELECT id, crc32, content FROM {self.name} ORDER BY id"):
            yield row[0], self._checked(db, row)

    def _checked(self, db: Database, row: tuple[Any, int, bytes]) -> bytes:
        _, crc32, content = row
        if not isinstance(content, bytes) or zlib.crc32(content) != crc32:
            raise damaged(db.path, f"one of its {self.name} does not match its checksum")
        return content


def storable(value: Any) -> Any:
    """A label or a message as SQLite takes it. File names may hold bytes that are no text."""
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="backslashreplace").decode()
    return value


def bucket(value: Any) -> int | None:
    """The bucket of a value. A patient id shares it with the same id of any issuer."""
    if value is None:
        return None
    stem = value if isinstance(value, bytes) else str(value).partition("@")[0].encode()
    return zlib.crc32(stem) % _N_BUCKETS
