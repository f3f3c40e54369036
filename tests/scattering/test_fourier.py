from dataclasses import dataclass

import numba
import numpy as np
import scipy.fft

from sklearn_medcbir.scattering._fourier import Plan, make_plan, transform
from sklearn_medcbir.scattering._lanes import SIZE, WIDTH
from sklearn_medcbir.scattering._tables import Floats, Table, TracedTable
from sklearn_medcbir.scattering._tracing import traced
from sklearn_medcbir.utils.aligned import aligned


@dataclass
class Call(Table):
    data: Floats
    plan: Plan
    scratch: Floats


@traced
def trace_call(address):
    call = TracedTable(address, Call)
    transform(call.data, call.plan, call.scratch)


@numba.njit
def run(address):
    trace_call(address)


def test_every_length_equals_scipy():
    rng = np.random.default_rng(0)
    for length in [*range(1, 601), 720, 1024, 2592, 3360]:
        signals = rng.standard_normal((length, 2, WIDTH))
        plan, data = make_plan(length), aligned((length + 1) * SIZE)
        items = data.reshape(-1, 2, WIDTH)
        items[plan.inputs[:length] // SIZE] = signals
        call = Call(data, plan, aligned(length * SIZE))
        run(call.address)
        found = items[plan.outputs // SIZE]
        expected = scipy.fft.fft(signals[:, 0] + 1j * signals[:, 1], axis=0)
        assert abs(found[:, 0] + 1j * found[:, 1] - expected).max() < 1e-5 * length**0.5, length
        assert not items[length].any(), f"wrote past the end at length {length}"
