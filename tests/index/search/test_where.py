import warnings

import numpy as np
import pandas as pd
import pytest

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.index import SearchWarning
from tests.index.helpers import write_png, write_table

ROWS = [
    ("0.png", "cyst|mass", "A", 9, "2024-01-05", "north", "x"),
    ("1.png", "cyst", "A", 50, "2024-02-01", "north", "x"),
    ("2.png", "normal", "B", 70.5, "2023-12-31", "=1+1", "y"),
    ("3.png", "mass", "C", "", "", "south", "y"),
    ("4.png", "", "007", 100, "2024-01-31", "", "y"),
]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("where")
    for at, row in enumerate(ROWS):
        write_png(folder / "photos" / row[0], at)
    write_table(folder / "photos/labels.csv", ROWS, "file,label,patient,Patient Age,seen,site,unit")
    return ImageIndex.build(folder / "x.idx", folder / "photos", "lbp", n_jobs=1)


def search(index, where):
    [matches] = index.search([np.eye(24, dtype=np.uint8)], where=where)
    return matches


def found(index, where):
    return "".join(sorted(match.path.stem for match in search(index, where)))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"label": "mass"}, "03"),
        ({"label": ("normal", "cyst")}, "012"),
        ({"label": None}, "4"),
        ({"label": []}, ""),
        ({"patient_age": 50}, "1"),
        ({"Patient Age": [50.0, "70.5"]}, "12"),
        ({"patient": "007"}, "4"),
        (["label=cyst|mass"], "0"),
        (["label=mass", "label==normal"], "023"),
        (["label!=cyst"], "234"),
        (["label!=cyst", "label!=normal", "label!="], "3"),
        (["patient-age>=50"], "124"),
        (["Patient Age > 9", "Patient Age<100"], "12"),
        (["patient_age<=9"], "0"),
        (["seen<2024-01-31"], "02"),
        ({"site": "=1+1"}, "2"),
        (["site=north", "patient_age>10"], "1"),
        (["metadata.unit=x", "unit=RELATIVE"], "01"),
    ],
)
def test_a_filter_keeps_the_images_that_meet_it(index, where, expected):
    assert found(index, where) == expected
    assert index.browse(where).n_items == len(expected)


def test_a_filter_may_be_of_any_length(index):
    with pytest.warns(SearchWarning, match="nor 299,999 more"):
        assert found(index, {"patient": ["B", *range(300_000)]}) == "2"


@pytest.mark.parametrize(
    ("where", "expected", "note"),
    [
        (
            ["label=Cysts"],
            "",
            "no indexed image has the label 'Cysts'. The nearest that exist: 'cyst'",
        ),
        (["label=mass", "label=normel"], "03", "'normel'. The nearest that exist: 'normal'"),
        (["site!=nort"], "01234", "'nort'. The nearest that exist: 'north'"),
        ({"patient": 7}, "", "'7'. The nearest that exist: '007'"),
        (["modality=CT"], "", "The modality is unknown for all"),
        (["site>3"], "", "site is no number or date, such as 'north'"),
    ],
)
def test_a_value_that_matches_nothing_is_pointed_out(index, where, expected, note):
    with pytest.warns(SearchWarning, match=f"(?i){note}"):
        assert found(index, where) == expected
    with warnings.catch_warnings(action="ignore"):
        assert note.lower() in search(index, where).notes[0].lower()


@pytest.mark.parametrize(
    ("where", "message"),
    [
        (["age>3"], "no column 'age'. It has: 'label'.*'Patient Age'"),
        (["label"], "condition 'label'"),
        (["patient_age>old"], "compares with a number"),
        ([3], "condition 3"),
    ],
)
def test_a_bad_filter_is_explained(index, where, message):
    with pytest.raises(ValueError, match=message):
        search(index, where)


def test_matches_and_records_carry_the_tables_other_columns(index):
    [match] = search(index, ["patient_age=9"])
    assert match.label == ("cyst", "mass")
    assert match.metadata == {"Patient Age": 9, "seen": "2024-01-05", "site": "north", "unit": "x"}
    table = pd.DataFrame(index.records())
    assert [path[-5:] for path in table["path"]] == [row[0] for row in ROWS]
    assert table["metadata.unit"].tolist() == list("xxyyy")
    assert set(table["unit"]) == {"relative"}


def test_counts_take_each_of_several_labels_by_itself(index):
    assert index.counts("label") == {"cyst": 2, "mass": 2, "normal": 1, None: 1}
    assert next(iter(index.counts("site", ["label!=normal"]).items())) == ("north", 2)
    assert index.counts("patient", {"label": "cyst"}) == {"A": 2}
    assert index.columns()[-4:] == ["Patient Age", "seen", "site", "metadata.unit"]
