"""The orientation that cameras and scanners record beside the pixels."""

import struct

import numpy as np

UPRIGHT = 1
ORIENTATION_TAG = 0x0112


def exif_orientation(exif: bytes | None) -> int:
    if not exif:
        return UPRIGHT
    from PIL.Image import Exif

    tags = Exif()
    try:
        tags.load(exif)
    except (SyntaxError, ValueError, struct.error):
        return UPRIGHT  # Broken notes are no reason to refuse sound pixels.
    return tags.get(ORIENTATION_TAG, UPRIGHT)


def upright_shape(rows: int, cols: int, orientation: int) -> tuple[int, int]:
    return (cols, rows) if orientation in (5, 6, 7, 8) else (rows, cols)


def turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)
