"""The base of all local patterns."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np

from ...utils.base import StatelessTransformer, VectorOutputMixin
from ...utils.parallel import run_in_threads
from ...utils.pickling import public
from ...utils.validation import Images, check_choice, check_images, check_integer, check_n_jobs
from ._bins import BINS, MAX_TABLE_BITS, merge_counts, n_bins, to_bins
from ._neighborhood import Neighborhood
from ._pattern_kernels import copy_whole_numbers, count

Codes = np.ndarray | Iterable[np.ndarray | tuple[np.ndarray, np.ndarray]]

# A rule works on about this many pixels at a time, so that its arrays stay in the cache.
PIXELS_AT_ONCE = 2**17


@public
class LocalPattern(VectorOutputMixin, StatelessTransformer):
    """Histograms of a code that each pixel gets from its neighbours.

    This is the base of the local patterns. It checks the images, shares them among threads,
    maps codes to bins and counts them. To add a pattern, write :meth:`codes`, and set the
    attributes below where they differ, as class attributes or as properties.

    Only pixels at least ``margin`` from every edge are counted. The histograms of an image lie
    side by side in one float32 row, which sums to 1.

    Parameters
    ----------
    bins : str, default="plain"
        For codes of P bits, ``"plain"`` gives each code a bin (256 for P = 8).
        ``"uniform"`` gives a bin to each code whose ones form a single run around the ring, and
        one to all the rest (59). ``"rotation_invariant"`` joins codes that are rotations of one
        another (36). ``"rotation_invariant_uniform"`` does both (10).
    n_jobs : int, default=None
        The number of threads that share the images. None is one, and -1 is one for each core.

    Attributes
    ----------
    margin : int, default=1
        How many pixels from the centre the rule looks.
    n_bits : int, default=8
        The length of a code.
    n_histograms : int, default=1
        The number of histograms.

    Examples
    --------
    A pattern that compares opposite neighbours:

    >>> import numpy as np
    >>> from sklearn_medcbir.descriptors import LocalPattern, pack_bits
    >>> class CentreSymmetricPattern(LocalPattern):
    ...     n_bits = 4
    ...     def codes(self, at):
    ...         ring = at.ring()
    ...         return pack_bits([ring[k] > ring[k + 4] for k in range(4)])
    >>> CentreSymmetricPattern().transform([np.eye(8)]).shape
    (1, 16)
    """

    margin: Any = 1
    n_bits: Any = 8
    n_histograms: Any = 1

    # How many times the largest pixel a rule's sums can reach. A rule that states this gets
    # whole numbers in the narrowest type that holds those sums, which is faster and as exact.
    _growth: Any = None

    def __init__(self, *, bins: str = "plain", n_jobs: int | None = None) -> None:
        self.bins = bins
        self.n_jobs = n_jobs

    def codes(self, at: Neighborhood) -> Codes:
        """The code rule.

        Parameters
        ----------
        at : Neighborhood
            ``at(row, col)`` is a flat, read-only float64 array of the pixels at that offset
            from the centres. It may span several images, so work element by element.

        Returns
        -------
        codes : ndarray, or one for each histogram
            Integers from 0 to ``2**n_bits - 1``, one for each centre. Where pixels choose their
            histogram, yield pairs of arrays, ``(histogram numbers, codes)``.
        """
        raise NotImplementedError(
            f"{type(self).__name__} has no code rule. Write codes(self, at) in a subclass, "
            "or use a pattern such as LocalBinaryPattern."
        )

    def transform(self, X: Any) -> np.ndarray:
        """Describe each image.

        Parameters
        ----------
        X : array of shape (n, rows, cols), or list of 2-D arrays of any sizes
            Grey images of any real dtype.

        Returns
        -------
        histograms : float32 ndarray of shape (n, n_histograms * bins in each)
        """
        self._check_parameters()
        images = check_images(X, self, min_side=self._min_side)
        out = np.empty((len(images), self._n_features_out), np.float32)

        def describe(start: int, stop: int) -> None:
            for stack in _stacks(images[start:stop]):
                counts = self._count(stack)
                if self._bins_after_counting:
                    counts = merge_counts(counts, self.n_bits, self.bins)
                counts = counts.reshape(len(stack), -1).astype(np.float64)
                counts *= 1 / np.maximum(counts.sum(axis=1, keepdims=True), 1)
                out[start : start + len(stack)] = counts
                start += len(stack)

        run_in_threads(describe, len(images), self.n_jobs)
        return out

    def _check_parameters(self) -> None:
        check_n_jobs(self.n_jobs)
        check_choice("bins", self.bins, BINS)
        check_integer("margin", self.margin, 0)
        check_integer("n_bits", self.n_bits, 1, 64)
        check_integer("n_histograms", self.n_histograms)
        if self.n_bits > MAX_TABLE_BITS and not self.bins.endswith("uniform"):
            raise ValueError(
                f"Got bins={self.bins!r} for codes of {self.n_bits} bits, but it takes at most "
                f"{MAX_TABLE_BITS}. Set bins to 'uniform' or 'rotation_invariant_uniform'."
            )

    @property
    def _min_side(self) -> int:
        return 2 * self.margin + 1

    @property
    def _n_features_out(self) -> int:
        return self.n_histograms * n_bins(int(self.n_bits), self.bins)

    @property
    def _bins_after_counting(self) -> bool:
        """Short codes have fewer values than an image has pixels, so their counts are mapped."""
        return self.bins != "plain" and self.n_bits <= 8

    def _prepare(self, stack: np.ndarray) -> np.ndarray:
        """The part of a rule that needs whole images."""
        return stack

    def _count(self, stack: np.ndarray) -> np.ndarray:
        """Counts of shape ``(n, n_histograms, bins)`` for images of one size."""
        stack = self._prepare(stack)
        n, rows, cols = stack.shape
        n_bits, margin = int(self.n_bits), int(self.margin)
        bins = "plain" if self._bins_after_counting else self.bins
        width, border = n_bins(n_bits, bins), 2 * margin
        counts = np.zeros((n, self.n_histograms * width), np.uint32)
        index_type = np.uint16 if counts.shape[1] <= 2**16 else np.uint32
        step = max(PIXELS_AT_ONCE // cols, 4 * border, 1)
        for top in range(0, rows - border, step):
            strip = stack[:, top : top + step + border]
            at = Neighborhood(_working_values(strip.ravel(), self._growth), cols, margin)
            for histogram, codes in self._votes(at):
                index = to_bins(codes, n_bits, bins).astype(index_type, copy=False)
                if np.ndim(histogram) or histogram:
                    index = index + np.multiply(
                        histogram, width, dtype=index_type, casting="unsafe"
                    )
                count(index, strip.shape[1], cols, border, counts)
        return counts.reshape(n, -1, width)

    def _votes(self, at: Neighborhood) -> Iterator[tuple[Any, np.ndarray]]:
        """The rule's histogram numbers and codes, checked, since the counting loop trusts them."""
        given = self.codes(at)
        single = isinstance(given, np.ndarray) and given.ndim < 2
        shape = at(0, 0).shape
        for position, item in enumerate([given] if single else given):
            histogram, codes = item if isinstance(item, tuple) else (position, item)
            if isinstance(item, tuple) or position >= self.n_histograms:
                histogram = np.broadcast_to(histogram, shape)
                self._check_votes(histogram, shape, "histogram numbers", "n_histograms")
            codes = np.asarray(codes)
            self._check_votes(codes, shape, "codes", "n_bits")
            yield histogram, codes

    def _check_votes(self, array: np.ndarray, shape: tuple[int], what: str, setting: str) -> None:
        name = type(self).__name__
        if array.shape != shape or array.dtype.kind not in "biu":
            raise ValueError(
                f"{name}.codes gave {array.dtype} {what} of shape {array.shape}. "
                f"Return integers of the shape of at(0, 0), here {shape}."
            )
        end = 2 ** int(self.n_bits) if setting == "n_bits" else self.n_histograms
        if int(array.max()) >= end or (array.dtype.kind == "i" and array.min() < 0):
            raise ValueError(
                f"{name}.codes gave {what} from {array.min()} to {array.max()}, but "
                f"{setting}={getattr(self, setting)} allows 0 to {end - 1}. "
                f"Change the rule or {setting}."
            )


def _stacks(images: Images) -> Iterator[np.ndarray]:
    """The images in order, small ones of one size together, so that they share a rule's calls."""
    runs = (
        [images]
        if isinstance(images, np.ndarray)
        else (list(run) for _, run in groupby(images, lambda image: (image.shape, image.dtype)))
    )
    for run in runs:
        step = max(1, PIXELS_AT_ONCE // run[0].size)
        for start in range(0, len(run), step):
            yield run[start][None] if step == 1 else np.asarray(run[start : start + step])


def _working_values(values: np.ndarray, growth: int | None) -> np.ndarray:
    """The pixels in the narrowest type that gives the same sums as float64."""
    if growth is None:
        return values.astype(np.float64, copy=False)
    for dtype, largest in ((np.int16, 2**15 - 1), (np.int32, 2**31 - 1)):
        limit = largest // growth
        if values.dtype.kind != "f":
            if -limit <= int(values.min()) and int(values.max()) <= limit:
                return values.astype(dtype, copy=False)
        elif values.dtype in (np.float32, np.float64):
            source, out = values.view(), np.empty(len(values), dtype)
            source.flags.writeable = False  # Numba would compile again for a writable array.
            if copy_whole_numbers(source, min(limit, 2**24), out):
                return out
    return values.astype(np.float64, copy=False)
