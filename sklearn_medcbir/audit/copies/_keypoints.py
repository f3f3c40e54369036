"""Small patches of an image, described so that a copy has the same ones."""

import numpy as np

from ._grey import from_pixels, resized, to_pixels
from ._kernels import blur, find_peaks, sample

_SIDE = 128
_SIGMAS = 1.3 * 2 ** (np.arange(9) / 3)
_STEPS = np.sqrt(np.diff(_SIGMAS**2, prepend=0.25)).tolist()
_FAINTEST = 0.002
_PLAIN = 0.03  # A line that varies by less than this share of the grey scale shows nothing.

# A patch is sampled on rings, whose radii are multiples of its scale. Each ring is described by its
# first few harmonics.
_RADII = np.array([1.5, 3.0, 4.5, 6.0])
_N_HARMONICS = (2, 4, 6, 6)
_TURNS = 2 * np.pi * np.arange(16) / 16
_POINTS = np.array([np.outer(_RADII, f(_TURNS)).ravel() for f in (np.cos, np.sin)], np.float32)
_RING, _ORDER = np.array(
    [(ring, order) for ring, count in enumerate(_N_HARMONICS) for order in range(1, count + 1)]
).T
_WAVES = np.exp(1j * np.outer(_TURNS, _ORDER))
_HARMONICS = (np.eye(4)[:, None, _RING] * _WAVES).reshape(-1, len(_ORDER)).astype(np.complex64)
# Pictures have most of their energy in the low harmonics, which tell patches apart least.
_WEIGHTS = (_ORDER**0.7).astype(np.float32)
N_FEATURES = 2 * len(_ORDER) + len(_RADII)


def describe_keypoints(
    image: np.ndarray, proportions: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The features and the frames of up to ``count`` distinct patches of a grey picture.

    The picture is first stretched by ``proportions``, a factor for each side. The features of a
    patch do not change when the picture is resized, turned, mirrored or inverted. They are
    ``N_FEATURES`` whole numbers, of length 127 as a vector. Its frame is the first two rows of the
    map from the patch to the picture.
    """
    rows, cols = _content_box(image)
    content = image[rows, cols]
    shape = proportions * content.shape
    view = _even_out(resized(content, shape * _SIDE / np.sqrt(shape.prod())))
    features, frames = _strongest_patches(view, count)
    shift = np.array([[1, 0, rows.start], [0, 1, cols.start], [0, 0, 1]])
    from_view = (
        from_pixels(image.shape) @ shift @ to_pixels(content.shape) @ from_pixels(view.shape)
    )
    return features, from_view[:2] @ frames


def _content_box(image: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns inside the image's plain borders."""
    box, smooth = [], blur(image, 1.0)
    for axis in (1, 0):
        [varied] = np.nonzero(np.ptp(smooth, axis=axis) > _PLAIN)
        is_wide = len(varied) and varied[-1] - varied[0] >= _SIDE // 8
        box.append(slice(varied[0], varied[-1] + 1) if is_wide else slice(0, None))
    return box[0], box[1]


def _even_out(image: np.ndarray) -> np.ndarray:
    """Half-way to an even histogram, so that a window or a gamma changes the picture less."""
    shades = (image * 1023).astype(np.intp)
    counts = np.bincount(shades.ravel() // 8, minlength=128)
    curve = np.repeat(np.sqrt(counts), 8).cumsum(dtype=np.float32)
    return (curve / curve[-1])[shades]


def _strongest_patches(image: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    levels = np.empty((len(_SIGMAS), *image.shape), np.float32)
    for level, step in enumerate(_STEPS):
        levels[level] = image = blur(image, step)
    peaks = find_peaks(levels, _SIGMAS, _FAINTEST**2)
    level, places, strength = peaks[:, 0], peaks[:, 1:3], peaks[:, 3]
    scales = _SIGMAS[0] * 2 ** (level / 3)
    # A patch that reaches past the border looks different in a copy that shows more.
    room = np.minimum(places, np.array(image.shape) - 1 - places).min(axis=1)
    merit = strength * np.sqrt(scales) * np.minimum(room / (_RADII[-1] * scales), 1) ** 2
    # Burnt-in text is strong and crowded, and must not take all the places.
    cells = (places * 4 / image.shape).astype(int) @ [4, 1]
    kept = np.argsort(-merit / np.sqrt(1 + rank_in_group(cells, merit)))[:count]

    frames = np.tile(np.eye(3), (len(kept), 1, 1))
    frames[:, 0, 0] = frames[:, 1, 1] = scales[kept]
    frames[:, :2, 2] = places[kept]
    rings = sample(levels, np.rint(level[kept]).astype(np.intp), frames, _POINTS)
    features, turns = _upright(rings)
    frames[:, :2, :2] = frames[:, :2, :2] @ turns
    return features, frames


def _upright(rings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bring each patch to one polarity, angle and handedness, and give the 2x2 map that does so."""
    means = rings.reshape(len(rings), len(_RADII), len(_TURNS)).sum(axis=2)
    means -= means.mean(axis=1, keepdims=True)
    polarity = np.where(means[:, :1] < 0, -1, 1).astype(np.float32)
    harmonics = (rings * polarity) @ _HARMONICS
    angle = np.angle(harmonics[:, _ORDER == 1].sum(axis=1))
    harmonics *= _WEIGHTS * np.exp(-1j * angle[:, None] * _ORDER)
    hand = np.where(harmonics.imag[:, _ORDER == 2].sum(axis=1) < 0, -1, 1)
    features = np.hstack([polarity * means / 2, harmonics.real, hand[:, None] * harmonics.imag])
    features *= 127 / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-9)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.rint(features), np.array([[cos, -hand * sin], [sin, hand * cos]]).transpose(2, 0, 1)


def rank_in_group(groups: np.ndarray, merits: np.ndarray) -> np.ndarray:
    """Each element's place among those of its group, from 0 for the highest merit."""
    order = np.lexsort((-merits, groups))
    ranks = np.empty(len(groups), np.intp)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
