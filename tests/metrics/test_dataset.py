import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_medcbir import HistogramIntersectionNeighbors, ImageLoader, make_retriever
from sklearn_medcbir.datasets import load_folder, write_phantoms
from sklearn_medcbir.metrics import _dataset, _search, evaluate_dataset, evaluate_retrieval

from ..datasets.folders import picture, slice_, volume


def flat(images):
    return np.reshape(images, (len(images), -1))


def thumbnails(*steps):
    search = HistogramIntersectionNeighbors(metric="l2")
    return make_pipeline(ImageLoader(size=8), FunctionTransformer(flat), *steps, search)


def evaluate(retriever, folder, k=2):
    return evaluate_dataset({"mine": retriever}, load_folder(folder), k=k, n_jobs=1)["mine"]


@pytest.mark.parametrize("supervised", [False, True])
def test_a_folder_scores_as_its_images_do(tmp_path, supervised):
    write_phantoms(tmp_path, n_patients=3, n_levels=3, n_slices=2, size=32)
    data, retriever = (
        load_folder(tmp_path),
        make_retriever(supervised=supervised, size=32, n_jobs=1),
    )
    expected = evaluate_retrieval(retriever, data.images, data.target, groups=data.groups, k=2)
    result = evaluate(retriever, tmp_path)
    assert_array_equal(result.hits, expected.hits)
    assert (result.protocol, result.interval) == (expected.protocol, expected.interval)


def test_steps_get_no_more_images_at_once_than_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(_dataset, "SAMPLE_SIZE", 10)
    monkeypatch.setattr(_search, "_ENCODED_AT_ONCE", 8)
    write_phantoms(tmp_path, n_patients=4, n_levels=3, n_slices=3, size=32)
    sizes = []
    result = evaluate(
        thumbnails(PCA(4), FunctionTransformer(lambda X: sizes.append(len(X)) or X)), tmp_path
    )
    assert sizes == [10, 8, 8, 8, 8, 4]
    assert "sample of 10 images" in result.protocol
    assert result.arp > 0.7


def test_a_file_that_cannot_be_decoded_is_left_out_and_the_indices_hold(tmp_path):
    paths = [picture(tmp_path / label / f"{at}.png") for label in "ab" for at in range(3)]
    data = load_folder(tmp_path)
    paths[1].write_bytes(paths[1].read_bytes()[:99])
    result = evaluate_dataset({"mine": thumbnails()}, data, k=2)["mine"]
    assert (list(result.failed), result.queries.tolist()) == ([paths[1]], [0, 2, 3, 4, 5])
    assert result.protocol.endswith("Images that failed, left out: 1.")


def test_one_known_patient_does_not_let_the_others_meet_themselves(tmp_path):
    slice_(tmp_path / "a/known.dcm", PatientID="P")
    for name in ("a/1.nii", "b/2.nii", "b/3.nii"):
        volume(tmp_path / name)
    groups, result = load_folder(tmp_path).groups, evaluate(thumbnails(), tmp_path)
    assert (groups[result.hits] != groups[:, None]).all()
    assert "may have met their own: 6." in result.protocol
