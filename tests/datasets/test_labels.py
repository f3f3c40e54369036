import pytest

from sklearn_medcbir.datasets import label_files

CLEAN = 'file,label,patient,fold\na/é.png,"mass, large",007,0\nb/2.png,cyst,0,1\n'


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", files=("a/é.png", "b/2.png")):
        (tmp_path / "table").write_bytes(text.encode(encoding))
        return label_files(tmp_path, [tmp_path / name for name in files], tmp_path / "table")

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        *[CLEAN.replace(",", mark).replace(f"mass{mark}", "mass,") for mark in ";\t"],
        CLEAN.replace("file,label,patient", "File Name , LABEL,Patient_ID"),
        CLEAN.replace(".png,", ".png , "),
        CLEAN.replace("\n", "\n\n,,,\n"),
        "Study labels, March\n\n" + CLEAN,
        CLEAN + CLEAN,
        CLEAN.replace("/", "\\"),
        CLEAN.replace("a/", "./a/").replace("b/2.png", "B/2.PNG"),
        CLEAN.replace("b/", "").replace(".png", ""),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace(",1\n", ",1.0\n"),
    ],
)
def test_tables_as_people_save_them_give_the_clean_result(read, text):
    found = read(text)
    assert (found.labels, found.patients) == (["mass, large", "cyst"], ["007", "0"])
    assert (found.folds, found.missing) == ([0, 1], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("a/é.png,mass\n", "no header"),
        ("file,label\n", "no rows"),
        ("file,label,label\nb/2.png,x,y\n", "two columns"),
        ("file,grade,patient\nb/2.png,x,P\n", "none is 'label'"),
        (CLEAN + "b/2.png,mass,0,1\n", "Lines 3 and 4 .* disagree"),
        (CLEAN.replace('"', ""), "Line 2 .* 5 cells under 4"),
        (CLEAN.replace('large"', "large"), "Line 2 .* quotes"),
        (CLEAN.replace(",1\n", ",test\n"), "Line 3 .* 'test'"),
        (CLEAN + ",mass,,\n", "Line 4 .* no file"),
        ("file,label\nelsewhere/2.png,x\n", "None of the files"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused(read, encoding):
    with pytest.raises(ValueError, match="UTF-8"):
        read(CLEAN, encoding)


def test_a_name_that_fits_two_files_is_refused(read):
    with pytest.raises(ValueError, match="could be"):
        read("file,label\n1.png,x\n", files=["a/1.png", "b/1.png"])


def test_cells_with_no_value_are_no_label_and_no_shared_patient(read):
    found = read("file,label,patient\na/é.png,NA,unknown\nb/2.png,,N/A\n")
    assert found.labels == found.patients == [None, None]


def test_a_table_of_patients_leaves_the_labels_to_the_folders(read):
    found = read("file,patient\nb/2.png,P\n")
    assert (found.labels, found.patients) == (["a", "b"], [None, "P"])
