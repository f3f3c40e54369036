import csv

import numpy as np

from sklearn_medcbir.datasets import load_folder
from sklearn_medcbir.io import ImageReadError, NotAnImageError, read_image


def read_cases(shared):
    with (shared / "input-cases" / "cases.csv").open(encoding="utf-8") as table:
        return list(csv.DictReader(table))


def behaves(case, folder):
    path = folder / "cases" / case["file"]
    try:
        frames = read_image(path)
    except ImageReadError as error:
        outcome = "skip" if isinstance(error, NotAnImageError) else "error"
        return outcome == case["expect"] and path.name in str(error)
    if case["expect"] != "read":
        return False
    expected = np.load(folder / "expected" / case["expected_array"])
    if (frames.shape, frames.dtype) != (expected.shape, expected.dtype):
        return False
    if case["compare"] == "offset":
        return np.ptp(frames - expected, axis=(1, 2)).max() <= 0.001
    return np.abs(frames - expected).max() <= float(case["compare"].partition(":")[2] or 0)


def test_every_input_case_behaves_as_its_table_says(shared):
    cases = read_cases(shared)
    assert len(cases) >= 108
    assert [case["file"] for case in cases if not behaves(case, shared / "input-cases")] == []


def test_load_folder_sorts_the_input_cases_from_their_headers(shared):
    folder = shared / "input-cases" / "cases"
    data = load_folder(folder)
    found = {"read": {x.path for x in data.images}, "skip": data.skipped, "error": data.failed}
    for outcome, paths in found.items():
        expected = {folder / c["file"] for c in read_cases(shared) if c["expect"] == outcome}
        assert set(paths) == expected
