"""From pairs that look alike to sets of copies."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ._keypoints import rank_in_group
from ._stacks import Stacks

# Resizing, a gamma or JPEG at quality 60 leave a mismatch of about 0.005, and harsh combinations
# up to 0.04. CT slices that are 2.5 mm apart leave about 0.08, and thinner ones less.
SURE = 0.012
_POSSIBLE = 0.04


def are_copies(
    pairs: np.ndarray, mismatches: np.ndarray, same_frame: np.ndarray, are_slices: np.ndarray
) -> np.ndarray:
    """Which pairs of lookalikes are copies, and not neighbouring slices.

    A slice resembles the next about as much as the one before, so a pair with some mismatch must
    stand out from the other pairs of its images. Slices also share their frame. Lookalikes that
    were cropped or turned differently are therefore copies, unless one is known to be a slice.
    """
    unsure = mismatches > SURE
    ends, values = pairs[unsure].ravel(), np.repeat(mismatches[unsure], 2)
    is_second = rank_in_group(ends, -values) == 1
    second_best = np.full(len(are_slices), np.inf)
    second_best[ends[is_second]] = values[is_second]
    stands_out = 2 * mismatches <= second_best[pairs].min(axis=1)
    close = ~unsure | (stands_out & (mismatches <= _POSSIBLE))
    are_slices = are_slices.copy()
    are_slices[pairs[same_frame & ~close]] = True
    return close | ~are_slices[pairs].any(axis=1)


def join(originals: np.ndarray, stacks: Stacks, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join identical images, and then ``pairs`` in their order. Give labels, and the pairs used.

    A pair is passed over if it would put two slices of one stack into one set. So an export goes
    to the slice that it fits best.
    """
    sets = DisjointSet(np.unique(pairs).tolist())
    slots: dict[int, dict[int, int]] = {row: {} for row in sets}
    for row in np.flatnonzero(np.isin(originals, pairs)):
        slots[originals[row]][stacks.codes[row]] = stacks.slots[row]
    used = np.ones(len(pairs), bool)
    for at, pair in enumerate(pairs.tolist()):
        fewer, more = sorted((slots[sets[row]] for row in pair), key=len)
        if fewer is more:
            continue
        used[at] = all(more.get(stack, slot) == slot for stack, slot in fewer.items())
        if used[at]:
            more.update(fewer)
            sets.merge(*pair)
            slots[sets[pair[0]]] = more
    roots = np.arange(len(originals))
    roots[list(sets)] = [sets[row] for row in sets]
    _, firsts, labels = np.unique(roots[originals], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[labels], used
