"""Synthetic CT slices."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch, check_random_state

from ..utils.validation import check_choice, check_integer
from ._anatomy import AIR, FAT, LEVELS, MUSCLE, Part, paint
from ._lesions import add_lesions

_N_FOLDS = 5


def make_phantoms(
    *,
    n_patients: int = 8,
    n_levels: int = 5,
    n_slices: int = 3,
    size: int = 128,
    lesions: bool = False,
    random_state: Any = 0,
) -> Bunch:
    """Make CT-like slices of several body levels in several patients.

    Patients differ in build, fat, posture, contrast, noise and the place of each organ. The
    slices are for demonstrations and tests: scores on them say nothing about real scans.

    Parameters
    ----------
    n_patients : int, default=8
        The number of patients.
    n_levels : int, default=5
        The number of levels, which are the labels: the first so many of neck, shoulders, lungs,
        heart, liver, kidneys and pelvis.
    n_slices : int, default=3
        The number of slices of each level in each patient.
    size : int, default=128
        The rows and columns of a slice, at least 8.
    lesions : bool, default=False
        Draw a lesion into every second slice, at a random place in its soft tissue: an abscess, a
        calcified mass or a lipoma. The anatomy stays the same.
    random_state : int, RandomState or None, default=0
        The seed.

    Returns
    -------
    sklearn.utils.Bunch
        As :func:`load_folder` gives it, but ``images`` is an int16 array of Hounsfield units, of
        shape (n_patients * n_levels * n_slices, size, size). ``folds`` keeps patients apart. With
        ``lesions``, the further field ``lesions`` lists the ``image`` (its number), the ``box``
        and the ``label`` of each.

    Examples
    --------
    >>> from sklearn_medcbir.datasets import make_phantoms
    >>> data = make_phantoms(n_patients=2, n_levels=3, n_slices=1, size=64)
    >>> data.images.shape, data.target[:3].tolist()
    ((6, 64, 64), ['neck', 'shoulders', 'lungs'])
    """
    check_integer("n_patients", n_patients)
    check_integer("n_levels", n_levels, maximum=len(LEVELS))
    check_integer("n_slices", n_slices)
    check_integer("size", size, minimum=8)
    check_choice("lesions", lesions, (False, True))
    random = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    levels = list(LEVELS)[:n_levels]
    images = np.empty((n_patients, n_levels, n_slices, size, size), np.int16)
    for scans, own in zip(images, random.spawn(n_patients), strict=True):
        _scan_patient(scans, levels, own)
    patients = np.repeat(np.arange(n_patients), n_levels * n_slices)
    slices = images.reshape(-1, size, size)
    found = {"lesions": add_lesions(slices, random)} if lesions else {}
    groups = np.array([f"phantom-{patient + 1:02}" for patient in patients], dtype=object)
    return Bunch(
        images=slices,
        target=np.tile(np.repeat(levels, n_slices), n_patients),
        groups=groups,
        patients=groups.copy(),
        folds=patients % _N_FOLDS,
        splits=np.full(len(slices), None),
        metadata={},
        n_patients=n_patients,
        label_source="the synthetic body levels",
        masks=[],
        skipped=[],
        failed={},
        missing=[],
        notes=[],
        **found,
    )


def _scan_patient(scans: np.ndarray, levels: list[str], random: np.random.Generator) -> None:
    """Fill ``scans``, of shape (levels, slices, size, size), with one patient."""
    build = random.uniform(0.86, 1.04) * random.uniform(0.94, 1.06, 2)
    shift, tilt = random.normal(0, 0.02, 2), random.normal(0, 0.05)
    fat, contrast, noise = random.uniform((0.02, 0.6, 8), (0.11, 1.3, 22))
    turn = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
    for slices, level in zip(scans, levels, strict=True):
        width, height, organs = LEVELS[level]
        body = [Part(FAT, 0, 0, width + fat, height + fat), Part(MUSCLE, 0, 0, width, height)]
        parts = np.array(body + organs)
        parts[(parts[:, 0] > MUSCLE) & (parts[:, 0] < 250), 0] *= contrast
        _vary(parts[len(body) :], 1.0, random)
        for image in slices:
            posed = parts.copy()
            _vary(posed[len(body) :], 0.4, random)
            posed[:, 1:3] = (posed[:, 1:3] * build) @ turn.T + shift
            posed[:, 3:5] *= build
            posed[:, 5] += tilt
            canvas = np.full(image.shape, AIR, np.float32)
            for part in posed.tolist():
                paint(canvas, Part(*part))
            canvas += noise * random.standard_normal(image.shape, np.float32)
            image[...] = np.rint(canvas.clip(min=-1024))


def _vary(parts: np.ndarray, amount: float, random: np.random.Generator) -> None:
    parts[:, 1:3] += random.normal(0, 0.01 * amount, (len(parts), 2))
    parts[:, 3:5] *= 1 + amount * random.uniform(-0.13, 0.1, (len(parts), 2))
    parts[:, 5] += random.normal(0, 0.08 * amount, len(parts))
