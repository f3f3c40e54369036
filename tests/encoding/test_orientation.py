import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_medcbir import OrientationPooling, ScatteringTransformer


def test_pooling_equals_sums_over_named_paths():
    paths = ScatteringTransformer(n_scales=3, n_orientations=4, orders=(0, 1, 2)).paths_
    maps = np.random.default_rng(0).random((1, len(paths), 2, 3))
    of = dict(zip(paths, maps[0], strict=True))
    angles, pairs = range(4), [(0, 1), (0, 2), (1, 2)]

    def second(j, k, weight):
        terms = [weight(a - b) * of[(j, a), (k, b)] for a in angles for b in angles]
        return np.mean(terms, axis=0)

    first = [np.mean([of[((j, a),)] for a in angles], axis=0) + 0.001 for j in range(3)]
    arrows = [np.mean([1j**a * of[((j, a),)] for a in angles], axis=0) / first[j] for j in range(3)]
    energy = {pair: second(*pair, lambda _: 1) + 0.0003 for pair in pairs}
    expected = [
        of[()],
        *np.log(first),
        *np.abs(arrows),
        *(np.log(energy[j, k] / first[j]) for j, k in pairs),
        *(second(*pair, lambda turn: np.cos(turn * np.pi / 2)) / energy[pair] for pair in pairs),
    ]
    pooling = OrientationPooling(n_scales=3, n_orientations=4, floor=0.001)
    assert_allclose(pooling.transform(maps)[0], expected, atol=1e-5)
    directions = pooling.set_params(output="direction").transform(maps)[0]
    assert_allclose(directions[::2] + 1j * directions[1::2], arrows, atol=1e-5)


def test_turning_stripes_changes_only_their_direction():
    stripes = np.tile(np.sin(0.7 * np.arange(96)), (96, 1))
    maps = ScatteringTransformer(orders=(0, 1, 2)).transform([stripes, stripes.T])
    across, down = OrientationPooling().transform(maps)[..., 6, 6]
    assert_allclose(across, down, atol=1e-2)
    across, down = OrientationPooling(output="direction").transform(maps)[..., 6, 6]
    assert np.abs(across).max() > 0.5
    assert_allclose(across, -down, atol=1e-2)


def test_other_orders_are_refused():
    with pytest.raises(ValueError, match=r"384 paths.*orders=\(0, 1\)"):
        OrientationPooling().transform(np.ones((1, 384, 2, 2)))
