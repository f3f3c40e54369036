import pytest

from sklearn_medcbir.metrics import located_precision

TRUTH = [(0, (0, 0, 10, 10), "cyst"), (0, (20, 20, 30, 30), "mass"), (1, None, ("cyst", "scar"))]


@pytest.mark.parametrize(
    ("frame", "box", "right"),
    [
        (0, (0, 0, 5, 5), 1),
        (0, (0, 0, 4, 6), 0),
        (0, (0, 0, 20, 21), 0),
        (0, (20, 20, 30, 30), 0),
        (1, (50, 50, 51, 51), 1),
        (2, (0, 0, 10, 10), 0),
    ],
)
def test_a_hit_needs_a_quarter_of_the_union_with_a_box_of_its_label(frame, box, right):
    assert located_precision(["cyst"], [[frame]], [[box]], TRUTH) == right


def test_each_label_counts_alike_and_an_unlabelled_query_not_at_all():
    labels, boxes = ["cyst", "cyst", "cyst", "mass", None], [[(0, 0, 10, 10)]] * 5
    assert located_precision(labels, [[0]] * 5, boxes, TRUTH) == 0.5


def test_input_that_does_not_fit_is_explained():
    with pytest.raises(ValueError, match=r"\(n_queries, k, 4\)"):
        located_precision(["cyst"], [[0]], [(0, 0, 5, 5)], TRUTH)
    with pytest.raises(ValueError, match="both as text"):
        located_precision([1], [[0]], [[(0, 0, 5, 5)]], TRUTH)
