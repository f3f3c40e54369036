import shutil

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from sklearn_medcbir import HistogramIntersectionNeighbors, ImageIndex, make_retriever
from sklearn_medcbir.index import SearchWarning
from sklearn_medcbir.io import Scan
from tests.index.helpers import Centre, write_png

N = 120
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.integers(200, size=(N, 16, 16), dtype=np.uint8)
PATIENTS = np.arange(N) // 2
LABELS = RANDOM.integers(3, size=N // 2)[PATIENTS]


def build(path, images, patients=PATIENTS, metric="l2"):
    retriever = make_retriever("lbp", supervised=True, n_jobs=1).set_params(
        neighbors__metric=metric
    )
    return ImageIndex.build(path, images, retriever, labels=LABELS, patients=patients)


def agreement(results, labels=LABELS):
    pairs = zip(results, labels, strict=True)
    return np.mean([match.label == label for matches, label in pairs for match in matches])


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return build(tmp_path_factory.mktemp("noise") / "x.idx", NOISE)


def test_labels_of_pure_noise_agree_by_chance_alone(index):
    assert agreement(index.search(NOISE, 5, other_patients=True)) < 0.45
    items = index.items([record["id"] for record in index.records()])
    assert agreement(index.search(items, 5, other_patients=True)) < 0.45


@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_an_indexed_image_of_an_unknown_patient_is_held_out_too(tmp_path, metric):
    assert agreement(build(tmp_path / "x.idx", NOISE, None, metric).search(NOISE, 5)) < 0.45


def test_a_new_image_of_a_known_patient_is_held_out(index):
    results = [
        index.search([NOISE[at] + 1], 5, patient=PATIENTS[at], other_patients=True)[0]
        for at in range(0, N, 2)
    ]
    assert agreement(results, LABELS[::2]) < 0.5


def test_a_copy_and_a_removed_image_are_held_out(tmp_path):
    files = [write_png(tmp_path / "a" / f"{at}.png", at, 16) for at in range(N)]
    index = build(tmp_path / "x.idx", files)
    copies = sorted(
        shutil.copytree(tmp_path / "a", tmp_path / "b").iterdir(), key=lambda p: int(p.stem)
    )
    assert agreement([matches[1:] for matches in index.search(copies, 6)]) < 0.5
    index.remove(files[:40])
    assert agreement(index.search(files[:40], 5), LABELS[:40]) < 0.5


def test_a_scan_is_held_out(index):
    scans = [Scan(NOISE[at : at + 2]) for at in range(0, N, 2)]
    assert agreement(index.search(scans, 5, other_patients=True), LABELS[::2]) < 0.5


def test_true_labels_still_teach(tmp_path):
    # Faint stripes in the direction of the class, which the noise hides from a plain search.
    stripes = np.stack(
        [np.indices((16, 16))[0], np.indices((16, 16))[1], np.indices((16, 16)).sum(0)]
    )
    images = NOISE + (40 * (stripes % 2)).astype(np.uint8)[LABELS]
    plain = ImageIndex.build(tmp_path / "p.idx", images, "lbp", labels=LABELS, patients=PATIENTS)
    before = agreement(plain.search(images, 5, other_patients=True))
    after = agreement(build(tmp_path / "x.idx", images).search(images, 5, other_patients=True))
    assert after > max(before + 0.03, 0.8)


def test_a_step_that_cannot_leave_a_patient_out_says_so(tmp_path):
    steps = (
        make_retriever("lbp", n_jobs=1)[0],
        Centre(),
        HistogramIntersectionNeighbors(metric="l2"),
    )
    index = ImageIndex.build(tmp_path / "x.idx", NOISE, make_pipeline(*steps), labels=LABELS)
    with pytest.warns(SearchWarning, match="may have learnt from the labels"):
        index.search(NOISE[:1])
    assert index.search([NOISE[0] + 1])[0].notes == []
