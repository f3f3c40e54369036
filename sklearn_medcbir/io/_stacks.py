"""The order of the slices in a series, and the stacks that they make."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

_DIGITS = 2  # Slices within a hundredth of a millimetre lie in one place.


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
    stacks = defaultdict(list)
    visits: Counter[tuple[Any, float]] = Counter()
    for at in sorted(range(len(details)), key=lambda at: details[at].number or 0):
        frame = details[at]
        if frame.localizer:
            continue
        if frame.position is None:
            stacks[frame.stack, 0].append(at)
        else:
            place = frame.stack, round(frame.position, _DIGITS)
            visits[place] += 1
            stacks[frame.stack, visits[place]].append(at)
    if len({place for _, place in visits}) == 1 and not any(visit == 0 for _, visit in stacks):
        return _films(stacks)
    return [sorted(stack, key=lambda at: details[at].position or 0) for stack in stacks.values()]


def _films(stacks: dict[tuple[Any, int], list[int]]) -> list[list[int]]:
    """Frames that never move are a film, in the order of time, and not stacks of one slice."""
    films = defaultdict(list)
    for (name, _), frames in stacks.items():
        films[name] += frames
    return list(films.values())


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
