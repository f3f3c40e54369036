import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_medcbir import (
    BatchedTransformer,
    BlockBalancer,
    BlockSelector,
    BlockUnion,
    IntensityHistogram,
    LocalQuantiles,
)

IMAGES = np.random.default_rng(0).random((7, 16, 16), dtype=np.float32)


def union():
    inner = BlockUnion([("cells", LocalQuantiles()), ("pixels", "passthrough")])
    return BlockUnion([("histogram", IntensityHistogram()), ("inner", inner), ("unused", "drop")])


def test_blocks_keep_their_names_and_shapes_through_batches_and_the_cache(tmp_path):
    for _ in range(2):
        blocks = BatchedTransformer(union(), batch_size=3, memory=tmp_path).transform(IMAGES)
        assert blocks.dtype.names == ("histogram", "cells", "pixels")
        assert_array_equal(blocks["cells"], LocalQuantiles().transform(IMAGES))
        assert_array_equal(BlockSelector(names=["pixels"]).transform(blocks), IMAGES)


def test_a_blocks_parameters_can_be_set():
    blocks = union().set_params(histogram__n_bins=5).fit_transform(IMAGES)
    assert blocks["histogram"].shape == (7, 5)


def test_errors_name_the_blocks():
    blocks = union().transform(IMAGES)
    with pytest.raises(ValueError, match=r"\['cell'\].*'cells'"):
        BlockSelector(names=["cell"]).transform(blocks)
    with pytest.raises(ValueError, match=r"'cells': \(3, 2, 2\).*one grid"):
        BlockSelector().transform(blocks)
    with pytest.raises(ValueError, match="learns from data"):
        BlockUnion([("balance", BlockBalancer())]).fit(IMAGES)
