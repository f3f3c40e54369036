"""Records that are filled in Python and read by a traced kernel."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, get_type_hints

import numpy as np
from llvmlite import ir

from ._tracing import Value, builder

# In Python these fields are an int and arrays. In a kernel each is a Value.
Integer = Annotated[Any, int]
Integers = Annotated[Any, np.int32, ir.IntType(32)]
Addresses = Annotated[Any, np.int64, ir.IntType(64)]  # Those of other tables.
Floats = Annotated[Any, np.float32, ir.FloatType()]


@cache
def _fields(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


@dataclass
class Table:
    """A dataclass of ``Integer``, ``Integers``, ``Floats`` and other tables.

    A kernel gets the ``address`` of an array that holds each field's number or address. Numba
    would take longer to look at so many arguments than the kernel takes for a small map. The
    addresses are valid for as long as the table lives and its fields are left alone.
    """

    def __post_init__(self) -> None:
        words = []
        kind: type = type(self)
        for name, hint in _fields(kind).items():
            value = getattr(self, name)
            if isinstance(value, Table):
                value = value.address
            elif hint is not Integer:
                setattr(self, name, np.ascontiguousarray(value, hint.__metadata__[0]))
                value = getattr(self, name).ctypes.data
            words.append(value)
        self._words = np.array(words, np.int64)
        self.address: int = self._words.ctypes.data


class TracedTable(Value):
    """A table inside a kernel. Each attribute reads that field."""

    def __init__(self, address: Value, kind: type) -> None:
        super().__init__(builder().inttoptr(address.code, ir.IntType(64).as_pointer()))
        self._kind = kind

    def __getattr__(self, name: str) -> Any:
        fields = _fields(self._kind)
        hint, word = fields[name], self[list(fields).index(name)]
        word.code.set_metadata("invariant.load", builder().module.add_metadata([]))
        if hint is Integer:
            return word
        if isinstance(hint, type):
            return TracedTable(word, hint)
        return Value(builder().inttoptr(word.code, hint.__metadata__[1].as_pointer()))
