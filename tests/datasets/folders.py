"""Small files, from which the tests build folders."""

import nibabel
import numpy as np
from PIL import Image

from ..io.files import dicom, noise, save


def _new(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def picture(path, pixels=None):
    """A noisy picture, which differs from name to name."""
    if pixels is None:
        pixels = np.random.default_rng(list(str(path).encode())).integers(256, size=(24, 32))
    Image.fromarray(np.asarray(pixels, np.uint8)).save(_new(path))
    return path


def mask(path, box=(4, 6, 12, 20)):
    pixels = np.zeros((24, 32))
    pixels[box[0] : box[2], box[1] : box[3]] = 255
    return picture(path, pixels)


def volume(path, voxels=None):
    """A volume that reads as ``voxels``, of shape (frames, rows, cols)."""
    if voxels is None:
        voxels = np.random.default_rng(0).integers(900, size=(2, 24, 32))
    stored = np.asarray(voxels, np.int16)[:, ::-1, ::-1].T
    nibabel.save(nibabel.Nifti1Image(stored, np.eye(4)), _new(path))
    return path


def label_volume(path):
    voxels = np.zeros((2, 24, 32))
    voxels[:, 4:12, 6:20], voxels[1, 6:9, 8:12] = 1, 4
    return volume(path, voxels)


def slice_(path, **tags):
    return save(dicom(noise((24, 32)), **tags), _new(path))


def table(path, *lines):
    _new(path).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def summary(data):
    """Each file's label and patient, by its name."""
    names = [image.path.name for image in data.images]
    return dict(zip(names, zip(data.target, data.patients, strict=True), strict=True))
