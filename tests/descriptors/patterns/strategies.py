"""Images full of ties, in every dtype and at every scale."""

import numpy as np
from hypothesis import strategies as st

DTYPES = ["uint8", "int16", "uint16", "int32", "float32", "float64"]


@st.composite
def images(draw, min_side=3, extra=5, bits=32):
    """Whole numbers of at most `bits` bits: a few neighbouring levels, a few far ones, or noise."""
    dtype = np.dtype(draw(st.sampled_from(DTYPES)))
    limits = np.iinfo(dtype if dtype.kind != "f" else np.int32)
    reach = 2 ** draw(st.sampled_from([b for b in (3, 8, 11, 14, 16, 24, 32) if b <= bits]))
    low, high = max(limits.min, -reach), min(limits.max, reach - 1)
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = rng.integers(min_side, min_side + extra + 1, 2)
    levels = {
        "top": high - np.arange(3),
        "bottom": low + np.arange(7),
        "extremes": [low, 0, high],
        "noise": rng.integers(low, high + 1, 200),
    }[draw(st.sampled_from(["top", "bottom", "extremes", "noise"]))]
    return rng.choice(levels, shape).astype(dtype)
