"""Finding lost data in a JPEG stream, which libjpeg fills in without a word.

JPEG has no checksum. But a sound stream needs all of its coded bytes, and no more. So its picture
stays the same when bytes are added after them, and changes when the last of them are cut.
"""

import re
from collections.abc import Callable
from itertools import pairwise, product

import numpy as np

_DAMAGED = "it is damaged, as a part of its JPEG data is lost. Copy or export it again."
# What a disk or a broken download leaves in place of data. Flat areas may be coded so too.
_BLANK_SECTOR = bytes(512)
START_OF_SCAN, _END_OF_IMAGE, _PROGRESSIVE = 0xDA, 0xD9, 0xC2
_RESTARTS = range(0xD0, 0xD8)
_MARKER = re.compile(rb"\xff\xff*([\xc0-\xfe])")
_FILLER = b"\xa5" * 64
_MORE_RUNS = b"".join(64 * _FILLER + bytes([0xFF, marker]) for marker in _RESTARTS)


def decode_or_refuse(
    data: bytes, decode: Callable[[bytes], np.ndarray], precision: int, *, in_one_run: bool
) -> np.ndarray:
    """The pixels that ``decode`` gives, unless they are partly made up.

    The check decodes again. Most files are spared that: they are ``in_one_run`` of coded data, and
    libjpeg ends such a picture in mid-grey if the run is too short.
    """
    pixels = decode(data)
    ends_grey = (np.abs(pixels[-1, -1] - 2.0 ** (precision - 1)) <= 1).all()
    if in_one_run and not ends_grey and _BLANK_SECTOR not in data:
        return pixels
    ends = _ends_of_runs(data)
    runs, tail = [data[start:stop] for start, stop in pairwise([0, *ends])], data[ends[-1] :]
    if not np.array_equal(decode(_FILLER.join([*runs, _MORE_RUNS, tail])), pixels):
        raise ValueError(_DAMAGED)
    # Some encoders pad their streams, so spare bytes count only after a blank sector.
    coded = data[: ends[-1]].rstrip(b"\0")[:-1].rstrip(b"\0")  # The last byte is padded with ones.
    blanked = _BLANK_SECTOR in coded[coded.rfind(b"\xff\xda") :] and not ends_grey
    if blanked and np.array_equal(decode(coded[: -len(_FILLER)] + tail), pixels):
        raise ValueError(_DAMAGED)
    return pixels


def _ends_of_runs(data: bytes) -> list[int]:
    """Where each run of coded data ends. Restart markers and scans must come in their order."""
    ends, at, in_scan, n_restarts, progressive = [], 2, False, 0, False
    bits_to_come: dict[tuple[int, int], int] = {}
    while found := _MARKER.search(data, at):
        marker, at = found[1][0], found.end()
        ends += [found.start()] * in_scan
        if marker == _END_OF_IMAGE and not any(bits_to_come.values()):
            return ends
        if marker in _RESTARTS:
            if marker != _RESTARTS[n_restarts % len(_RESTARTS)]:
                break
            n_restarts += 1
            continue
        segment = data[at : at + int.from_bytes(data[at : at + 2])]
        at, in_scan, n_restarts = at + len(segment), marker == START_OF_SCAN, 0
        progressive |= marker == _PROGRESSIVE
        if in_scan and progressive:
            first, last, bits = segment[-3:]
            for coefficient in product(segment[3:-3:2], range(first, last + 1)):
                if bits_to_come.get(coefficient, 0) != bits >> 4:
                    raise ValueError(_DAMAGED)
                bits_to_come[coefficient] = bits & 15
    raise ValueError(_DAMAGED)
