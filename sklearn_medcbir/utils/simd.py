"""Pieces for kernels that are written in LLVM's portable vector types.

``builder`` is the llvmlite ``IRBuilder`` that Numba hands to an intrinsic.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numba
from llvmlite import binding, ir

INT32 = ir.IntType(32)


@cache
def register_lanes() -> int:
    """How many floats a register holds. The kernels are right for any power of two."""
    features = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    named = (binding.get_host_cpu_features().flatten() if features is None else features).split(",")
    return 16 if "+avx512f" in named else 8 if "+avx" in named else 4


def pick(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """The given lanes of two vectors laid end to end."""
    chosen = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(chosen))(chosen))


def repeat(builder: Any, scalar: Any, count: int) -> Any:
    """A vector with one value in every lane."""
    vector = ir.VectorType(scalar.type, count)(ir.Undefined)
    vector = builder.insert_element(vector, scalar, INT32(0))
    return pick(builder, vector, vector, [0] * count)


def call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    """Call a function that is built into LLVM."""
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(builder.module.declare_intrinsic(name, fnty=signature), arguments)


def fetch_early(builder: Any, data: Any, offset: Any) -> None:
    """Start to bring ``data[offset]`` into the cache. It may lie outside the array."""
    address = builder.bitcast(builder.gep(data, [offset]), ir.IntType(8).as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(INT32, (0, 3, 1)))
