import csv
from pathlib import Path

import pytest

from sklearn_medcbir.utils.csv_files import save_csv


def saved(path, *arguments):
    save_csv(path, *arguments)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_a_formula_stays_text_in_cells_and_headings(tmp_path, text):
    assert saved(tmp_path / "t.csv", [{text: text}]) == [[f"'{text}"]] * 2


def test_other_values_are_written_as_they_are(tmp_path):
    row = {"a": -1.5, "b": "-3", "c": 'x,"é"\ny', "d": Path("p"), "e": ("u", "v"), "f": None}
    assert saved(tmp_path / "t.csv", [row, {"g": 1}]) == [
        list("abcdefg"),
        ["-1.5", "-3", 'x,"é"\ny', "p", "u|v", "", ""],
        [*[""] * 6, "1"],
    ]


def test_a_table_without_rows_keeps_its_heading(tmp_path):
    assert saved(tmp_path / "t.csv", [], ["a", "b"]) == [["a", "b"]]
