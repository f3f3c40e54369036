import pandas as pd
import pytest
from openpyxl import Workbook

from sklearn_medcbir.datasets import load_folder

from .folders import picture, slice_, summary, table, volume


@pytest.fixture
def load(tmp_path):
    for name in ("a/1.png", "b/2.png"):
        picture(tmp_path / name)

    def load(*lines, **options):
        table(tmp_path / "labels.csv", *lines)
        return load_folder(tmp_path, **options)

    return load


@pytest.mark.parametrize("heading", ["case_id", "MRN", "Participant", "lesion_id", "Patient No."])
def test_a_column_of_patients_has_many_headings(load, heading):
    data = load(f"file,label,{heading}", "1,x,P", "2,y,P")
    assert (data.groups.tolist(), data.metadata) == (["P", "P"], {})
    assert f"patient: {heading!r}" in data.label_source


def test_a_patient_outranks_a_lesion(load):
    data = load("file,label,lesion_id,patient_id", "1,x,L1,P", "2,y,L2,P")
    assert (data.groups.tolist(), data.metadata["lesion_id"].tolist()) == (["P", "P"], ["L1", "L2"])


@pytest.mark.parametrize(
    ("header", "option", "columns", "first"),
    [
        ("file,dx,diagnosis", "label=diagnosis", {"label": "diagnosis"}, ("q", None)),
        ("file,Tumour grade,age", "'label=Tumour grade'", {"label": "tumour_grade"}, ("p", None)),
        ("file,grade,age", "label= ", {"label": None}, ("a", None)),
        ("file,mrn,subject", "patient=mrn", {"patient": "mrn"}, ("a", "p")),
        ("ref,label,age", "file=HEADING", {"file": "ref"}, ("p", None)),
    ],
)
def test_an_ambiguous_table_shows_the_option_that_settles_it(load, header, option, columns, first):
    lines = header, "1,p,q", "2,r,s"
    with pytest.raises(ValueError, match=f"--column {option}"):
        load(*lines)
    assert summary(load(*lines, columns=columns))["1.png"] == first


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"label": "dx"}, "no column 'dx'"), ({"lable": "label"}, "role 'lable'"), (["x"], "a dict")],
)
def test_a_wrong_role_or_heading_is_refused(load, columns, message):
    with pytest.raises(ValueError, match=message):
        load("file,label", "1,x", columns=columns)


@pytest.mark.parametrize(
    "lines",
    [
        ("file,label", "1,mass | cyst", "2,cyst"),
        ("file,label", "1,\"['mass', 'cyst']\"", "2,['cyst']"),
        ("file,sex,mass,cyst", "1,1,1,1", "2,0,\N{MINUS SIGN}1,1.0"),
        ("file,mass,cyst", "1,TRUE,yes", "2,,True"),
        ("file,label,x,y,w,h", "1,mass,0,0,2,2", "1,cyst,4,4,2,2", "2,cyst,0,0,2,2"),
    ],
)
def test_several_labels_have_several_spellings(load, lines):
    assert load(*lines).target.tolist() == [("cyst", "mass"), "cyst"]


def test_findings_can_be_chosen_and_a_stray_value_among_them_is_refused(load):
    lines = "file,mass,cyst,reviewed", "1,1,1,1", "2,0,1,maybe"
    with pytest.raises(ValueError, match=r"Line 3 .* 'maybe' under 'reviewed'"):
        load(*lines)
    data = load(*lines, columns={"label": ["mass", "cyst"]})
    assert (data.target.tolist(), list(data.metadata)) == ([("cyst", "mass"), "cyst"], ["reviewed"])


def test_labels_typed_in_two_ways_cause_a_warning(load):
    with pytest.warns(UserWarning, match=r"'Cyst' and 'cyst\.'"):
        load("file,label", "1,Cyst", "2,cyst.")


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (",", ("63", "5"), [63, 5]),
        (",", ("007", "12"), ["007", "12"]),
        (",", ("1.250", "-2"), [1.25, -2]),
        (",", ('"3,4"', '"1,2"'), ["3,4", "1,2"]),
        (";", ("1,5", "1,250"), [1.5, 1.25]),
        (";", ("1.250", "3.100"), ["1.250", "3.100"]),
        (",", ('"two\nlines"', "#REF!"), ["two\nlines", None]),
    ],
)
def test_metadata_is_a_number_only_where_that_is_plain(load, separator, cells, values):
    rows = [("file", "label", "size"), ("1", "x", cells[0]), ("2", "y", cells[1])]
    assert load(*map(separator.join, rows)).metadata["size"].tolist() == values


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("file,label,note", '1,x,"open', "2,y,lost"), "Line 2 .* Close its quotes"),
        (("file,label,patient", "1,x,1.23457E+11"), "rounded"),
        (("file,label,fold", '1,x,"1,000"'), "whole number"),
    ],
)
def test_a_damaged_value_is_refused(load, lines, message):
    with pytest.raises(ValueError, match=message):
        load(*lines)


def test_a_data_frame_and_what_it_saves_give_one_result(tmp_path):
    for name in ("001", "002", "003"):
        picture(tmp_path / "scans" / f"{name}.png")
    frame = pd.DataFrame(
        {
            "label": [1, None, 0],
            "patient": [7, 7, None],
            "date": pd.to_datetime(["2024-03-15"] * 3),
        },
        index=pd.Index([1, 2, 3], name="image_id"),
    )
    frame.reset_index().to_csv(tmp_path / "t.csv")
    frame.to_excel(tmp_path / "t.xlsx")
    for source in (frame, tmp_path / "t.csv", tmp_path / "t.xlsx"):
        data = load_folder(tmp_path / "scans", source)
        assert list(summary(data).values()) == [("1", "7"), (None, "7"), ("0", None)]
        assert {key: column[0] for key, column in data.metadata.items()} == {"date": "2024-03-15"}
    frame["label"] = [{"b", "a"}, ["a"], []]
    assert load_folder(tmp_path / "scans", frame).target.tolist() == [("a", "b"), "a", None]


def test_a_workbook_may_have_a_cover_a_title_and_merged_cells(tmp_path):
    for name in "12":
        picture(tmp_path / f"{name}.png")
    book = Workbook()
    book.active.append(["About this study"])
    page = book.create_sheet()
    for row in ["Labels"], [], ["File", "Label", "Patient"], ["1", "x", "P"], ["2", "y"]:
        page.append(row)
    page.merge_cells("C4:C5")
    book.save(tmp_path / "labels.xlsx")
    assert summary(load_folder(tmp_path)) == {"1.png": ("x", "P"), "2.png": ("y", "P")}


def test_a_table_in_a_subfolder_serves_that_subfolder(tmp_path):
    for name in ("north/1.png", "north/2.png", "south/1.png", "west/cyst/1.png"):
        picture(tmp_path / name)
    table(tmp_path / "north/labels.csv", "file,label", "1.png,mass")
    table(tmp_path / "south/labels.csv", "image,grade", "1,high")
    data = load_folder(tmp_path, columns={"label": "grade"})
    assert data.target.tolist() == ["mass", None, "high", "cyst"]
    table(tmp_path / "labels.csv", "file,label,patient", "north/1,old,P", "north/2,other,Q")
    data = load_folder(tmp_path, exclude=["south", "west"])
    assert list(summary(data).values()) == [("mass", "P"), ("other", "Q")]


def test_a_row_may_name_a_folder_a_patient_or_a_series(tmp_path):
    for folder, patient, series in ("one", "0042@PACS", "1.1"), ("two", "43", "1.2"):
        name, _, issuer = patient.partition("@")
        for file in "ab":
            tags = {"PatientID": name, "IssuerOfPatientID": issuer, "SeriesInstanceUID": series}
            slice_(tmp_path / "scans" / folder / file, **tags)
    for lines in (
        ("path,label", "one,x", "two/,y"),
        ("MRN,label", "42,x", "43,y"),
        ("SeriesInstanceUID,label", "1.1,x", "1.2,y"),
    ):
        data = load_folder(tmp_path / "scans", table(tmp_path / "t.csv", *lines))
        assert (data.target.tolist(), data.n_patients) == (list("xxyy"), 2)


def test_a_case_is_found_at_the_start_of_a_files_name(tmp_path):
    for name in ("c1_t1.png", "c1_t2.png", "c10_t1.png"):
        picture(tmp_path / name)
    table(tmp_path / "labels.csv", "case_id,label", "c1,x", "c10,y")
    assert list(summary(load_folder(tmp_path)).values()) == [("x", "c1"), ("x", "c1"), ("y", "c10")]


def test_paths_from_another_computer_are_found_unless_two_could_be_meant(load):
    assert load("file,label", r"D:\x\a\1.png,p", r"D:\x\b\2.png,q").target.tolist() == ["p", "q"]
    with pytest.raises(ValueError, match="either could be"):
        load("file,label", "old/a/1.png,p", "new/a/1.png,q")


def test_a_frame_has_the_labels_of_its_own_rows(tmp_path):
    volume(tmp_path / "v.nii")
    table(tmp_path / "labels.csv", "file,frame,label,patient", "v.nii,1,mass,P")
    data = load_folder(tmp_path)
    assert (data.target.tolist(), data.groups.tolist()) == ([None, "mass"], ["P", "P"])
    table(tmp_path / "labels.csv", "file,frame,label", "v.nii,2,mass")
    with pytest.raises(ValueError, match="frames 0 to 1"):
        load_folder(tmp_path)


@pytest.mark.parametrize("heading", ["split", "fold"])
def test_a_column_may_name_the_sides_of_a_split(load, heading):
    data = load(f"file,label,{heading}", "1,x,Training", "2,y,val")
    assert (data.splits.tolist(), data.folds) == (["train", "validation"], None)


def test_a_table_that_nobody_named_is_passed_over_if_it_is_no_use(tmp_path):
    picture(tmp_path / "cyst/1.png")
    table(tmp_path / "metadata.csv", "Series UID,Subject ID,File Size", "1.1,P,1,024 MB")
    data = load_folder(tmp_path)
    assert data.target.tolist() == ["cyst"]
    assert "not used" in data.notes[0]


def test_two_shipped_tables_that_disagree_are_refused(tmp_path):
    picture(tmp_path / "1.png")
    table(tmp_path / "train.csv", "file,label", "1,x")
    table(tmp_path / "train_labels_v2.csv", "file,label", "1,y")
    with pytest.raises(ValueError, match="Choose one of them with --labels"):
        load_folder(tmp_path)


@pytest.mark.parametrize("pattern", ["b", "b/", "b/*", "2.*", "**/2.png", "{}/b"])
def test_excluded_files_are_neither_items_nor_missing(load, tmp_path, pattern):
    data = load("file,label", "1,x", "2,y", exclude=pattern.format(tmp_path))
    assert (data.target.tolist(), data.missing, data.notes) == (["x"], [], [])


def test_columns_that_only_sound_like_a_role_do_no_harm(load):
    assert load("file,label,segmentation", f"1,x,{'1 2 ' * 200}").target.tolist() == ["x", None]
    data = load("file,label,slice", "1,x,axial", "2,y,coronal")
    assert data.metadata["slice"].tolist() == ["axial", "coronal"]


def test_a_table_that_names_nothing_in_its_own_subfolder_is_passed_over(tmp_path):
    picture(tmp_path / "cyst/1.png")
    table(tmp_path / "old/labels.csv", "file,label", "1.png,mass")
    data = load_folder(tmp_path)
    assert data.target.tolist() == ["cyst"]
    assert "not used" in data.notes[0]
