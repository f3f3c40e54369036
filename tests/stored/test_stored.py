"""What users stored with a release still opens, and gives the same answers."""

import json
import shutil

import joblib
import pytest
import sklearn
from numpy.testing import assert_allclose

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.index.store import FORMAT_VERSION

from .write import FAMILIES, HERE, PHANTOMS, index_answers, pipeline_answers, queries_for


def stored(pattern):
    paths = sorted(HERE.glob(f"format-*/{pattern}"))
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


def check(path, answer):
    if "deep" in path.name:
        pytest.importorskip("transformers")
    expected = json.loads(path.with_name(f"{path.name}.json").read_text())
    # Rounding on another processor may move a descriptor or two of HCSC's 384 to another word.
    allowed = 6e-3 if "hcsc" in path.name else 1e-3
    assert_allclose(answer(queries_for(path)), expected, atol=allowed)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_family_is_stored_in_every_format(version):
    folder = HERE / f"format-{version}"
    assert {path.stem for path in folder.glob("*.idx")} == FAMILIES.keys()
    assert {path.name.partition("@")[0] for path in folder.glob("*.joblib")} == FAMILIES.keys()


@stored("*.idx")
def test_an_index_answers_keeps_its_details_and_can_grow(path, tmp_path):
    copy = shutil.copy(path, tmp_path)
    check(path, lambda queries: index_answers(ImageIndex.open(copy), queries))
    index, query = ImageIndex.open(copy), queries_for(path)[:1]
    [matches] = index.search(query, k=12)
    assert len({(match.patient, match.label) for match in matches}) == 12
    assert index.update(query, labels=[matches[0].label]).added == 1
    assert index.info()["format_version"] == FORMAT_VERSION
    check(path, lambda queries: [row[:12] for row in index_answers(index, queries)])


@stored(f"*@{sklearn.__version__}.joblib")
def test_a_pipeline_answers_under_the_scikit_learn_that_saved_it(path):
    check(path, lambda queries: pipeline_answers(joblib.load(path), queries))


@stored("lrp.idx")
def test_a_stored_array_is_still_known_by_its_pixels(path, tmp_path):
    index, [image] = ImageIndex.open(shutil.copy(path, tmp_path)), PHANTOMS.images[:1]
    assert len(index.search([image], k=12)[0]) == 11
    assert (index.update([image]).added, index.remove([image])) == (0, 1)
