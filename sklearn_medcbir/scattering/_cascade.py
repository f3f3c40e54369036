"""The steps of the scattering transform, and how threads share them."""

import math
from collections import Counter
from collections.abc import Collection
from functools import cache, lru_cache
from itertools import chain

import numpy as np

from ..utils.parallel import ForkSafeLock, one_blas_thread, run_in_threads
from ..utils.validation import Images
from ._kernels import Job, Step
from ._layout import NO_WAVELETS, Bank, Workspace, make_bank, make_grid, make_workspace

Path = tuple[tuple[int, int], ...]

_PIXELS_A_CALL = 2**18  # Few calls of the kernel, yet their padded images stay in the cache.


def list_paths(n_scales: int, n_orientations: int, orders: Collection[int]) -> list[Path]:
    """The ``(scale, orientation)`` of the wavelets on each path, in kymatio's order."""
    wavelets = [(j, angle) for j in range(n_scales) for angle in range(n_orientations)]
    paths: list[Path] = [(), *((first,) for first in wavelets)]
    paths += [(first, second) for first in wavelets for second in wavelets if second[0] > first[0]]
    return [path for path in paths if len(path) in orders]


def count_paths(n_scales: int, n_orientations: int, orders: Collection[int]) -> int:
    """The length of ``list_paths``, without the time that listing takes."""
    return sum(math.comb(n_scales, order) * n_orientations**order for order in {*map(int, orders)})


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
        self._spare_workspaces: list[Workspace] = []
        grids = [
            make_grid((rows, cols), level, n_scales, oversampling) for level in range(n_scales)
        ]
        channels = {
            path: at for at, path in enumerate(list_paths(n_scales, n_orientations, orders))
        }
        children = Counter(path[:-1] for path in channels if path)

        @cache
        def bank(level: int, scale: int) -> Bank:
            return make_bank((rows, cols), grids, level, scale, n_orientations)

        def step(path: Path) -> Step:
            scale, orientation = path[-1]
            wavelets = bank(path[0][0] if len(path) == 2 else 0, scale)
            channel = channels.get(path, -1)
            return Step(len(path), wavelets, orientation, grids[scale], channel, children[path])

        # Each first-order map comes right before its children, which find it in the cache.
        paths = sorted({*channels, *children} - {()})
        self._branches = [
            [step(path) for path in paths if path[0][1] == angle] for angle in range(n_orientations)
        ]
        self._root = Step(0, NO_WAVELETS, 0, grids[0], channels.get((), -1), len(paths))

    def run(self, images: Images, maps: np.ndarray, n_jobs: int | None) -> None:
        """Fill ``maps``. Threads share out first-order orientations, so one image uses them all."""
        run_in_threads(
            lambda start, stop: self._run_share(images, maps, start, stop),
            len(images) * self.n_orientations,
            n_jobs,
        )

    def _run_share(self, images: Images, maps: np.ndarray, start: int, stop: int) -> None:
        n_angles, longest = self.n_orientations, max(1, _PIXELS_A_CALL // images[0].size)
        try:
            work = self._spare_workspaces.pop()
        except IndexError:
            work = make_workspace(self._root.grid)
        while start < stop:
            image, angle = divmod(start, n_angles)
            count = 1 if angle else max(1, min(longest, (stop - start) // n_angles))
            end = min(n_angles, angle + stop - start)
            start += count * (end - angle)
            out = maps[image : image + count]
            stack = np.asarray(images[image : image + count])
            peaks = np.maximum(stack.max(axis=(1, 2)), -stack.min(axis=(1, 2)).astype(float))
            if not peaks.any():  # As the colours of a grey image are.
                out[:] = 0
                continue
            pixels, gains = self._prepare(stack, peaks)
            steps = [step.address for step in chain([self._root], *self._branches[angle:end])]
            Job(
                pixels, count, pixels[0].size, gains, steps, len(steps), out, out.shape[1], work
            ).run()
        self._spare_workspaces.append(work)

    def _prepare(self, stack: np.ndarray, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pad the images, and scale them so that squares neither overflow nor vanish."""
        if peaks.max() > 1e38:  # It would also leave infinities in the buffers for later calls.
            raise ValueError(f"Got a pixel of size {peaks.max():g}. Scale the images into float32.")
        gains = np.exp2(np.frexp(peaks)[1].clip(-126, 127)).astype(np.float32)
        scaled = np.divide(stack, gains[:, None, None], dtype=np.float32)
        return np.pad(scaled, [(0, 0), *self.padding], mode="reflect"), gains


_cached = lru_cache(maxsize=4)(Cascade)
_building = ForkSafeLock()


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
