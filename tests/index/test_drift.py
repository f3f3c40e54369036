"""An index whose archive changes its kind is fitted again."""

import numpy as np
import pytest
from PIL import Image

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.datasets import load_folder, make_phantoms
from tests.index.helpers import small_hcsc


def save(folder, images):
    folder.mkdir(exist_ok=True)
    for at, image in enumerate(images):
        Image.fromarray(image.astype(np.uint8)).save(folder / f"{at}.png")
    return folder


def phantoms(seed):
    return make_phantoms(n_patients=4, size=32, random_state=seed).images.clip(-200, 310) / 2 + 100


@pytest.mark.parametrize("kind", ["same", "other"])
def test_the_images_tell_and_not_their_headers(tmp_path, kind):
    noise = np.random.default_rng(0).integers(256, size=(60, 32, 32))
    first = save(tmp_path / "first", phantoms(0))
    second = save(tmp_path / "second", phantoms(1) if kind == "same" else noise)
    index = ImageIndex.build(tmp_path / "x.idx", first, small_hcsc())
    assert index.update(second).n_fitted == (None if kind == "same" else 120)


def precision(index, data):
    """The mean precision at 10 of a set's images, in the whole index."""
    paths = {str(image.path) for image in data.images}
    items = index.items([record["id"] for record in index.records() if record["path"] in paths])
    found = zip(items, index.search(items, 10), strict=True)
    return np.mean([match.label == item.label for item, matches in found for match in matches])


@pytest.mark.filterwarnings("ignore::sklearn_medcbir.index.SearchWarning")
@pytest.mark.parametrize(
    "names",
    [
        ("brain-mri", "blood-cells"),
        ("chest-xray", "colon-histology"),
        ("colon-histology", "chest-levels"),
    ],
    ids="+".join,
)
def test_a_grown_index_of_real_images_scores_as_a_fresh_one(shared, tmp_path, names):
    first, second = (load_folder(shared / "data" / name) for name in names)
    images, labels = (
        [[*data[key][::2]] for data in (first, second)] for key in ("images", "target")
    )
    grown = ImageIndex.build(tmp_path / "grown.idx", images[0], labels=labels[0])
    grown.update(images[1], labels=labels[1])
    fresh = ImageIndex.build(
        tmp_path / "fresh.idx", images[0] + images[1], labels=labels[0] + labels[1]
    )
    for data in (first, second):
        assert precision(grown, data) == pytest.approx(precision(fresh, data), abs=0.02)
