import nrrd
import numpy as np
import pytest

from sklearn_medcbir.io import read_details


@pytest.mark.parametrize(("unit", "millimetres"), [("cm", 10), ("um", 1e-3), ("nm", 1e-6)])
def test_spacing_is_given_in_millimetres(tmp_path, unit, millimetres):
    header = {"space directions": 2 * np.eye(3), "space units": [unit] * 3}
    nrrd.write(str(tmp_path / "x.nrrd"), np.zeros((4, 4, 4), np.uint8), header)
    assert read_details(tmp_path / "x.nrrd")[0].spacing == pytest.approx((2 * millimetres,) * 2)
