"""The order in which the layers of the scattering transform run."""

import threading
from collections.abc import Collection
from functools import lru_cache

import numpy as np

from ..utils.aligned import aligned
from ..utils.parallel import one_blas_thread, run_in_threads
from ..utils.validation import Images
from ._kernels import pixel_layer, wavelet_layer
from ._layout import Workspace, make_bank, make_grid, make_workspace

Path = tuple[tuple[int, int], ...]

_CACHE_FLOATS = 2**19  # First-order spectra in one step: few calls, yet they stay in the cache.


def list_paths(n_scales: int, n_orientations: int, orders: Collection[int]) -> list[Path]:
    """The ``(scale, orientation)`` of the wavelets on each path, in kymatio's order."""
    wavelets = [(j, angle) for j in range(n_scales) for angle in range(n_orientations)]
    paths: list[Path] = [(), *((first,) for first in wavelets)]
    paths += [(first, second) for first in wavelets for second in wavelets if second[0] > first[0]]
    return [path for path in paths if len(path) in orders]


def map_shape(shape: tuple[int, ...], n_scales: int, oversampling: int) -> tuple[int, int]:
    """The shape of each output map for an image of this shape."""
    return shape[0] >> n_scales << oversampling, shape[1] >> n_scales << oversampling


class Cascade:
    """The transform for one image size and one setting. Threads may share it."""

    def __init__(
        self,
        shape: tuple[int, int],
        n_scales: int,
        n_orientations: int,
        orders: frozenset[int],
        oversampling: int,
    ) -> None:
        rows, cols = (((side >> n_scales) + 2) << n_scales for side in shape)
        self.padding = [
            ((new - old) // 2, (new - old + 1) // 2)
            for new, old in zip((rows, cols), shape, strict=True)
        ]
        self.n_orientations = n_orientations
        # Fresh memory is slow to touch, and threads queue for it.
        self._spare_buffers: list[tuple[Workspace, np.ndarray, np.ndarray]] = []
        self.grids = [
            make_grid((rows, cols), level, n_scales, oversampling) for level in range(n_scales)
        ]

        channel = {path: at for at, path in enumerate(list_paths(n_scales, n_orientations, orders))}
        angles = range(n_orientations)
        self.zeroth = channel.get((), -1)
        self.second = [
            {
                later: np.array([[channel[(j, a), (later, b)] for b in angles] for a in angles])
                for later in range(j + 1, n_scales)
                if 2 in orders
            }
            for j in range(n_scales)
        ]
        self.first = {
            j: np.array([[channel.get(((j, a),), -1) for a in angles]])
            for j in range(n_scales)
            if 1 in orders or self.second[j]
        }
        steps = {(0, j) for j in self.first} | {(j, k) for j in self.first for k in self.second[j]}
        self.banks = {
            (j, k): make_bank((rows, cols), self.grids, j, k, n_orientations) for j, k in steps
        }

    def run(self, images: Images, maps: np.ndarray, n_jobs: int | None) -> None:
        """Fill ``maps``. Threads share out first-order orientations, so one image uses them all."""
        run_in_threads(
            lambda start, stop: self._run_share(images, maps, start, stop),
            len(images) * self.n_orientations,
            n_jobs,
        )

    def _run_share(self, images: Images, maps: np.ndarray, start: int, stop: int) -> None:
        n_angles, size = self.n_orientations, self.grids[0].spectrum_size
        angles_a_step = min(n_angles, max(1, _CACHE_FLOATS // size))
        images_a_step = max(1, _CACHE_FLOATS // (size * n_angles))
        try:
            work, zeroth, first = self._spare_buffers.pop()
        except IndexError:
            work, zeroth = make_workspace(self.grids[0]), aligned(images_a_step * size)
            first = aligned(images_a_step * angles_a_step * size)
        while start < stop:
            image, angle = divmod(start, n_angles)
            count = 1 if angle else max(1, min(images_a_step, (stop - start) // n_angles))
            end = min(n_angles, angle + stop - start)
            start += count * (end - angle)
            out = maps[image : image + count]
            if not np.any(images[image : image + count]):  # As the colours of a grey image are.
                out[:] = 0
                continue
            spectra = zeroth[: count * size].reshape(count, 1, size)
            pixels, gains = self._prepare(images[image : image + count])
            pixel_layer(
                pixels, self.grids[0], work, gains, out, -1 if angle else self.zeroth, spectra
            )
            for low in range(angle, end, angles_a_step):
                self._run_wavelets(
                    spectra, low, min(end, low + angles_a_step), work, gains, out, first
                )
        self._spare_buffers.append((work, zeroth, first))

    def _prepare(self, images: Images) -> tuple[np.ndarray, np.ndarray]:
        """Pad the images, and scale them so that squares neither overflow nor vanish."""
        stack = np.asarray(images)
        peaks = np.maximum(stack.max(axis=(1, 2)), -stack.min(axis=(1, 2)).astype(float))
        if peaks.max() > 1e38:  # It would also leave infinities in the buffers for later calls.
            raise ValueError(f"Got a pixel of size {peaks.max():g}. Scale the images into float32.")
        gains = np.exp2(np.frexp(peaks)[1].clip(-126, 127)).astype(np.float32)
        scaled = np.divide(stack, gains[:, None, None], dtype=np.float32)
        return np.ascontiguousarray(np.pad(scaled, [(0, 0), *self.padding], mode="reflect")), gains

    def _run_wavelets(
        self,
        spectra: np.ndarray,
        low: int,
        high: int,
        work: Workspace,
        gains: np.ndarray,
        maps: np.ndarray,
        buffer: np.ndarray,
    ) -> None:
        """All paths whose first orientation is from ``low`` up to ``high``."""
        for j, channels in self.first.items():
            shape = len(maps), high - low, self.grids[j].spectrum_size
            parents = buffer[: shape[0] * shape[1] * shape[2]].reshape(shape)
            wavelet_layer(
                spectra,
                self.banks[0, j],
                low,
                channels[:, low:high],
                self.grids[j],
                work,
                gains,
                maps,
                parents,
                bool(self.second[j]),
            )
            for k, later in self.second[j].items():
                wavelet_layer(
                    parents,
                    self.banks[j, k],
                    0,
                    later[low:high],
                    self.grids[k],
                    work,
                    gains,
                    maps,
                    parents,
                    False,
                )


_cached = lru_cache(maxsize=4)(Cascade)
_building = threading.Lock()


def get_cascade(
    shape: tuple[int, int],
    n_scales: int,
    n_orientations: int,
    orders: Collection[int],
    oversampling: int,
) -> Cascade:
    """The cascade for this setting, built once however many threads ask for it."""
    with _building, one_blas_thread():
        return _cached(
            shape, int(n_scales), int(n_orientations), frozenset(orders), int(oversampling)
        )
