"""Laying one picture on another."""

import numpy as np

from ._grey import from_pixels, resized, shape_within, to_pixels
from ._kernels import blur, sample

_SIDE = 112
_MOST_STEPS = 8
_LEAST_CORRELATION = 0.35
_MARGIN = 2


def warp(
    image: np.ndarray, to_image: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The image as seen from a picture of ``shape`` through a map, and where it covers that."""
    pixel_map = to_pixels(image.shape) @ to_image @ from_pixels(shape)
    grid = np.indices(shape, np.float32).reshape(2, -1)
    values = sample(np.ascontiguousarray(image)[None], np.zeros(1, np.intp), pixel_map[None], grid)
    inside = np.ones(grid.shape[1], bool)
    for line, length in zip(pixel_map[:2].astype(np.float32), image.shape, strict=True):
        inside &= np.abs(line[:2] @ grid + (line[2] - (length - 1) / 2)) < length / 2 - _MARGIN
    return values.reshape(shape), inside.reshape(shape)


def refine(fixed: np.ndarray, moving: np.ndarray, guess: np.ndarray) -> np.ndarray | None:
    """Improve a map from ``fixed`` to ``moving``, whose pixels must be of about one size.

    This is the inverse compositional form of Lucas and Kanade's method. Gives None if the pictures
    turn out to have little in common.
    """
    scale = shape_within(fixed.shape, _SIDE)[0] / len(fixed)
    fixed, moving = (_relief(resized(one, scale * np.array(one.shape))) for one in (fixed, moving))
    grid = np.ones((3, *fixed.shape), np.float32)
    grid[:2] = np.indices(fixed.shape)
    jacobian = (np.array(np.gradient(fixed))[:, None] * grid).reshape(6, -1)
    pixels = to_pixels(fixed.shape)
    for n_steps in range(_MOST_STEPS):
        moved, inside = warp(moving, guess, fixed.shape)
        moved, seen = moved * inside, fixed * inside
        correlation = np.vdot(moved, seen) / (np.linalg.norm(moved) * np.linalg.norm(seen) + 1e-9)
        if n_steps >= 2 and abs(correlation) < _LEAST_CORRELATION:
            return None
        error = (moved * np.sign(correlation) - seen).ravel()  # A negative is a copy too.
        weighted = jacobian * (inside.ravel() / (1 + 8 * error * error))  # Text pulls little.
        step = np.zeros((3, 3))
        products = (weighted @ jacobian.T).astype(np.float64)
        step[:2] = np.linalg.lstsq(products, weighted @ error)[0].reshape(2, 3)
        if np.abs(step[:, :2]).max() > 0.2:
            return None
        guess = guess @ from_pixels(fixed.shape) @ np.linalg.solve(np.eye(3) + step, pixels)
        if np.abs(step @ pixels).sum(axis=1).max() < 0.04:  # No pixel has moved further.
            break
    return guess


def _relief(image: np.ndarray) -> np.ndarray:
    """The image's detail at the same contrast everywhere, which a window or a gamma keeps."""
    smooth = blur(image, 0.8)
    detail = smooth - blur(smooth, 3.0)
    return detail / np.sqrt(blur(detail * detail, 4.0) + np.float32(0.005**2))
