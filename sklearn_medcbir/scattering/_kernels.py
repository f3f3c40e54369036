"""One step of the cascade: filter, inverse transform, modulus, average and forward transform.

A map passes through all of these a strip at a time, while the strip is in the cache.
``docs/scattering.md`` has a drawing. The functions here are traced, as ``_tracing`` explains.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..utils.jit import kernel
from ._average import average_samples, average_spectrum
from ._fourier import transform
from ._lanes import SIZE, WIDTH, ZERO, clear, load, prefetch, read, store, transposed, write
from ._layout import AHEAD, PRODUCTS, Bank, Grid, Workspace
from ._tables import Addresses, Floats, Integer, Table, TracedTable
from ._tracing import Value, choose, loop, smaller, subroutine, traced, when


@dataclass
class Step(Table):
    """The making of one map from its parent."""

    order: Integer  # 0 takes the image as it is, 1 filters it, and 2 filters the last map of 1.
    bank: Bank
    orientation: Integer
    grid: Grid  # That of the new map.
    channel: Integer  # Where its average goes, or -1.
    n_children: Integer


@dataclass
class Job(Table):
    """Some steps, to be taken for each of some images."""

    images: Floats  # Padded.
    n_images: Integer
    image_size: Integer
    gains: Floats  # For each image, what its averages are multiplied by.
    steps: Addresses
    n_steps: Integer
    maps: Floats
    n_channels: Integer
    work: Workspace

    def run(self) -> None:
        """Write the averages to ``maps``."""
        _run_job(self.address)


@subroutine
def _filter_strip(spectrum: Value, bank: Bank, runs: Value, strip: Value) -> None:
    """Multiply a spectrum by a wavelet and fold it into one strip of the coarser grid."""
    for kind, (adds, mirrored) in enumerate(PRODUCTS):
        for item in loop(runs[kind], runs[kind + 1]):
            places, weights = bank.places + item * 2, bank.weights + item * WIDTH
            prefetch(spectrum + places[2 * AHEAD])
            prefetch(spectrum + bank.width + places[2 * AHEAD])
            prefetch(weights + 2 * AHEAD * WIDTH)
            z, to = load(spectrum + places[0], bank.width), strip + places[1]
            z = z.reversed().conjugated() if mirrored else z
            store(to, load(to).plus(z, read(weights)) if adds else z * read(weights))


def _inverse_down(spectrum: Value, bank: Bank, wavelet: Value, grid: Grid, work: Workspace) -> None:
    """Filter a spectrum, and take the first pass of its inverse transform, into ``strips``."""
    n_rows = grid.rows.plan.length
    for number in loop(0, grid.n_strips):
        strip = work.strips + number * grid.pitch
        runs = bank.runs + (wavelet * grid.n_strips + number) * len(PRODUCTS)
        _filter_strip(spectrum, bank, runs, strip)
        transform(strip, grid.rows.plan, work.scratch)
        clear(strip + n_rows * SIZE, grid.pitch // SIZE - n_rows - 1)


@subroutine
def _modulus_across(grid: Grid, row: Value, n_rows: Value, work: Workspace) -> None:
    """Take the second pass of the inverse transform and the modulus, into ``pair``."""
    cols = grid.cols
    for half in loop(0, n_rows, WIDTH):
        for number in loop(0, grid.n_strips):
            square = work.strips + number * grid.pitch + (row + half) * SIZE
            places = cols.plan.inputs + number * WIDTH
            for part in loop(0, SIZE, WIDTH):
                rows = [read(square + part + lane * SIZE) for lane in range(WIDTH)]
                for lane, column in enumerate(transposed(rows)):
                    write(work.line + part + places[lane], column)
        transform(work.line, cols.plan, work.scratch)
        for col in loop(0, cols.plan.length):
            write(work.pair + half + cols.onward[col], load(work.line + col * SIZE).modulus())


def _copy_pixels(image: Value, grid: Grid, row: Value, n_rows: Value, work: Workspace) -> None:
    """Fill ``pair`` from an image, in the order of rows that an inverse transform leaves."""
    cols = grid.cols.plan
    for lane in loop(0, n_rows):
        pixels = image + grid.rows.samples[row + lane] * cols.length
        for col in loop(0, cols.length):
            work.pair[cols.inputs[col] + lane] = pixels[col]


@subroutine
def _turn_back(items: Value, places: Value, n_rows: Value, to: Value) -> None:
    """Write ``WIDTH`` items, each with ``n_rows`` rows of a column, as rows ``SIZE`` apart."""
    for half in loop(0, n_rows, WIDTH):
        columns = [read(items + half + places[lane]) for lane in range(WIDTH)]
        for lane, row in enumerate(transposed(columns)):
            write(to + (half + lane) * SIZE, row)


def _store_averages(grid: Grid, row: Value, n_rows: Value, work: Workspace) -> None:
    """Move the first pass of the average from ``means`` to ``averages``."""
    average = grid.cols.average
    for col in loop(0, average.n_outputs, WIDTH):
        to = work.averages + col // SIZE * grid.pitch + col % SIZE + row * SIZE
        _turn_back(work.means, average.outputs + col, n_rows, to)
    # Spare columns share a transform with real ones, to which old values would add rounding.
    with when((average.n_outputs - 1) % SIZE < WIDTH):
        spare = work.averages + average.n_outputs // SIZE * grid.pitch + WIDTH + row * SIZE
        for lane in loop(0, n_rows):
            write(spare + lane * SIZE, ZERO.real)


@subroutine
def _forward_down(strip: Value, grid: Grid, work: Workspace) -> None:
    """Transform a strip whose rows lie as an inverse transform leaves them, into ``line``."""
    for row in loop(0, grid.rows.plan.length):
        store(work.line + grid.rows.onward[row], load(strip + row * SIZE))
    transform(work.line, grid.rows.plan, work.scratch)


def _average_down(grid: Grid, work: Workspace, gain: Value, out: Value) -> None:
    """Take the second pass of the average, which writes the map."""
    average, n_cols = grid.rows.average, grid.cols.average.n_outputs
    for col in loop(0, n_cols, SIZE):
        strip = work.averages + col // SIZE * grid.pitch
        with when(average.on_spectrum.equals(0)):
            average_samples(strip, average, work.means)
        with when(average.on_spectrum.equals(1)):
            _forward_down(strip, grid, work)
            average_spectrum(work.line, average, work.means, work.scratch)
        count = smaller(n_cols - col, SIZE)
        whole = count - count % WIDTH
        for row in loop(0, average.n_outputs):
            item, to = work.means + average.outputs[row], out + row * n_cols + col
            store(item, load(item) * gain)
            for lane in loop(0, whole, WIDTH):
                write(to + lane, read(item + lane))
            for lane in loop(whole, count):
                to[lane] = item[lane]


def _separate_pair(grid: Grid, row: Value, n_rows: Value, work: Workspace) -> None:
    """Split the transform in ``pair`` into those of its two real halves, back into ``strips``."""
    cols = grid.cols
    for first in loop(0, grid.width, WIDTH):
        for lane in loop(0, WIDTH):
            col = smaller(first + lane, cols.plan.length - 1)
            z = load(work.pair + cols.plan.outputs[col])
            mirror = load(work.pair + cols.mirrors[col]).conjugated()
            upper, lower = z + mirror, (z - mirror).turned()
            store(work.scratch + lane * SIZE, upper, WIDTH * SIZE)
            store(work.scratch + lane * SIZE + WIDTH, lower, WIDTH * SIZE)
        to = work.strips + first // WIDTH * grid.pitch + row * SIZE
        for part in loop(0, SIZE, WIDTH):
            _turn_back(work.scratch + part * SIZE, work.in_order, n_rows, to + part)


def _write_spectrum(grid: Grid, work: Workspace, spectrum: Value) -> None:
    """Take the second pass of the forward transform, which writes twice the spectrum."""
    plan = grid.rows.plan
    for col in loop(0, grid.width, WIDTH):
        _forward_down(work.strips + col // WIDTH * grid.pitch, grid, work)
        for row in loop(0, plan.length):
            to = spectrum + SIZE + row * grid.width * 2 + col
            for part in (0, grid.width):
                prefetch(to + grid.width * AHEAD + part)
            store(to, load(work.line + plan.outputs[row]), grid.width)


def _take_step(step: Step, image: Value, gain: Value, maps: Value, work: Workspace) -> None:
    grid, filtered = step.grid, step.order >= 1
    averaged, has_children = step.channel >= 0, step.n_children >= 1
    on_spectrum = grid.cols.average.on_spectrum.equals(1)
    with when(filtered):
        parent = choose(step.order.equals(1), work.image_spectrum, work.map_spectrum)
        _inverse_down(parent, step.bank, step.orientation, grid, work)
    for row in loop(0, grid.rows.plan.length, SIZE):
        n_rows = smaller(grid.rows.plan.length - row, SIZE)
        with when(n_rows < SIZE):  # What an earlier map left in spare lanes would add rounding.
            clear(work.pair, grid.cols.plan.length)
        with when(filtered):
            _modulus_across(grid, row, n_rows, work)
        with when(~filtered):
            _copy_pixels(image, grid, row, n_rows, work)
        with when(averaged & ~on_spectrum):
            average_samples(work.pair, grid.cols.average, work.means)
        with when(has_children | (averaged & on_spectrum)):
            transform(work.pair, grid.cols.plan, work.scratch)
        with when(averaged & on_spectrum):
            average_spectrum(work.pair, grid.cols.average, work.means, work.scratch)
        with when(averaged):
            _store_averages(grid, row, n_rows, work)
        with when(has_children):
            _separate_pair(grid, row, n_rows, work)
    with when(averaged):
        _average_down(grid, work, gain, maps + step.channel * _map_size(grid))
    with when(has_children):
        _write_spectrum(grid, work, choose(filtered, work.map_spectrum, work.image_spectrum))


def _map_size(grid: Grid) -> Value:
    return grid.rows.average.n_outputs * grid.cols.average.n_outputs


@traced
def _trace_job(address: Value) -> None:
    job: Any = TracedTable(address, Job)
    for image in loop(0, job.n_images):
        for number in loop(0, job.n_steps):
            step: Any = TracedTable(job.steps[number], Step)
            maps = job.maps + image * job.n_channels * _map_size(step.grid)
            _take_step(step, job.images + image * job.image_size, job.gains[image], maps, job.work)


def _compile() -> Callable[[int], int]:
    """Numba's cache watches only this file and the kernel's closure, but the code is in several."""
    sources = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    version = zlib.crc32(b"".join(sources))

    def run_job(address: int) -> int:
        _trace_job(address)
        return version

    return kernel()(run_job)


_run_job = _compile()
