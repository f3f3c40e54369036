"""The patterns as their definitions read: one pixel at a time, in Python's own numbers."""

import math
import statistics
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
from scipy.ndimage import gaussian_filter

RING = [1, 1 - 1j, -1j, -1 - 1j, -1, -1 + 1j, 1j, 1 + 1j]  # column + row * 1j
EAST, NORTH = RING[0], RING[2]


def code(bits):
    return sum(int(bit) << k for k, bit in enumerate(bits))


def describe(rule, image, margin, length):
    """Count the bins that `rule` names, given a function from an offset to the pixel there."""
    pixels, counts = image.tolist(), np.zeros(length)
    for row, col in product(*(range(margin, side - margin) for side in image.shape[:2])):
        for index in rule(lambda o, r=row, c=col: pixels[r + int(o.imag)][c + int(o.real)]):
            counts[index] += 1
    return counts / counts.sum()


def side_by_side(codes):
    return [256 * histogram + value for histogram, value in enumerate(codes)]


def lrp(image, binarization="minmax"):
    def rule(at):
        a, b, c, d, e, f, g, h, i = (at(col + row * 1j) for row in (-1, 0, 1) for col in (-1, 0, 1))
        sums = [a + b + c, d + e + f, g + h + i, b + d, c + e + g, f + h]
        sums += [a + d + g, b + e + h, c + f + i, b + f, a + e + i, d + h]
        if binarization == "median":
            return [code(x >= statistics.median(map(Fraction, sums)) for x in sums)]
        return [code(x >= following for x, following in pairwise(sums))]

    return describe(rule, image, 1, 4096 if binarization == "median" else 2048)


def lbp(image, radius=1):
    return describe(lambda at: [code(at(radius * o) >= at(0) for o in RING)], image, radius, 256)


def circular_lbp(image, n_points, radius):
    def above_centre(at, k):
        spot = radius * np.exp(-2j * np.pi * k / n_points)
        margin = math.ceil(radius)
        return sum(
            max(0, 1 - abs(row - spot.imag))
            * max(0, 1 - abs(col - spot.real))
            * (at(col + row * 1j) - at(0))
            for row, col in product(range(-margin, margin + 1), repeat=2)
        )

    def rule(at):
        return [code(round(above_centre(at, k), 9) >= 0 for k in range(n_points))]

    return describe(rule, image, math.ceil(radius), 2**n_points)


def ternary(differences, threshold):
    return [code(d >= threshold for d in differences), code(d <= -threshold for d in differences)]


def ltp(image, threshold=5, radius=1):
    def rule(at):
        return side_by_side(ternary([at(radius * o) - at(0) for o in RING], threshold))

    return describe(rule, image, radius, 512)


def ltcop(image, threshold=1):
    def rule(at):
        steps = [(at(o) - at(0), at(2 * o) - at(o)) for o in RING]
        rising = code(min(pair) >= threshold for pair in steps)
        return side_by_side([rising, code(max(pair) <= -threshold for pair in steps)])

    return describe(rule, image, 2, 512)


def ldp(image, order=2):
    def derivative(at, spot, d, n=order - 1):
        return (
            derivative(at, spot, d, n - 1) - derivative(at, spot + d, d, n - 1) if n else at(spot)
        )

    def rule(at):
        return side_by_side(
            code(derivative(at, 0, d) * derivative(at, o, d) <= 0 for o in RING) for d in RING[:4]
        )

    return describe(rule, image, order, 1024)


def ltrp(image):
    directions = {(True, True): 1, (False, True): 2, (False, False): 3, (True, False): 4}
    pairs = [(d, e) for d in (1, 2, 3, 4) for e in (1, 2, 3, 4) if e != d]

    def rule(at):
        gradients = [(at(o + EAST) - at(o), at(o + NORTH) - at(o)) for o in [0, *RING]]
        own, *around = (directions[h >= 0, v >= 0] for h, v in gradients)
        size, *sizes = (h * h + v * v for h, v in gradients)
        for histogram, (d, e) in enumerate(pairs):
            if d == own:
                yield 256 * histogram + code(q == e for q in around)
        yield 256 * 12 + code(other >= size for other in sizes)

    return describe(rule, image, 2, 3328)


def lmep(image):
    def rule(at):
        g = [at(o) for o in RING]
        return side_by_side(code(g[(k + j) % 8] >= g[k] for k in range(8)) for j in (1, 2, 3))

    return describe(rule, image, 1, 768)


def lwp(image, level=2, intensity_range="auto"):
    if intensity_range == "auto":
        intensity_range = (0, 255) if image.min() >= 0 and image.max() <= 255 else (-1024, 1023)
    middle = sum(intensity_range) / 2

    def rule(at):
        values, thresholds = [at(o) for o in RING], [0] * 8
        for m in range(1, level + 1):
            n = 8 >> m
            pairs = [values[2 * k : 2 * k + 2] for k in range(n)]
            values[:n] = [(a + b) / math.sqrt(2) for a, b in pairs]
            values[n : 2 * n] = [(a - b) / math.sqrt(2) for a, b in pairs]
            thresholds[: 2 * n] = [2 ** (m / 2) * at(0)] * n + [2 ** (m / 2) * (at(0) - middle)] * n
        return [code(round(v - t, 4) >= 0 for v, t in zip(values, thresholds, strict=True))]

    return describe(rule, image, 1, 256)


def ss3dltp(image, threshold=5, sigmas=(0.5, 1, 2)):
    a, b, c = 0, 1, 2
    rings = [[(b, o) for o in RING]] + [
        [(b, d), (c, d), (c, 0), (c, -d), (b, -d), (a, -d), (a, 0), (a, d)] for d in RING[:4]
    ]

    def rule(at):
        differences = [[round(at(o)[layer] - at(0)[b], 9) for layer, o in ring] for ring in rings]
        return side_by_side(value for ring in differences for value in ternary(ring, threshold))

    layers = np.dstack([gaussian_filter(image.astype(float), sigma) for sigma in sigmas])
    return describe(rule, layers, 1, 2560)


def radon(window):
    """Projections at 0 to 359 degrees. Directions are rounded to 20 bits, as documented."""
    n = len(window)
    degrees = np.arange(360)
    cos, sin = (np.round(f(np.radians(degrees)) * 2**20) / 2**20 for f in (np.cos, np.sin))
    padded = np.zeros((360, 3 * n))
    for (row, col), value in np.ndenumerate(window):
        position = n + (n - 1) / 2 + (col - (n - 1) / 2) * cos - (row - (n - 1) / 2) * sin
        below = np.floor(position).astype(int)
        padded[degrees, below] += value * (1 - position % 1)
        padded[degrees, below + 1] += value * (position % 1)
    return padded[:, n : 2 * n]


def elp(image, window=10, stride=1, min_contrast=0, histogram="merged"):
    counts = np.zeros((4, 256))
    for top, left in product(*(range(0, side - window + 1, stride) for side in image.shape)):
        pixels = image[top : top + window, left : left + window].astype(float)
        if np.linalg.norm(pixels - np.median(pixels)) > min_contrast:
            projections = radon(pixels)
            anchor = projections[:180].max(axis=1).argmax()
            for turn in range(4):
                samples = np.diff(projections[anchor + 45 * turn], window - 9)
                counts[turn, code(np.diff(samples) > 0)] += 1
    counts = counts.sum(axis=0) if histogram == "merged" else counts.ravel()
    return counts / max(counts.sum(), 1)
