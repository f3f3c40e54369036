import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sklearn_medcbir.neighbors import _screen, make_screen, prepare, top_k

KINDS = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "far from zero": lambda rng, shape: 1e4 + rng.random(shape),
    "tiny": lambda rng, shape: 1e-12 * rng.random(shape),
    "ties and blanks": lambda rng, shape: rng.random(shape) < 0.01,
    "copies": lambda rng, shape: rng.random((5, shape[1]))[rng.integers(5, size=shape[0])],
    "uneven": lambda rng, shape: rng.random(shape) * 10.0 ** rng.integers(-4, 4, shape[1]),
}


def screen_of(gallery, metric):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_screen, "_FEWEST_VALUES", 0)
        return make_screen(gallery, metric, n_jobs=2)


@pytest.mark.parametrize("kind", KINDS)
@given(
    st.integers(0, 99),
    st.sampled_from(["l2", "cosine"]),
    st.sampled_from([32, 65, 200]),
    st.integers(1, 30),
    st.sampled_from([0, 0.004, 0.5, 1]),
)
def test_a_screen_changes_no_answer(kind, seed, metric, width, k, share):
    rng = np.random.default_rng(seed)
    gallery = prepare(KINDS[kind](rng, (1500, width)), metric)
    queries = np.vstack([gallery[:1], prepare(KINDS[kind](rng, (2, width)), metric)])
    filters = {
        "allowed": rng.random(1500) < share,
        "gallery_groups": rng.integers(3, size=1500),
        "query_groups": np.arange(3),
    }
    screened = top_k(queries, gallery, k, metric, screen=screen_of(gallery, metric), **filters)
    assert_array_equal(screened, top_k(queries, gallery, k, metric, **filters))


def test_the_least_distances_are_true_and_close():
    vectors = prepare(np.random.default_rng(0).standard_normal((2001, 100)), "l2")
    true = np.linalg.norm(vectors[1:] - vectors[0], axis=1)
    least = screen_of(vectors[1:], "l2").least_distances(vectors[0], 2)
    assert (least <= true).all()
    assert (least > 0.8 * true).all()


def test_the_screen_of_another_gallery_is_refused():
    gallery = prepare(np.eye(64), "l2")
    with pytest.raises(ValueError, match="another gallery"):
        top_k(gallery[:1], gallery[1:], 1, "l2", screen=screen_of(gallery, "l2"))
