"""What the tables and the folders say together about each file."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from ..io import FrameDetails
from ._combine import Said, combine
from ._folder_tables import Tables
from ._layout import Folders, Layout, split_name, split_of
from ._table import Row


class FileFacts:
    """Answers from a file's rows, and from its folders where no table has a say.

    ``headers`` has the details of the first frame of each file that is known to be an image.
    """

    def __init__(
        self, tables: Tables, files: Sequence[Path], headers: Mapping[Path, FrameDetails]
    ) -> None:
        self.tables = tables.with_ids_matched(headers)
        self.rows = self.tables.rows()
        self._headers = headers
        self._layout = Layout(tables.root, files)
        self._patient_of, self._split_of = cache(self._layout.patient_of), cache(split_of)
        self._in_tables = self.tables.labelled_files()
        self._used_folders = False
        self._folder_patients = self._name_patient_folders(files)

    def about(self, file: Path, rows: Sequence[Row]) -> Said:
        """What is known of a file, or of the part of it that ``rows`` are about."""
        label, patient, fold, split, metadata = combine(rows)
        folders, header = self._layout.folders(file), self._headers.get(file)
        in_header = header.patient if header else None
        if file not in self._in_tables:
            ids = (in_header.partition("@")[0],) if in_header else ()
            label = self._layout.class_of(folders, ids)
            self._used_folders |= label is not None
        if in_header and all(row.table.yields_to_headers for row in rows if row.patient):
            patient = None
        if not patient and not in_header and (found := self._patient_of(folders)):
            patient = self._folder_patients.get(*found)
        split = split or self._split_of(folders) or _split_of_table(rows)
        return Said(label, patient, fold, split, metadata)

    def label_source(self) -> str:
        """Where the labels given so far came from, in words."""
        return self.tables.source(self._used_folders)

    def _name_patient_folders(self, files: Sequence[Path]) -> dict[Folders, str]:
        """The id that a table or a header gives to a file in each folder of one patient."""
        names: dict[Folders, str] = {}
        for file in files:
            if found := self._patient_of(self._layout.folders(file)):
                ids = [row.patient for row in self.rows.get(file, ())]
                ids += [self._headers[file].patient] if file in self._headers else []
                if name := next(filter(None, ids), None):
                    names.setdefault(found[0], name)
        return names


def _split_of_table(rows: Sequence[Row]) -> str | None:
    """The side that a table such as ``train.csv`` stands for."""
    return _split_of_path(rows[0].table.path) if rows else None


@cache
def _split_of_path(path: Path | None) -> str | None:
    return split_name(path.stem) if path else None
