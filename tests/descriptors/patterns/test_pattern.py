"""What the base gives every pattern, and a user's own."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import sklearn_medcbir as medcbir
from sklearn_medcbir.descriptors import LocalPattern, pack_bits
from sklearn_medcbir.descriptors.patterns import _pattern
from tests.descriptors.patterns import reference

PATTERNS = [
    medcbir.LocalRadonPattern(),
    medcbir.LocalRadonPattern(binarization="median"),
    medcbir.LocalBinaryPattern(),
    medcbir.LocalBinaryPattern(n_points=24, radius=2, ring="circular", bins="uniform"),
    medcbir.LocalTernaryPattern(),
    medcbir.LocalDerivativePattern(),
    medcbir.LocalTetraPattern(bins="uniform"),
    medcbir.LocalTernaryCooccurrencePattern(),
    medcbir.LocalMeshPattern(),
    medcbir.LocalWaveletPattern(),
    medcbir.SphericalTernaryPattern(),
    medcbir.EncodedLocalProjections(stride=3),
]
each_pattern = pytest.mark.parametrize("pattern", PATTERNS, ids=lambda p: type(p).__name__)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape)


@each_pattern
def test_an_image_does_not_depend_on_its_batch(pattern):
    a, b = noise(2, 13, 15)
    batch = [a / 1, b / 7, a * 2.0**20, b * 30.0 - 1000, noise(20, 11), b.astype(np.uint8), a]
    alone = np.vstack([pattern.transform([image]) for image in batch])
    assert alone.dtype == np.float32
    assert alone.shape[1] == len(pattern.get_feature_names_out())
    assert_allclose(alone.sum(axis=1), 1, rtol=1e-5)
    assert_array_equal(pattern.transform(batch), alone)
    assert_array_equal(pattern.transform(np.array(batch[:4])), alone[:4])
    assert_array_equal(clone(pattern).set_params(n_jobs=3).transform(batch), alone)


@each_pattern
def test_strips_add_up_to_the_whole_image(pattern, monkeypatch):
    images = noise(3, 170, 80).astype(float)
    images[:, 20:90, :70] = 9
    images[:, 100] += 0.25
    whole = pattern.transform(images)
    monkeypatch.setattr(_pattern, "PIXELS_AT_ONCE", 500)
    assert_array_equal(pattern.transform(images), whole)


@each_pattern
def test_dtype_and_memory_layout_do_not_matter(pattern):
    image = noise(14, 12)
    frozen = image.astype(np.int16)
    frozen.flags.writeable = False
    forms = [image.astype(dtype) for dtype in ("uint64", "float16", ">i2", ">f4")]
    forms += [np.asfortranarray(image), image.repeat(2, axis=1)[:, ::2], frozen, image.tolist()]
    for form in forms:
        assert_array_equal(pattern.transform([form]), pattern.transform([image]))
    assert_array_equal(*pattern.transform([image > 99, (image > 99).astype(int)]))


def test_flat_runs_are_counted_exactly():
    image = np.full((5, 200), 9)
    image[2, [20, 70, 71, 130]] = 200
    assert_allclose(medcbir.LocalRadonPattern().transform([image])[0], reference.lrp(image))


@each_pattern
@pytest.mark.parametrize(
    ("X", "message"),
    [([np.full((12, 12), np.nan)], "NaN"), (np.eye(12), "wrap it"), ([np.eye(2)], "pixels a side")],
)
def test_bad_images_are_refused(pattern, X, message):
    with pytest.raises(ValueError, match=message):
        pattern.transform(X)


@each_pattern
@pytest.mark.parametrize("value", ["nonsense", -1.5, (1, 0), [1, 2, -3]])
def test_a_bad_parameter_is_named(pattern, value):
    for name in pattern.get_params():
        with pytest.raises(ValueError, match=f"Got {name}"):
            clone(pattern).set_params(**{name: value}).fit([noise(12, 12)])


def test_too_many_plain_bins_are_refused():
    with pytest.raises(ValueError, match=r"24 bits.*'uniform'"):
        medcbir.LocalBinaryPattern(n_points=24).transform([noise(5, 5)])


class WithNumPy(LocalPattern):
    n_bits = 4

    def codes(self, at):
        ring = at.ring()
        return pack_bits(ring[k] - ring[k + 4] > 0 for k in range(4))


@numba.njit(nogil=True)
def compare_opposites(ring):
    codes = np.zeros(len(ring[0]), np.uint8)
    for pixel in range(len(codes)):
        for k in range(4):
            codes[pixel] |= (ring[k][pixel] > ring[k + 4][pixel]) << k
    return codes


class WithNumba(LocalPattern):
    n_bits = 4

    def codes(self, at):
        return compare_opposites(tuple(at.ring()))


@pytest.mark.parametrize("cls", [WithNumPy, WithNumba])
def test_a_user_adds_a_pattern_with_only_its_rule(cls):
    def rule(at):
        return [reference.code(at(o) > at(-o) for o in reference.RING[:4])]

    images = noise(3, 6, 9).astype(np.uint8)
    expected = [reference.describe(rule, image, 1, 16) for image in images]
    assert_allclose(cls(n_jobs=2).transform(images), expected, rtol=1e-6)
    assert clone(cls(bins="uniform")).fit_transform(images).shape == (3, 15)


def test_histograms_of_long_codes_stay_apart():
    class Twice(LocalPattern):
        margin, n_bits, n_histograms = 0, 16, 2

        def codes(self, at):
            return [at(0, 0).astype(int)] * 2

    assert_array_equal(np.flatnonzero(Twice().transform([[[65535]]])), [65535, 131071])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda at: np.full(len(at(0, 0)), 256), "n_bits=8 allows 0 to 255"),
        (lambda at: np.full(len(at(0, 0)), -1), "from -1"),
        (lambda at: at(0, 0), "float64 codes"),
        (lambda at: np.zeros(3, int), r"shape \(3,\)"),
        (lambda at: [at(0, 0) > 0] * 2, "n_histograms=1"),
        (lambda at: at(0, 2) > 0, "larger margin"),
        (lambda at: at(0, 0).fill(0), "read-only"),
    ],
)
def test_a_faulty_rule_is_told_what_is_wrong(rule, message):
    class Faulty(LocalPattern):
        codes = staticmethod(rule)

    with pytest.raises(ValueError, match=message):
        Faulty().transform([noise(6, 6) / 1])


def test_the_base_asks_for_a_rule():
    with pytest.raises(NotImplementedError, match="Write codes"):
        LocalPattern().transform([noise(6, 6)])
