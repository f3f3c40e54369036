from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from pydicom import uid

from sklearn_medcbir.io import ImageReadError, read_image

from .files import dicom, noise, save

PICTURE = noise((160, 176))
FORMS = {
    "baseline": {},
    "colour": {"mode": "RGB"},
    "CMYK": {"mode": "CMYK"},
    "optimised": {"optimize": True},
    "progressive": {"progressive": True, "mode": "RGB"},
    "restarts": {"restart_marker_rows": 1},
    "short restarts": {"restart_marker_blocks": 2},
}
DAMAGE = {
    "a block is lost": lambda data: data[:2000] + data[4000:],
    "half is lost": lambda data: data[:1000] + data[len(data) // 2 :],
    "the end is lost": lambda data: data[:-3000] + data[-2:],
    "sectors are blank": lambda data: data[:2048] + bytes(4096) + data[6144:],
}


def encode(picture, mode="L", **options):
    Image.fromarray(picture).convert(mode).save(buffer := BytesIO(), "JPEG", **options)
    return buffer.getvalue()


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("form", FORMS)
def test_a_jpeg_that_has_lost_data_is_refused(tmp_path, form, damage):
    (tmp_path / "x.jpg").write_bytes(DAMAGE[damage](encode(PICTURE, **FORMS[form])))
    with pytest.raises(ImageReadError, match="damaged"):
        read_image(tmp_path / "x.jpg")


@pytest.mark.parametrize(
    ("syntax", "options"),
    [
        (uid.JPEGBaseline8Bit, {}),
        (uid.JPEGLosslessSV1, {"lossless": True, "predictor": 1}),
    ],
)
def test_so_is_a_frame_of_dicom(tmp_path, syntax, options):
    damaged = DAMAGE["half is lost"](imagecodecs.jpeg8_encode(PICTURE, **options))
    with pytest.raises(ImageReadError, match="damaged"):
        read_image(save(dicom(PICTURE, syntax=syntax, codec=lambda _: damaged), tmp_path / "x"))


@pytest.mark.parametrize("padding", [b"", bytes(700), b"\xff\xff"], ids=len)
@pytest.mark.parametrize("surround", [0, 128])
@pytest.mark.parametrize("form", FORMS)
def test_flat_areas_and_padding_are_no_damage(tmp_path, form, surround, padding):
    sound = encode(np.pad(PICTURE[:16, :16], 256, constant_values=surround), **FORMS[form])
    (tmp_path / "x.jpg").write_bytes(sound[:-2] + padding + sound[-2:])
    expected = Image.open(BytesIO(sound)).convert("RGB")
    assert_allclose(read_image(tmp_path / "x.jpg", color=True)[0], expected, atol=1)
