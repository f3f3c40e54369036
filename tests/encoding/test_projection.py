import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.ndimage import map_coordinates

from sklearn_medcbir import ProjectionCompressor


def project(maps, projection):
    return ProjectionCompressor(projection=projection).transform(maps)


@given(st.integers(1, 12), st.integers(1, 12))
def test_each_projection_is_the_sum_that_it_names(rows, cols):
    maps = np.random.default_rng(0).random((2, 3, rows, cols))
    assert_allclose(project(maps, "vertical"), maps.sum(axis=2), rtol=1e-5)
    assert_allclose(project(maps, "horizontal"), maps.sum(axis=3), rtol=1e-5)

    size = min(rows, cols)
    radius = (np.arange(size)[:, None] + 0.5) / size
    angle = 2 * np.pi * (np.arange(4 * size) + 0.5) / (4 * size)
    at = (
        (1 - radius * np.sin(angle)) * (rows - 1) / 2,
        (1 + radius * np.cos(angle)) * (cols - 1) / 2,
    )
    polar = map_coordinates(maps[1, 2], at, order=1).reshape(size, size, 4).mean(axis=2)
    assert_allclose(project(maps, "ring")[1, 2], polar.sum(axis=1), rtol=1e-5)
    assert_allclose(project(maps, "central")[1, 2], polar.sum(axis=0), rtol=1e-5)


def test_a_quarter_turn_keeps_the_rings_and_moves_the_sectors():
    maps = np.random.default_rng(0).random((1, 1, 16, 16))
    turned = np.rot90(maps, axes=(2, 3))
    assert_allclose(project(turned, "ring"), project(maps, "ring"), rtol=1e-5)
    assert_allclose(project(turned, "central"), np.roll(project(maps, "central"), 4), rtol=1e-5)


def test_images_in_place_of_maps_name_the_missing_step():
    with pytest.raises(ValueError, match=r"\(2, 8, 8\).*ScatteringTransformer"):
        project(np.zeros((2, 8, 8)), "ring")
