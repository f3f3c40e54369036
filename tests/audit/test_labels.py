import numpy as np
import pytest

from sklearn_medcbir.audit import doubt_labels
from sklearn_medcbir.datasets import make_phantoms

DATA = make_phantoms(n_slices=2, size=64)


def test_wrong_labels_rank_first_and_the_true_ones_are_suggested():
    labels, wrong = DATA.target.astype(object), [3, 26, 71]
    labels[wrong] = DATA.target[[5, 28, 75]]
    labels[40] = None
    result = doubt_labels(DATA.images, labels, groups=DATA.groups)
    assert sorted(np.argsort(-result.doubt)[:3]) == wrong
    assert result.doubt[wrong].min() > 0.5
    assert result.suggested[[*wrong, 40]].tolist() == DATA.target[[*wrong, 40]].tolist()
    assert result.doubt[40] == 0


def test_a_patients_own_slices_do_not_vouch_for_their_label():
    rows = np.r_[np.arange(len(DATA.images)), [4] * 20]
    labels = np.where(rows == 4, "neck", DATA.target[rows])
    doubt = doubt_labels(DATA.images[rows], labels, groups=DATA.groups[rows]).doubt
    assert doubt[rows == 4].min() > doubt[rows != 4].max()


def test_labels_that_the_images_do_not_show_raise_little_doubt():
    labels = np.random.default_rng(0).integers(2, size=len(DATA.images))
    assert np.mean(doubt_labels(DATA.images, labels, groups=DATA.groups).doubt > 0.5) < 0.05


def test_one_wrong_label_among_several_is_found():
    chest = np.isin(DATA.target, ["lungs", "heart"])
    labels = [{DATA.target[at], "chest"} if chest[at] else {DATA.target[at]} for at in range(80)]
    labels[0] = {"neck", "chest"}
    result = doubt_labels(DATA.images, labels, groups=DATA.groups)
    assert (result.doubt.argmax(), result.suggested[0]) == (0, "neck")


def test_labels_of_too_few_patients_are_refused():
    with pytest.raises(ValueError, match="3 or more patients"):
        doubt_labels(DATA.images[:20], DATA.target[:20], groups=DATA.groups[:20])
