import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold

from sklearn_medcbir.datasets import make_phantoms
from sklearn_medcbir.io import Region
from sklearn_medcbir.regions import RegionMatcher

from .shapes import scattered, scene

KINDS = ["disc", "ring", "cross"] * 4
REGIONS = scattered(KINDS)
GROUPS = np.repeat(["a", "b", "c", "d"], 3)


@pytest.fixture(scope="module")
def matcher():
    return RegionMatcher(n_neighbors=3).fit(REGIONS, KINDS, GROUPS)


def test_a_query_gets_its_kind_from_other_patients(matcher):
    distances, indices, boxes = matcher.kneighbors(REGIONS[:2], groups=["a", "a"])
    assert (distances.shape, boxes.shape) == ((2, 3), (2, 3, 4))
    assert np.sort(indices).tolist() == [[3, 6, 9], [4, 7, 10]]
    assert matcher.kneighbors(REGIONS[:2], 1, return_distance=False)[0].tolist() == [[0], [1]]


def test_the_score_needs_the_right_label_in_the_right_place(matcher):
    assert matcher.score(REGIONS[:2], ["disc", "cross"], GROUPS[:2]) == 0.5
    misplaced = [Region(each.image, (0, 0, 5, 5)) for each in REGIONS]
    assert RegionMatcher(n_neighbors=3).fit(misplaced, KINDS).score(REGIONS[:1], ["disc"]) == 0
    whole = [each.image for each in REGIONS]
    assert RegionMatcher(n_neighbors=3).fit(whole, KINDS).score(REGIONS[:1], ["disc"]) == 1


def test_a_frame_with_several_regions_is_one_hit():
    stack = np.stack([each.image for each in REGIONS[:2]])
    regions = [Region(stack[at], (0, 0, 9, side)) for at in (0, 1) for side in (5, 9)]
    _, indices, _ = RegionMatcher(n_neighbors=2).fit(regions).kneighbors(REGIONS[1:2])
    assert indices.tolist() == [[2, 0]]


def test_a_grid_search_finds_that_surroundings_mislead_for_lesions():
    data = make_phantoms(n_patients=4, n_slices=2, lesions=True)
    regions = [Region(data.images[at], box) for at, box, _ in data.lesions]
    at, _, labels = map(list, zip(*data.lesions, strict=True))
    grid = {"surroundings": [1.0, "auto"]}
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(RegionMatcher(n_neighbors=2), grid, cv=GroupKFold(2))
        search.fit(regions, labels, groups=data.groups[at])
    assert search.best_params_ == {"surroundings": "auto"}


def test_a_saved_matcher_gives_the_same_answers(matcher, tmp_path):
    joblib.dump(matcher, tmp_path / "matcher.joblib")
    loaded = joblib.load(tmp_path / "matcher.joblib", mmap_mode="r")
    for pair in zip(*(one.kneighbors(REGIONS[:1]) for one in (matcher, loaded)), strict=True):
        assert_array_equal(*pair)
    loaded.map_version_ = 0
    with pytest.raises(ValueError, match="Call fit again"):
        loaded.kneighbors(REGIONS[:1])


def test_a_box_outside_a_file_is_refused(matcher, tmp_path):
    Image.fromarray((255 * scene()).astype(np.uint8)).save(tmp_path / "query.png")
    with pytest.raises(ValueError, match="reaches outside its frame of 160 rows"):
        matcher.kneighbors([Region(tmp_path / "query.png", (150, 0, 170, 20))])


@pytest.mark.parametrize(
    ("queries", "options", "message"),
    [
        ([scene()], {}, "Pass io.Region"),
        ([], {}, "no queries"),
        (REGIONS[:1], {"n_neighbors": 10, "groups": ["a"]}, "only 9 outside its own group"),
        ([Region(np.full((9, 9), -1000), (0, 0, 5, 5))], {}, "only 0 have the query's unit, 'hu'"),
        (REGIONS[:1], {"groups": [1]}, "both as text"),
        (REGIONS[:2], {"like": REGIONS[2:3]}, "Pass a single query"),
        (REGIONS[:1], {"like": REGIONS[2:3], "unlike": REGIONS[2:3]}, "both as like and"),
    ],
)
def test_a_bad_query_is_explained(matcher, queries, options, message):
    with pytest.raises(ValueError, match=message):
        matcher.kneighbors(queries, **options)


def test_what_fit_did_not_get_is_asked_for():
    with pytest.raises(NotFittedError):
        RegionMatcher().kneighbors(REGIONS)
    plain = RegionMatcher().fit(REGIONS[:1])
    with pytest.raises(ValueError, match="no labels"):
        plain.score(REGIONS, KINDS)
    with pytest.raises(ValueError, match="Pass groups to fit"):
        plain.kneighbors(REGIONS, groups=GROUPS)


@pytest.mark.parametrize("name", RegionMatcher().get_params())
def test_a_bad_parameter_is_named(name):
    with pytest.raises(ValueError, match=name):
        RegionMatcher(**{name: -1.5}).fit(REGIONS)
