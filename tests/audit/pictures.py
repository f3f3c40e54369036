"""Pictures with fine detail, as real images have it."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter


def detailed(seed, size=160, blurs=(1.2, 4.0)):
    """Noise at two scales. ``size`` may give a stack, whose neighbouring slices are alike."""
    random, shape = np.random.default_rng(seed), size if np.ndim(size) else (size, size)
    layers = (gaussian_filter(random.standard_normal(shape), blur) for blur in blurs)
    values = sum(layer / layer.std() for layer in layers)
    return (128 + 30 * values).clip(0, 255).astype(np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path
