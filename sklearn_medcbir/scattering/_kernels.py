"""One layer of the cascade: filter, inverse transform, modulus, average and forward transform.

A map passes through all of these a strip at a time, while the strip is in the cache. The two
entry points take arrays; everything that they call takes pointers.
"""

from typing import Any

import numpy as np

from ..utils.jit import kernel
from ._fourier import OUTPUTS, transform, weigh, zeros
from ._lanes import (
    SIZE,
    WIDTH,
    conjugate,
    load,
    load_parts,
    pointers,
    prefetch,
    reverse,
    store,
    store_modulus,
    store_parts,
    transpose,
    turn,
    zero,
)
from ._layout import AHEAD, Axis, Bank, Grid, Workspace


@kernel(inline=True)
def _count(length: int, step: int) -> int:
    return (length + step - 1) // step


@kernel()
def _turn_over(
    source: Any, at: int, rows: Any, row: int, target: Any, to: int, places: Any, place: int
) -> None:
    """``transpose`` as a function, so that its many instructions are compiled only once."""
    transpose(source, at, rows, row, target, to, places, place)


@kernel()
def _filter_strip(
    spectra: Any, at: int, bank: Bank, run: int, strips: Any, start: int, n_rows: int
) -> None:
    """Multiply a spectrum by a wavelet and fold it into one strip of the coarser grid."""
    for to in range(start, start + n_rows * SIZE, SIZE):
        store(strips, to, zero())
    for item in range(bank.runs[run], bank.runs[run + 2]):
        ahead = at + bank.places[2 * (item + AHEAD)]
        prefetch(spectra, ahead)
        prefetch(spectra, ahead + bank.width)
        prefetch(bank.weights, (item + 2 * AHEAD) * WIDTH)
        source, to = at + bank.places[2 * item], start + bank.places[2 * item + 1]
        z = load_parts(spectra, source, source + bank.width)
        if item >= bank.runs[run + 1]:
            z = conjugate(reverse(z))
        weights = load_parts(bank.weights, item * WIDTH, item * WIDTH)
        store(strips, to, load(strips, to) + z * weights)


@kernel()
def _average(data: Any, start: int, axis: Axis, out: Any) -> None:
    """Average the strip at ``data[start]`` along its length."""
    for block in range(_count(axis.n_outputs, OUTPUTS)):
        first, taps = axis.first_taps[block], block * axis.n_taps * OUTPUTS
        count = min(axis.n_taps, axis.plan.length - first)
        sums = weigh(data, start + first * SIZE, count, axis.taps, taps, zeros())
        sums = weigh(data, start, axis.n_taps - count, axis.taps, taps + count * OUTPUTS, sums)
        to = block * OUTPUTS * SIZE
        store(out, to, sums[0])
        store(out, to + SIZE, sums[1])
        store(out, to + 2 * SIZE, sums[2])
        store(out, to + 3 * SIZE, sums[3])


@kernel()
def _average_across(grid: Grid, row: int, work: Workspace) -> None:
    """The first pass of the average, on the pair of strips that starts at this row."""
    n_rows = grid.rows.plan.length
    _average(work.pair, 0, grid.cols, work.line)
    for col in range(0, grid.cols.n_outputs, WIDTH):
        to = col // SIZE * _count(n_rows, SIZE) * SIZE * SIZE + col % SIZE
        for part in range(0, min(SIZE, n_rows - row), WIDTH):
            _turn_over(
                work.line, part, work.in_order, col, work.averages, to, work.in_order, row + part
            )


@kernel()
def _average_down(grid: Grid, work: Workspace, gain: float, maps: Any, start: int) -> None:
    """The second pass of the average, which writes the map."""
    n_cols = grid.cols.n_outputs
    for col in range(0, n_cols, SIZE):
        _average(
            work.averages, col * _count(grid.rows.plan.length, SIZE) * SIZE, grid.rows, work.line
        )
        for row in range(grid.rows.n_outputs):
            to = start + row * n_cols + col
            if col + SIZE <= n_cols:
                store(maps, to, load(work.line, row * SIZE) * gain)
            else:
                for lane in range(n_cols - col):
                    maps[to + lane] = work.line[row * SIZE + lane] * gain


@kernel()
def _forward_across(grid: Grid, row: int, work: Workspace) -> None:
    """The first pass of the forward transform. Two real strips share one complex transform."""
    n_rows, plan = grid.rows.plan.length, grid.cols.plan
    for col in range(plan.length):
        store(work.line, plan.inputs[col], load(work.pair, col * SIZE))
    transform(work.line, 0, plan, work.scratch)
    for first in range(0, grid.width, WIDTH):
        for lane in range(WIDTH):
            col = min(first + lane, plan.length - 1)
            z = load(work.line, plan.outputs[col])
            mirror = conjugate(load(work.line, grid.cols.backwards[col]))
            store(work.scratch, lane * SIZE, z + mirror)
            store(work.scratch, (WIDTH + lane) * SIZE, turn(z - mirror))
        to = first // WIDTH * (n_rows + 1) * SIZE
        for half in range(0, min(SIZE, n_rows - row), WIDTH):
            for part in (0, WIDTH):
                _turn_over(
                    work.scratch,
                    part,
                    work.in_order,
                    half,
                    work.halves,
                    to + part,
                    grid.rows.inputs,
                    row + half,
                )


@kernel()
def _forward_down(grid: Grid, work: Workspace, spectra: Any, start: int) -> None:
    """The second pass of the forward transform, which writes twice the spectrum."""
    plan = grid.rows.plan
    for col in range(0, grid.width, WIDTH):
        at = col // WIDTH * (plan.length + 1) * SIZE
        transform(work.halves, at, plan, work.scratch)
        for row in range(plan.length):
            to = start + SIZE + 2 * grid.width * row + col
            store_parts(spectra, to, to + grid.width, load(work.halves, at + plan.outputs[row]))


@kernel()
def _modulus_across(grid: Grid, row: int, work: Workspace) -> None:
    """The second pass of the inverse transform and the modulus, from ``strips`` to ``pair``."""
    n_rows, plan = grid.rows.plan.length, grid.cols.plan
    if n_rows - row <= WIDTH:  # What an earlier map left in the unused half would add rounding.
        for col in range(plan.length):
            store(work.pair, col * SIZE, zero())
    for half in range(0, min(SIZE, n_rows - row), WIDTH):
        for col in range(0, plan.length, WIDTH):
            at = col // WIDTH * n_rows * SIZE
            for part in (0, WIDTH):
                _turn_over(
                    work.strips,
                    at + part,
                    grid.rows.backwards,
                    row + half,
                    work.line,
                    part,
                    grid.cols.inputs,
                    col,
                )
        transform(work.line, 0, plan, work.scratch)
        for col in range(plan.length):
            store_modulus(work.pair, col * SIZE + half, load(work.line, grid.cols.backwards[col]))


@kernel()
def pixel_layer(
    images: np.ndarray,
    grid: Grid,
    work: Workspace,
    gains: np.ndarray,
    maps: np.ndarray,
    channel: int,
    spectra: np.ndarray,
) -> None:
    """Write the spectra of padded images, and unless ``channel`` is negative their averages."""
    grid, work = pointers(grid), pointers(work)
    _, n_rows, n_cols = images.shape
    for image in range(len(images)):
        for row in range(0, n_rows, SIZE):
            for lane in range(SIZE):
                pixels = min(row + lane, n_rows - 1)
                for col in range(n_cols):
                    work.pair[col * SIZE + lane] = images[image, pixels, col]
            if channel >= 0:
                _average_across(grid, row, work)
            _forward_across(grid, row, work)
        if channel >= 0:
            start = (image * maps.shape[1] + channel) * maps.shape[2] * maps.shape[3]
            _average_down(grid, work, gains[image], pointers(maps), start)
        _forward_down(grid, work, pointers(spectra), image * grid.spectrum_size)


@kernel()
def wavelet_layer(
    parents: np.ndarray,
    bank: Bank,
    first: int,
    channels: np.ndarray,
    grid: Grid,
    work: Workspace,
    gains: np.ndarray,
    maps: np.ndarray,
    spectra: np.ndarray,
    keep: bool,
) -> None:
    """Apply wavelets, from orientation ``first`` on, to spectra of shape ``(images, paths, size)``.

    The average of path ``p`` under wavelet ``w`` goes to ``maps[:, channels[p, w]]`` unless that
    channel is negative. With ``keep``, the spectra of the new paths go to ``spectra``.
    """
    bank, grid, work = pointers(bank), pointers(grid), pointers(work)
    n_rows, n_strips = grid.rows.plan.length, _count(grid.cols.plan.length, WIDTH)
    n_images, n_paths, size = parents.shape
    kept = 0
    for image in range(n_images):
        for path in range(n_paths):
            for wavelet in range(channels.shape[1]):
                channel = channels[path, wavelet]
                for strip in range(n_strips):
                    run, start = 2 * ((first + wavelet) * n_strips + strip), strip * n_rows * SIZE
                    _filter_strip(
                        pointers(parents),
                        (image * n_paths + path) * size,
                        bank,
                        run,
                        work.strips,
                        start,
                        n_rows,
                    )
                    transform(work.strips, start, grid.rows.plan, work.scratch)
                for row in range(0, n_rows, SIZE):
                    _modulus_across(grid, row, work)
                    if channel >= 0:
                        _average_across(grid, row, work)
                    if keep:
                        _forward_across(grid, row, work)
                if channel >= 0:
                    start = (image * maps.shape[1] + channel) * maps.shape[2] * maps.shape[3]
                    _average_down(grid, work, gains[image], pointers(maps), start)
                if keep:
                    _forward_down(grid, work, pointers(spectra), kept)
                    kept += grid.spectrum_size
