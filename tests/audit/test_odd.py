import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageDraw

from sklearn_medcbir import OddImageDetector
from sklearn_medcbir.audit import ImageTraits
from sklearn_medcbir.datasets import load_folder, make_phantoms
from sklearn_medcbir.io import apply_window
from tests.audit.pictures import detailed

PHANTOMS = make_phantoms(size=64).images


def screenshot():
    page = Image.new("RGB", (320, 240), "white")
    ImageDraw.Draw(page).multiline_text((10, 10), "Dose report: 12 mGy\n" * 14, "navy")
    return np.asarray(page)


ODD = [np.zeros((64, 64)), screenshot(), detailed(0)]


def test_just_the_foreign_images_are_odd():
    detector = OddImageDetector()
    assert np.flatnonzero(detector.fit_predict([*ODD, *PHANTOMS]) == -1).tolist() == [0, 1, 2]
    assert detector.oddness_[:3].min() > 1 > detector.oddness_[3:].max()


def test_many_copies_do_not_make_an_image_typical():
    assert (OddImageDetector().fit_predict([ODD[1]] * 50 + list(PHANTOMS))[:50] == -1).all()


def test_new_images_are_judged_by_the_conventions_of_scikit_learn():
    detector, new = OddImageDetector().fit(PHANTOMS[15:]), [PHANTOMS[7], ODD[1]]
    assert detector.predict(new).tolist() == [1, -1]
    assert np.sign(detector.decision_function(new)).tolist() == [1, -1]
    assert_allclose(detector.score_samples(PHANTOMS[15:20]), -detector.oddness_[:5], rtol=1e-3)


def test_a_contamination_sets_the_share():
    assert (OddImageDetector(contamination=0.1).fit_predict(PHANTOMS) == -1).sum() == 12


def test_traits_stay_when_an_image_is_turned_and_follow_a_window():
    image, traits = PHANTOMS[7], ImageTraits(window=(40, 400))
    plain, turned, export = traits.transform([image, image.T[::-1], apply_window(image, 40, 400)])
    assert_allclose(turned, plain, atol=1e-3)
    assert_allclose(export, plain, atol=1e-3)


@pytest.mark.parametrize("name", ["chest-levels", "colon-histology"])
def test_real_intruders_rank_first_and_a_real_set_is_clean(shared, name):
    own = load_folder(shared / "data" / name).images[::2]
    intruders = load_folder(shared / "data/chest-xray").images[:2]
    oddness = OddImageDetector().fit([*intruders, *own]).oddness_
    assert set(np.argsort(-oddness)[:2]) == {0, 1}
    assert np.mean(oddness[2:] > 1) <= 0.01
