import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from benchmarks._altered import ONE_CHANGE, with_copies
from sklearn_medcbir import DuplicateFinder
from sklearn_medcbir.datasets import load_folder, make_phantoms, write_phantoms
from sklearn_medcbir.io import apply_window, read_image
from tests.audit.pictures import detailed, save

PICTURES = [detailed(seed) for seed in range(12)]


@pytest.mark.parametrize("change", ONE_CHANGE)
def test_an_altered_copy_joins_its_original_and_no_other(change):
    copy = np.asarray(ONE_CHANGE[change](Image.fromarray(PICTURES[5])))
    finder = DuplicateFinder().fit([*PICTURES, copy])
    assert_array_equal(finder.labels_, [*range(12), 5])
    assert finder.pairs_.tolist() == [[5, 12]]
    assert 0.6 <= finder.scores_[0] <= 1


def test_the_pairs_are_ranked_by_their_evidence():
    noisy = PICTURES[1] + np.random.default_rng(0).normal(0, 4, PICTURES[1].shape)
    finder = DuplicateFinder().fit([*PICTURES[:4], noisy, PICTURES[3]])
    assert finder.pairs_.tolist() == [[3, 5], [1, 4]]
    assert finder.scores_[0] == 1 > finder.scores_[1]


def test_a_dicom_slice_joins_its_export(tmp_path):
    files = write_phantoms(tmp_path, n_patients=3, n_slices=2, size=256)
    export = save(tmp_path / "export.png", apply_window(read_image(files[8])[0], 40, 400))
    assert DuplicateFinder().fit([*files, export]).pairs_.tolist() == [[8, len(files)]]


def test_blanks_and_neighbouring_slices_are_no_copies():
    slices = detailed(0, (20, 128, 128), blurs=[(1.5, 1.2, 1.2), (4, 4, 4)])[6:14]
    blanks = [np.zeros((64, 64)), np.zeros((64, 64)), np.full((32, 32), 255)]
    assert len(DuplicateFinder().fit([*slices, *blanks]).pairs_) == 0


def test_similar_anatomy_in_other_patients_is_no_copy():
    assert len(DuplicateFinder().fit(make_phantoms().images).pairs_) == 0


def test_hundreds_of_one_picture_give_one_pair_each_and_hide_no_further_copy():
    finder = DuplicateFinder().fit([*[PICTURES[0]] * 300, PICTURES[1], PICTURES[0][:, ::-1]])
    assert_array_equal(finder.labels_, [*[0] * 300, 1, 0])
    assert len(finder.pairs_) == 300


def test_a_real_series_has_no_copies(shared):
    assert len(DuplicateFinder().fit(load_folder(shared / "data/ct-series").images).pairs_) == 0


def test_altered_copies_of_real_x_rays_are_found(shared):
    trial = with_copies(load_folder(shared / "data/chest-xray"), ONE_CHANGE, seed=1)
    labels = DuplicateFinder().fit_predict([np.asarray(one) for one in trial.pictures])
    n = len(trial.originals)
    assert np.mean(labels[n:] == labels[trial.sources[n:]]) >= 0.95
    strangers = trial.patients[:n, None] != trial.patients[:n]
    assert np.triu((labels[:n, None] == labels[:n]) & strangers).sum() <= 2
