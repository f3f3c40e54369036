"""The order of the slices in a series, and the stacks that they make."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

_SAME_PLACE = 5e-5, 0.02  # Millimetres, for a microscope's steps and for a scanner's.


def split_stacks(details: Sequence[Any]) -> list[list[int]]:
    """Split the frames of one series or volume into stacks, each in anatomical order.

    A stack passes through the body once. Frames that differ in ``stack`` belong to different
    stacks. So do frames at the same position, which are dealt out by their instance numbers,
    because many scanners mark a time point in no other way. Scout views are left out.

    Parameters
    ----------
    details : sequence of FrameDetails
        The details of each frame, once. Any records with ``stack``, ``position``, ``number``
        and ``localizer`` will do.

    Returns
    -------
    list of lists of int
        The places in ``details`` of each stack's frames. They are sorted by position, or else by
        instance number, or else left in the order given. The stack acquired first comes first.

    Examples
    --------
    >>> from sklearn_medcbir.io import FrameDetails, split_stacks
    >>> split_stacks([FrameDetails(shape=(8, 8), position=at) for at in (5, 0, 5, 0)])
    [[1, 0], [3, 2]]
    """
    slices = [at for at, frame in enumerate(details) if not frame.localizer]
    places = _number_places([details[at].position for at in slices])
    moves = len(set(places.values())) > 1  # Frames that never move are a film, in one stack.
    stacks = defaultdict(list)
    visits: Counter[tuple[Any, int]] = Counter()
    for at in sorted(slices, key=lambda at: details[at].number or 0):
        frame, visit = details[at], 0
        if moves and frame.position is not None:
            visits[frame.stack, places[frame.position]] += 1
            visit = visits[frame.stack, places[frame.position]]
        stacks[frame.stack, visit].append(at)
    return [
        sorted(stack, key=lambda at: places.get(details[at].position, 0))
        for stack in stacks.values()
    ]


def _number_places(positions: list[float | None]) -> dict[float, int]:
    """Number the positions in order. Those that differ only by rounding share a number."""
    known = sorted({position for position in positions if position is not None})
    gaps = np.diff(known, prepend=known[:1])
    tolerance = np.clip(gaps.max(initial=0) / 10, *_SAME_PLACE)
    return dict(zip(known, np.cumsum(gaps > tolerance).tolist(), strict=True))


def anatomical_order(details: Sequence[Any]) -> list[int]:
    """Order all frames of one series or volume: the scout views, then stack after stack.

    Parameters
    ----------
    details : sequence of FrameDetails
        The details of each frame, as for :func:`split_stacks`.

    Returns
    -------
    list of int
        The places in ``details``, in order.

    Examples
    --------
    >>> from sklearn_medcbir.io import FrameDetails, anatomical_order
    >>> anatomical_order([FrameDetails(shape=(8, 8), position=at) for at in (5, 0, 2.5)])
    [1, 2, 0]
    """
    scouts = [at for at, frame in enumerate(details) if frame.localizer]
    return scouts + [at for stack in split_stacks(details) for at in stack]
