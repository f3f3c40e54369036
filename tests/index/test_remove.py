import numpy as np
import pydicom
import pytest

from sklearn_medcbir import ImageIndex, make_retriever
from sklearn_medcbir.datasets import make_phantoms
from sklearn_medcbir.io import Frame
from tests.index.helpers import answers, small_hcsc, write_volume


@pytest.mark.parametrize("how", ["remove", "delete"])
def test_a_removed_patient_leaves_nothing_in_the_file(scans, path, files, how):
    index = ImageIndex.build(path, scans, "lrp")
    leaving = [file for file in files if "phantom-02" in file.name]
    header = pydicom.dcmread(leaving[0])
    vector = make_retriever("lrp")[0].transform(leaving[:1]).tobytes()
    with_values = [vector[at : at + 256] for at in range(0, len(vector), 256)]
    others = make_retriever("lrp")[0].transform(sorted(set(files) - set(leaving))).tobytes()
    before = path.read_bytes()
    traces = [part for part in with_values if part in before and part not in others]
    assert traces
    traces += [b"phantom-02", header.StudyInstanceUID.encode(), header.SOPInstanceUID.encode()]
    if how == "remove":
        assert index.remove(leaving) == 9
    else:
        for file in leaving:
            file.unlink()
        assert index.update(scans).removed == 9
    after = path.read_bytes()
    assert [trace for trace in traces if trace in after] == []
    staying = sorted(set(files) - set(leaving))
    fresh = ImageIndex.build(path.with_name("fresh.idx"), staying, "lrp")
    found, expected = (list(map(sorted, answers(one, staying, k=99))) for one in (index, fresh))
    assert found == expected


def test_frames_matches_folders_and_arrays_can_be_removed(scans, path, files):
    volume = write_volume(scans / "volume.tif")
    arrays = make_phantoms(n_patients=1, size=32, random_state=5).images[:2]
    index = ImageIndex.build(path, scans, "lrp")
    index.update(arrays)
    assert index.remove([Frame(volume, 1), arrays[0]]) == 2
    assert index.remove(index.search(files[:1], 2, where={"label": "lungs"})[0]) == 2
    assert index.remove(scans / "neck") == 12
    assert (len(index), index.finished) == (43 - 16, True)
    assert index.update(scans).added == 15


def test_an_unknown_image_removes_nothing(scans, path, files):
    index = ImageIndex.build(path, scans, "lrp")
    for unknown in (scans / "typo.dcm", Frame(files[1], 1)):
        with pytest.raises(ValueError, match="Nothing was removed"):
            index.remove([files[0], unknown])
    assert len(index) == 36


def test_an_emptied_index_forgets_its_model_and_folder(scans, path, files):
    index = ImageIndex.build(path, scans, small_hcsc())
    assert index.remove(scans) == 36
    assert b"NUMPY" not in path.read_bytes()
    assert b"scans" not in path.read_bytes()
    with pytest.raises(ValueError, match="holds no images"):
        ImageIndex.open(path).search(files[:1])
    assert index.update(files[:6]).n_fitted == 6


def test_a_match_of_another_index_never_removes_an_unrelated_image(scans, path, files):
    index = ImageIndex.build(path, files[:10], "lrp")
    other = ImageIndex.build(path.with_name("other.idx"), files[::-1], "lrp")
    with pytest.raises(ValueError, match="Nothing was removed"):
        index.remove(other.items([1]))
    assert index.remove(other.items([36])) == 1
    assert [record["path"] for record in index.records()] == list(map(str, files[1:10]))


def test_thousands_of_relabelled_and_removed_rows_leave_no_trace(tmp_path):
    """So many that SQLite splits pages, which leaves copies of rows behind if they ever move."""
    random = np.random.default_rng(0)
    images = random.integers(256, size=(3000, 4, 4), dtype=np.uint8)
    patients = np.array([f"patient-{at:04}-" for at in random.permutation(len(images))])
    labels = [f"first-{at:04}-" for at in range(len(images))]
    index = ImageIndex.build(tmp_path / "x.idx", images, "lbp", labels=labels, patients=patients)
    index.update(images[::2], labels=["a much longer label than before"] * 1500)
    assert index.remove(images[::3]) == 1000
    content = index.path.read_bytes()
    assert [name for name in [*labels[::2], *patients[::3]] if name.encode() in content] == []
    assert labels[1].encode() in content
