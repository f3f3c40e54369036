import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_medcbir.datasets import make_phantoms
from sklearn_medcbir.io import Region
from sklearn_medcbir.regions import BoxFinder, Example, describe_frame, summarize

from .shapes import box_of, region, scattered, scene

KINDS = np.array(["disc", "ring", "cross"] * 20)
REGIONS = scattered(KINDS)
MAPS = np.stack([describe_frame(each.image) for each in REGIONS])
RING = Example.of(region(("ring", 80, 80, 12), seed=99))


def find(query=RING, k=5, maps=MAPS, **options):
    return BoxFinder(summarize(maps)).find(query, k, maps.take, **options)


def test_the_same_shape_is_found_wherever_it_lies():
    rows, distances, boxes = find(k=20)
    assert set(KINDS[rows]) == {"ring"}
    assert_allclose(boxes, [REGIONS[row].box for row in rows], atol=3)
    assert_array_equal(distances, np.sort(distances))


@pytest.mark.parametrize("radius", [14, 20, 28])
@pytest.mark.parametrize("size", [(160, 160), (100, 160), (160, 90)])
def test_a_match_has_the_size_and_the_place_that_it_has_there(radius, size):
    shape = "ring", 55, 41, radius
    twice_as_fine = scene(shape, size=size).repeat(2, 0).repeat(2, 1)
    query = Example.of(region(("ring", 80, 100, 20)))
    found = find(query, 1, np.append(MAPS[KINDS == "cross"], describe_frame(twice_as_fine)))
    assert_allclose(found.boxes[0] / 2, box_of(shape), atol=3)


@pytest.mark.parametrize("box", [(0, 0, 128, 128), (70, 50, 76, 57), (30, 20, 100, 60)])
def test_a_copy_comes_first_in_its_place(box):
    images = make_phantoms(n_patients=2, n_slices=2).images
    maps = np.stack([describe_frame(image) for image in images])
    rows, distances, boxes = find(Example(maps[7], box), 2, maps)
    assert rows[0] == 7
    assert distances[0] < 0.02 < distances[1]
    assert_allclose(boxes[0], box, atol=1)


def test_a_shortlist_reads_fewer_maps_and_finds_the_same_kind():
    maps = np.concatenate([MAPS[KINDS != "ring"].repeat(8), MAPS[KINDS == "ring"][:3]])
    finder, read = BoxFinder(summarize(maps)), []
    exact = finder.find(RING, 3, maps.take, shortlist=None)
    found = finder.find(RING, 3, lambda rows: read.extend(rows) or maps[rows], shortlist=12)
    assert len(set(read)) == 96
    assert set(found.rows) == set(exact.rows) == {320, 321, 322}


def test_filters_and_groups_apply_before_the_shortlist():
    rings = KINDS == "ring"
    assert not rings[find(allowed=~rings, shortlist=1, k=2).rows].any()
    groups = np.where(rings, 0, np.arange(len(KINDS)))
    rows = find(groups=groups, shortlist=1, k=4).rows
    assert rings[rows].tolist() == [True, False, False, False]
    assert len(find(allowed=np.arange(60) < 2).rows) == 2
    assert find(allowed=np.zeros(60, bool)).boxes.shape == (0, 4)


def test_neither_threads_nor_the_order_of_the_maps_change_the_answer():
    maps = np.concatenate([MAPS, [describe_frame(each.image) for each in scattered(KINDS[:9], 1)]])
    first, second = find(maps=maps), find(maps=maps[::-1], n_jobs=2)
    assert_array_equal(first.rows, len(maps) - 1 - second.rows)
    assert_allclose(first.distances, second.distances, atol=1e-5)


def test_marks_steer_the_search():
    discs, crosses = ([Example.of(each) for each in REGIONS[at::3][:2]] for at in (0, 2))
    others = KINDS != "ring"
    assert set(KINDS[find(allowed=others).rows]) == {"disc"}
    assert set(KINDS[find(allowed=others, like=crosses).rows]) == {"cross"}
    assert set(KINDS[find(allowed=others, unlike=discs).rows]) == {"cross"}


def test_surroundings_place_a_box_of_plain_tissue():
    data = make_phantoms(n_patients=12, n_slices=1)
    maps = np.stack([describe_frame(image) for image in data.images])
    between_lungs = Example(maps[2], (72, 56, 78, 62))
    others = data.groups != data.groups[2]
    found = [find(between_lungs, 8, maps, allowed=others, surroundings=s) for s in (None, 0)]
    auto, alone = (np.abs(each.boxes - between_lungs.box).max() for each in found)
    assert auto < 8 < alone


def test_a_box_finer_than_the_maps_gets_a_warning():
    with pytest.warns(UserWarning, match="Draw a larger box"):
        find(Example.of(Region(np.eye(1000), (500, 500, 504, 504))))
