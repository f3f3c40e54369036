import os
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sklearn_medcbir import ImageIndex, ImageLoader, make_retriever
from sklearn_medcbir.datasets import load_folder, make_phantoms
from sklearn_medcbir.index import SearchWarning, UnknownPatientError
from sklearn_medcbir.io import Frame, ImageReadError, read_image
from tests.index.helpers import answers, edit_dicom, write_png, write_table, write_volume


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """An index whose patients each fill many places, its phantoms, and all their distances."""
    data = make_phantoms(n_patients=4, n_levels=2, n_slices=25, size=16)
    index = ImageIndex.build(tmp_path_factory.mktemp("crowded") / "x.idx", data, "lrp")
    vectors = make_retriever("lrp")[0].transform(data.images)
    return index, data, np.array([1 - np.minimum(row, vectors).sum(axis=1) for row in vectors])


@pytest.mark.filterwarnings("ignore:No indexed image has the label 'absent'")
@given(
    query=st.integers(0, 199),
    k=st.sampled_from([1, 2, 3, 60, 500]),
    label=st.sampled_from([None, "neck", "shoulders", "absent"]),
    other_patients=st.booleans(),
    one_per=st.sampled_from([None, "patient"]),
)
def test_a_search_equals_filtering_a_full_ranking(
    crowded, query, k, label, other_patients, one_per
):
    index, data, distances = crowded
    expected = {}
    for at in np.argsort(distances[query]):
        own = at == query or (other_patients and data.groups[at] == data.groups[query])
        if not own and label in (None, data.target[at]):
            expected.setdefault(data.groups[at] if one_per else at, distances[query, at])
    where = label and {"label": label}
    [matches] = index.search(
        data.images[[query]], k, where=where, other_patients=other_patients, one_per=one_per
    )
    assert [m.distance for m in matches] == pytest.approx(list(expected.values())[:k], abs=1e-5)
    for rank, m in enumerate(matches, 1):
        assert (m.rank, m.label, m.patient) == (rank, data.target[m.item], data.groups[m.item])
        assert m.distance == pytest.approx(distances[query, m.item], abs=1e-5)


def test_one_per_looks_past_a_group_that_takes_all_places(scans, path, files):
    for at in range(40):
        shutil.copy(files[0], scans / f"copy-{at}.dcm")
    [matches] = ImageIndex.build(path, scans, "lrp").search(files[:1], 4, one_per="series")
    assert len({match.series for match in matches}) == 4


def test_without_ids_a_file_is_its_own_series_and_patient(tmp_path):
    volumes = [write_volume(tmp_path / f"{n}.tif", n) for n in (20, 21, 22)]
    index = ImageIndex.build(tmp_path / "x.idx", volumes, "lrp")
    for one_per in ("series", "patient"):
        [matches] = index.search([Frame(volumes[0], 4)], one_per=one_per)
        assert sorted(match.path for match in matches) == volumes


def test_a_match_has_the_details_of_its_header(scans, path, files):
    edit_dicom(files[1], files[1], BodyPartExamined="CHEST", ImageType=["A", "B", "AXIAL"])
    scouts = [edit_dicom(file, file, ImageType=["A", "B", "LOCALIZER"]) for file in files[-2:]]
    header, index = pydicom.dcmread(files[1]), ImageIndex.build(path, scans, "lrp")
    with pytest.warns(SearchWarning, match="modality 'MR'"):
        [[m]] = index.search(files[:1], where={"body_part": "chest", "modality": ["ct", "MR"]})
    assert (m.path, m.frame, m.label, m.patient) == (files[1], 0, "lungs", header.PatientID)
    ids = header.StudyInstanceUID, header.SeriesInstanceUID, header.SOPInstanceUID
    assert (m.study, m.series, m.instance, m.modality, m.body_part) == (*ids, "CT", "CHEST")
    assert (m.position, m.spacing) == (header.ImagePositionPatient[2], (12.5, 12.5))
    assert (m.shape, m.unit, m.localizer) == ((32, 32), "hu", False)
    for wanted, expected in ((True, scouts[1:]), ("no", [])):
        with warnings.catch_warnings(action="ignore", category=SearchWarning):
            [matches] = index.search(scouts[:1], where={"localizer": wanted})
        assert [match.path for match in matches] == expected
    with pytest.warns(SearchWarning, match="2 images in relative values"):
        assert len(index.search(files[:1], 99, where={"body_part": None})[0]) == 32
    with pytest.warns(SearchWarning):
        assert index.search(files[:1], where={"label": "lungs' OR ''='"}) == [[]]


def test_a_query_is_not_its_own_match_but_its_copy_is(scans, path, files, tmp_path, monkeypatch):
    copy = shutil.copy(files[0], scans / "copy.dcm")
    outside = shutil.copy(files[0], tmp_path / "outside.dcm")
    (tmp_path / "link.dcm").symlink_to(files[0])
    index = ImageIndex.build(path, scans, "lrp")
    monkeypatch.chdir(files[0].parent)
    for query in (files[0], files[0].name, Frame(files[0]), tmp_path / "link.dcm", outside):
        equal = {match.path for match in index.search([query])[0] if match.distance < 1e-5}
        assert equal == ({copy, files[0]} if query == outside else {copy})


def test_a_file_indexed_through_a_link_is_not_its_own_match(files, path, tmp_path):
    (tmp_path / "links").mkdir()
    for file in files[:3]:
        (tmp_path / "links" / file.name).symlink_to(file)
    [matches] = ImageIndex.build(path, tmp_path / "links", "lrp").search(files[:1])
    assert {match.path.name for match in matches} == {file.name for file in files[1:3]}


def test_other_frames_of_the_querys_file_are_matches(tmp_path):
    volume = write_volume(tmp_path / "volume.tif")
    index = ImageIndex.build(tmp_path / "x.idx", [volume], "lrp")
    assert sorted(match.frame for match in index.search([Frame(volume, 2)])[0]) == [0, 1, 3, 4]
    with pytest.raises(ImageReadError, match="has 5 frames"):
        index.search([volume])


def test_each_query_is_kept_from_its_own_patient(scans, path, files):
    found = ImageIndex.build(path, scans, "lrp").search(files, 99, other_patients=True)
    for file, matches in zip(files, found, strict=True):
        assert len(matches) == 27
        assert not any(file.name.startswith(match.patient) for match in matches)


@pytest.mark.parametrize("as_bunch", [False, True])
def test_a_table_names_patients_and_an_unknown_one_is_an_error(tmp_path, as_bunch):
    folder = tmp_path / "photos"
    photos = [write_png(folder / f"{at}.png", at) for at in range(5)]
    write_table(folder / "labels.csv", [(f"{at}.png", "x", at // 2) for at in range(4)])
    index = ImageIndex.build(tmp_path / "x.idx", load_folder(folder) if as_bunch else folder, "lrp")
    [matches] = index.search(photos[:1], other_patients=True)
    assert sorted(match.path for match in matches) == photos[2:]
    for stranger in (photos[4], write_png(tmp_path / "new.png", 9)):
        with pytest.raises(ValueError, match=f"patient of .*{stranger.name} is unknown"):
            index.search([stranger], other_patients=True)


def test_a_new_scan_is_kept_from_a_patient_whom_the_table_renamed(scans, path, files, tmp_path):
    rows = [(file.name, "x", "case-" + file.name[8:10]) for file in files]
    index = ImageIndex.build(path, scans, "lrp", labels=write_table(tmp_path / "t.csv", rows))
    new = edit_dicom(files[0], tmp_path / "new.dcm", StudyInstanceUID="1.2.3")
    [matches] = index.search([new], 99, other_patients=True)
    assert {match.patient for match in matches} == {"case-02", "case-03", "case-04"}


def test_a_frame_with_no_patient_in_the_querys_study_is_its_own(scans, path, files):
    blank = edit_dicom(files[0], scans / "blank.dcm", PatientID="")
    index = ImageIndex.build(path, scans, "lrp")
    assert blank not in [m.path for m in index.search(files[:1], 99, other_patients=True)[0]]
    [matches] = index.search([blank], 99, other_patients=True)
    assert {match.patient[-1] for match in matches} == set("234")


@pytest.mark.parametrize(("indexed", "new"), [("", "PACS"), ("PACS", ""), ("PACS", "PACS")])
def test_an_issuer_does_not_hide_the_querys_patient(scans, path, files, tmp_path, indexed, new):
    for file in files:
        edit_dicom(file, file, IssuerOfPatientID=indexed)
    query = edit_dicom(files[0], tmp_path / "q.dcm", IssuerOfPatientID=new, StudyInstanceUID="1.2")
    [matches] = ImageIndex.build(path, scans, "lrp").search([query], 99, other_patients=True)
    assert {match.path.name[:10] for match in matches} == {f"phantom-0{n}" for n in "234"}


def test_a_header_id_that_joins_two_ids_of_the_table_keeps_both_out(scans, path, files, tmp_path):
    rows = [(file.name, "x", f"case-{file.name[8:10]}-{file.parent.name}") for file in files]
    index = ImageIndex.build(path, scans, "lrp", labels=write_table(tmp_path / "t.csv", rows))
    query = edit_dicom(files[0], tmp_path / "new.dcm", StudyInstanceUID="1.2.3")
    [matches] = index.search([query], 99, other_patients=True)
    assert {match.path.name[:10] for match in matches} == {f"phantom-0{n}" for n in "234"}


def test_patient_names_the_patient_of_a_new_image(crowded):
    index, data, _ = crowded
    with pytest.raises(UnknownPatientError, match="--patient"):
        index.search([data.images[0] + 1], other_patients=True)
    for patient, n_others in ((data.groups[60], 150), ("someone new", 200)):
        [matches] = index.search([data.images[0] + 1], 999, other_patients=True, patient=patient)
        assert len(matches) == n_others
        assert patient not in {match.patient for match in matches}


def test_a_screenshot_needs_a_window_to_meet_hounsfield_units(scans, path, files, tmp_path):
    screenshot = tmp_path / "screenshot.png"
    [pixels] = ImageLoader(window=(40, 400)).transform(files[7:8])
    Image.fromarray(pixels.astype(np.uint8)).save(screenshot)
    with pytest.raises(ValueError, match=r"screenshot\.png.*only Hounsfield units.*--window"):
        ImageIndex.build(path, scans, "lrp").search([screenshot])
    windowed = ImageIndex.build(tmp_path / "w.idx", scans, make_retriever("lrp", window=(40, 400)))
    assert windowed.search([screenshot])[0][0].path == files[7]


def test_in_a_mixed_archive_each_query_meets_its_own_unit(scans, path, files):
    photos = [write_png(scans / f"{at}.png", at) for at in range(3)]
    index = ImageIndex.build(path, scans, "lrp")
    with pytest.warns(SearchWarning, match="Left out of the search") as caught:
        found = index.search([photos[0], files[0]], 99)
    assert [[match.unit for match in row] for row in found] == [["relative"] * 2, ["hu"] * 35]
    assert [[str(warning.message)] for warning in caught] == [matches.notes for matches in found]
    assert "36 images in Hounsfield units" in found[0].notes[0]
    assert "3 images in relative values" in found[1].notes[0]
    assert index.search(files[:1], where=["modality=CT"])[0].notes == []


def test_a_stated_unit_overrules_the_values(scans, path, files):
    index = ImageIndex.build(path, scans, "lrp")
    tissue = read_image(files[7])[0].clip(0, 200)
    with pytest.raises(ValueError, match="--unit hu"):
        index.search([tissue])
    with warnings.catch_warnings(action="ignore", category=SearchWarning):
        assert len(index.search([tissue], unit="hu")[0]) == 10


def test_a_query_of_another_kind_is_pointed_out(tmp_path):
    data = make_phantoms(n_patients=5, size=64)
    retriever = make_retriever(intensity="relative", n_jobs=1)
    index = ImageIndex.build(tmp_path / "x.idx", data.images[15:], retriever)
    assert index.search(data.images[7:8])[0].notes == []
    with pytest.warns(SearchWarning, match="unlike anything in the index"):
        index.search([np.random.default_rng(0).random((64, 64, 3))])


def test_a_match_never_names_a_file_that_holds_another_image(tmp_path):
    files = [write_png(tmp_path / "ab"[at // 2] / f"{at % 2}.tif", at) for at in range(4)]
    others = [write_png(tmp_path / "c" / f"{at}.tif", 9 + at) for at in range(3)]
    for file in files:
        os.utime(file, (1e9, 1e9))
    index = ImageIndex.build(tmp_path / "x.idx", files + others, "lbp")
    query = [write_png(tmp_path / "query.png", 0)]
    assert index.search(query, 2)[0][0].path == files[0]
    for old, new in ("at", "ba", "tb"):
        (tmp_path / old).rename(tmp_path / new)
    os.utime(others[0])
    with pytest.warns(SearchWarning, match="4 files that changed after indexing"):
        [matches] = index.search(query)
    assert sorted(match.path for match in matches) == others


def test_a_match_of_another_index_is_searched_by_its_file(scans, path, files, tmp_path):
    [[match]] = ImageIndex.build(tmp_path / "other.idx", files[::-1], "lbp").search(files[:1], 1)
    index = ImageIndex.build(path, scans, "lrp")
    assert index.search([match]) == index.search([match.path])


def test_vectors_from_elsewhere_are_searched_by_a_vector_or_an_indexed_image(files, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(35, 6))
    index = ImageIndex.from_vectors(tmp_path / "x.idx", vectors, files[:35], metric="l2")
    distances = np.linalg.norm(vectors - vectors[3], axis=1)
    nearest = [files[at] for at in distances.argsort()]
    [by_vector], [by_image] = index.search(vectors[3:4], 5), index.search(files[3:4], 5)
    assert [match.path for match in by_vector] == nearest[:5]
    assert [match.path for match in by_image] == nearest[1:6]
    assert [match.distance for match in by_image] == pytest.approx(np.sort(distances)[1:6])
    with pytest.raises(ValueError, match=f"cannot describe .*{files[35].name}"):
        index.search(files[35:])
    with pytest.raises(ValueError, match="length 5, but the index holds vectors of length 6"):
        index.search(vectors[:1, :5])


def test_threads_share_one_index(scans, path, files):
    expected = answers(ImageIndex.build(path, scans, "lrp"), files, one_per="patient")
    index = ImageIndex.open(path)
    with ThreadPoolExecutor(6) as pool:
        found = pool.map(lambda file: answers(index, [file], one_per="patient")[0], files)
    assert list(found) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k=0"),
        ({"one_per": "study"}, "one_per='study'"),
        ({"where": {"colour": "red"}}, "'colour'.*'label'"),
        ({"where": "label=neck"}, "Pass a dict"),
        ({"where": {"localizer": "maybe"}}, "localizer='maybe'"),
        ({"unit": "mm"}, "unit='mm'"),
        ({"patient": ["a", "b"]}, "Pass one id"),
        ({"queries": "one.dcm"}, "wrap it in a list"),
        ({"queries": ["absent.dcm"]}, "absent.dcm"),
    ],
)
def test_bad_arguments_are_explained(crowded, options, message):
    index, data, _ = crowded
    with pytest.raises(ValueError, match=message):
        index.search(**{"queries": data.images[:1], **options})
