"""Which pairs of images share patches, found in about linear time."""

import numpy as np
from scipy import sparse

from ._keypoints import N_FEATURES, rank_in_group
from ._sketch import N_KEYPOINTS

_N_PASSES = 4
_BLOCK = 384
_CHUNK = 2**16
_N_MATCHES = 32
_N_GUESSES = 8
_N_CANDIDATES = 8
_ALIKE = 0.85
_FULL = np.float32(127**2)


def shortlist(features: np.ndarray, images: np.ndarray, stacks: np.ndarray) -> np.ndarray:
    """Pair each of ``images`` with the few that hold the most of its patches' closest matches.

    Images of one stack are never paired. Each pass sorts the patches so that similar ones tend to
    be close, and compares them only within short blocks. A copy shares dozens of patches with its
    original, so most of them may be missed.
    """
    patches = (images[:, None] * N_KEYPOINTS + np.arange(N_KEYPOINTS)).astype(np.int32)
    patches = patches[np.asarray(features.any(axis=2))[images]]
    features, n_images = features.reshape(-1, N_FEATURES), len(features)
    if not len(patches):
        return np.empty((0, 2), int)
    closest, likeness = np.zeros(len(patches), np.int32), np.zeros(len(patches), np.float32)
    random = np.random.default_rng(0)
    for _ in range(_N_PASSES):
        order = _order_by_hash(features, patches, random)
        for start in range(0, len(order), _BLOCK):
            block = order[start : start + _BLOCK]
            owners = patches[block] // N_KEYPOINTS
            vectors = features[patches[block]].astype(np.float32)
            products = vectors @ (vectors.T / _FULL)
            np.putmask(products, stacks[owners, None] == stacks[owners], 0)
            best = products.argmax(axis=1)
            found = products[np.arange(len(block)), best]
            better = found > likeness[block]
            closest[block[better]], likeness[block[better]] = owners[best[better]], found[better]
    alike = likeness > _ALIKE
    votes = sparse.csr_array(
        (_evidence(likeness[alike]), (patches[alike] // N_KEYPOINTS, closest[alike])),
        shape=(n_images, n_images),
    )
    votes = sparse.triu(votes + votes.T, k=1).tocoo()
    pairs = np.column_stack([votes.row, votes.col]).astype(np.intp)
    return pairs[rank_for_image(pairs, votes.data) < _N_CANDIDATES]


def _order_by_hash(
    features: np.ndarray, patches: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """An order in which similar patches tend to be close: by their sides of 24 random planes."""
    planes = np.linalg.qr(random.standard_normal((N_FEATURES, 24)))[0].astype(np.float32)
    middle = features[random.choice(patches, 4096)].mean(axis=0, dtype=np.float32) @ planes
    bits = 2 ** np.arange(24, dtype=np.float32)
    keys = np.empty(len(patches), np.int32)
    for start in range(0, len(patches), _CHUNK):
        vectors = features[patches[start : start + _CHUNK]].astype(np.float32)
        keys[start : start + _CHUNK] = (vectors @ planes > middle) @ bits
    return np.argsort(keys)


def _evidence(likeness: np.ndarray) -> np.ndarray:
    """How much a match of two patches counts, from 0 to 1, by the cosine of their features."""
    return (np.maximum(likeness - _ALIKE, 0) / (1 - _ALIKE)) ** 3


def rank_for_image(pairs: np.ndarray, merits: np.ndarray) -> np.ndarray:
    """Each pair's place by merit, from 0, among the pairs of whichever image ranks it higher."""
    return rank_in_group(pairs.ravel(), np.repeat(merits, 2)).reshape(-1, 2).min(axis=1)


def guess_maps(
    features: np.ndarray, frames: np.ndarray, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, the map from its first image to its second that most patches support.

    Also gives that support, which is about the number of matching patches that follow the map.
    """
    first, second = (features[side].astype(np.float32) for side in pairs.T)
    products = first @ second.swapaxes(1, 2)
    partners = products.argmax(axis=2)
    likeness = np.take_along_axis(products, partners[..., None], 2)[..., 0] / _FULL
    order = np.argsort(-likeness, axis=1)[:, :_N_MATCHES]
    each = np.arange(len(pairs))[:, None]
    weights = _evidence(likeness[each, order])
    here = frames[pairs[:, :1], order].astype(np.float32)
    there = frames[pairs[:, 1:], partners[each, order]].astype(np.float32)

    # One match fixes a map roughly, and the more roughly the further from it.
    guesses = there[:, :_N_GUESSES, :, :2] @ _inverse(here[:, :_N_GUESSES, :, :2])
    places, targets = (side[..., 2].swapaxes(1, 2) for side in (here, there))
    steps = places[:, None] - here[:, :_N_GUESSES, :, 2:]
    moved = targets[:, None] - there[:, :_N_GUESSES, :, 2:]
    errors = np.square(guesses @ steps - moved).sum(axis=2)
    agree = errors < 0.02**2 + 0.2**2 * np.square(moved).sum(axis=2)
    best = (agree * weights[:, None]).sum(axis=2).argmax(axis=1)
    agree = agree[each[:, 0], best]

    # The tips of a frame's axes count a little too, so that two matches suffice for a fit.
    source = _with_last_row(here).swapaxes(2, 3).reshape(len(pairs), -1, 3)
    target = there.swapaxes(2, 3).reshape(len(pairs), -1, 2)
    for tolerance in (0.04, 0.02, 0.015):
        weighted = (source * np.repeat(agree * weights, 3, axis=1)[..., None]).swapaxes(1, 2)
        maps = np.linalg.solve(weighted @ source + 1e-9 * np.eye(3), weighted @ target)
        errors = np.square(source @ maps - target).reshape(*order.shape, 6).sum(axis=2)
        agree = errors < tolerance**2
    return _with_last_row(maps.swapaxes(1, 2)), (agree * weights).sum(axis=1)


def _inverse(matrices: np.ndarray) -> np.ndarray:
    """Of 2x2 matrices; zero for those that are zero."""
    a, b, c, d = np.moveaxis(matrices.reshape(*matrices.shape[:-2], 4), -1, 0)
    determinants = np.where(a * d == b * c, 1, a * d - b * c)
    return (np.stack([d, -b, -c, a], axis=-1) / determinants[..., None]).reshape(matrices.shape)


def _with_last_row(maps: np.ndarray) -> np.ndarray:
    return np.concatenate([maps, np.broadcast_to([0, 0, 1], (*maps.shape[:-2], 1, 3))], axis=-2)
