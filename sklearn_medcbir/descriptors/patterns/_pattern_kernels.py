"""The loops that all local patterns share."""

import numpy as np

from ...utils.jit import kernel

BLOCK = 32


@kernel()
def count(codes: np.ndarray, rows: int, cols: int, border: int, counts: np.ndarray) -> None:
    """Add the codes of each image to its row of ``counts``.

    ``codes`` holds images of ``rows`` by ``cols`` end to end. The last ``border`` rows and
    columns of each are left out.
    """
    for image in range(len(counts)):
        histogram = counts[image]
        for row in range(image * rows, (image + 1) * rows - border):
            line = codes[row * cols : (row + 1) * cols - border]
            done = 0
            while done + BLOCK <= len(line):
                # In a flat region each increment would wait for the one before it.
                first = line[np.uintp(done)]
                differences = 0
                if first == line[np.uintp(done + BLOCK - 1)]:
                    for at in range(BLOCK):
                        differences |= line[np.uintp(done + at)] ^ first
                else:
                    differences = 1
                if differences:
                    for at in range(BLOCK):
                        histogram[line[np.uintp(done + at)]] += 1
                else:
                    histogram[first] += BLOCK
                done += BLOCK
            for at in range(done, len(line)):
                histogram[line[np.uintp(at)]] += 1


@kernel()
def copy_whole_numbers(values: np.ndarray, limit: int, out: np.ndarray) -> bool:
    """Copy floats to the integers ``out``; False if one has a fraction or exceeds ``limit``."""
    bound = values.dtype.type(limit)
    for start in range(0, len(values), 2048):
        source, target = values[start : start + 2048], out[start : start + 2048]
        exact = True
        for at in range(len(source)):
            value = source[at]
            exact &= (np.floor(value) == value) & (abs(value) <= bound)
            target[at] = np.int32(value)
        if not exact:
            return False
    return True
