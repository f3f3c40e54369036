import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_medcbir.datasets import link_patients, load_folder

from .folders import picture, slice_, table


def link(images):
    """Images as ``table/header/study``, between spaces."""
    columns = zip(
        *([part or None for part in one.split("/")] for one in images.split()), strict=True
    )
    return " ".join(name or "?" for name in link_patients(*columns))


@pytest.mark.parametrize(
    ("images", "patients"),
    [
        ("P/7/ /7/ /8/", "P P 8"),
        ("/7/ /7@PACS/ /8/", "7 7 8"),
        ("/7@A/ /7@B/", "7@A 7@B"),
        ("/7/a //a //b //", "7 7 ? ?"),
        ("P//a /7/a /7/b //b /8/c", "P P P P 8"),
        ("P/7/ Q/7/ R/8/", "P P R"),
        ("7// /7@PACS/", "7 7"),
        ("p1// P1//", "P1 P1"),
        ("1/2/ 2/3/ 3/1/", "1 2 3"),
        ("P/ANON1/a Q/ANON1/b /ANON1/b", "P Q Q"),
        ("/7/a /8/a", "7 8"),
    ],
)
def test_ids_are_linked(images, patients):
    assert link(images) == patients


def ids(prefix):
    return st.none() | st.sampled_from([f"{prefix}{n}" for n in range(5)])


@given(st.lists(st.tuples(ids("t"), ids("h"), ids("s")), max_size=12), st.randoms())
def test_images_with_a_shared_id_are_one_patient_in_any_order(images, random):
    images = [*images, (None, "one", "1"), (None, "other", "2")]
    names = dict(zip(images, link_patients(*zip(*images, strict=True)), strict=True))
    for a in images:
        reached = set(a) - {None}
        for b in images * len(images):
            reached |= set(b) - {None} if reached & set(b) else set()
        named = sorted(
            (name for name in reached if name[0] in "tho"), key=lambda n: (n[0] != "t", n)
        )
        assert names[a] == (named[0] if named else None)
    random.shuffle(images)
    assert link_patients(*zip(*images, strict=True)) == [names[image] for image in images]


def test_a_half_filled_column_splits_nobody(tmp_path):
    for name, patient in ("a", "7"), ("b", "7"), ("c", "8"):
        slice_(tmp_path / name, PatientID=patient)
    picture(tmp_path / "patient3/d.png")
    picture(tmp_path / "patient3/e.png")
    table(tmp_path / "labels.csv", "file,label,MRN", "a,x,P", "b,x,", "c,x,", "d,x,", "e,x,Q")
    data = load_folder(tmp_path)
    assert (data.groups.tolist(), data.n_patients) == (["P", "P", "8", "Q", "Q"], 3)


def test_a_header_says_more_than_a_folders_name(tmp_path):
    slice_(tmp_path / "benign/case1/a", PatientID="7")
    picture(tmp_path / "benign/case1/b.png")
    slice_(tmp_path / "malignant/case1/a", PatientID="8")
    assert load_folder(tmp_path).groups.tolist() == ["7", "7", "8"]


def test_lesions_that_are_numbered_in_each_patient_do_not_join_patients(tmp_path):
    for name in "78":
        slice_(tmp_path / name, PatientID=name)
    table(tmp_path / "labels.csv", "file,label,lesion_id", "7,x,1", "8,y,1")
    assert load_folder(tmp_path).groups.tolist() == ["7", "8"]
