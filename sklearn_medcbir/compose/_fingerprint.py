"""A hash of all that decides a transformer's output, equal from one process to the next.

Installed libraries count by name and version. A user's own code counts by its bytecode and by
the functions and values that it refers to, so an edit in a notebook is noticed too.
"""

import dis
import hashlib
import sys
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline

from .. import __version__
from ..utils.steps import is_estimator, learns_nothing

_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.dtype)
_MUTATORS = ("append", "extend", "add", "update", "setdefault")


def fingerprint(value: Any) -> str:
    """The hash of an image in memory, or of a transformer without its ``n_jobs``."""
    digest = hashlib.sha256(__version__.encode())
    seen: dict[int, tuple[int, Any]] = {}

    def feed(value: Any) -> None:
        if isinstance(value, _PLAIN):
            digest.update(f"{value!r};".encode())
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            digest.update(f"{value.dtype.str}{value.shape};".encode())
            digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif id(value) in seen:  # It refers back to something that holds it.
            digest.update(f"^{seen[id(value)][0]};".encode())
        else:
            seen[id(value)] = len(seen), value
            digest.update(b"(")
            for part in _parts(value):
                feed(part)
            digest.update(b")")
            if not isinstance(value, FunctionType | type):  # Equal data counts as shared data does.
                del seen[id(value)]

    feed(value)
    return digest.hexdigest()


def _parts(value: Any) -> list[Any]:
    """What a value is made of."""
    if type(value) in (list, tuple):
        return [type(value).__name__, *value]
    if type(value) in (dict, MappingProxyType):
        return ["dict", *value.items()]
    if isinstance(value, set | frozenset):
        return ["set", *sorted(map(fingerprint, value))]
    if isinstance(value, type):
        return _class_parts(value)
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, ModuleType):
        return [value.__name__, _release(value.__name__)]
    if is_estimator(value):
        stateless = isinstance(value, Pipeline | FeatureUnion) or learns_nothing(value)
        state = value.get_params(deep=False) if stateless else vars(value)
        return [type(value), *(item for item in sorted(state.items()) if item[0] != "n_jobs")]
    return [type(value), *_object_parts(value)]


def _object_parts(value: Any) -> list[Any]:
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, cached_property):
        return [value.func]
    if hasattr(value, "__wrapped__") and _release(type(value).__module__):  # Such as numba.njit.
        return [value.__wrapped__]
    if hasattr(type(value), "data_ptr"):  # A PyTorch tensor's pickle holds its address.
        return [value.double().numpy(force=True)]
    try:
        recipe = value.__reduce_ex__(4)
    except Exception:  # Locks, open files and C functions refuse, each in its own way.
        return [getattr(value, "__name__", None), getattr(value, "__dict__", None)]
    if isinstance(recipe, str):
        return [getattr(value, "__module__", None), recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


@cache
def _release(module: str) -> str | None:
    """The version of the installed library that holds a module, if it is one and states it."""
    top = module.partition(".")[0]
    if top == __name__.partition(".")[0]:
        return __version__
    if top in sys.stdlib_module_names:
        return sys.version
    package = sys.modules.get(top)
    folders = Path(getattr(package, "__file__", None) or "").parts
    installed = "site-packages" in folders or "dist-packages" in folders
    return str(getattr(package, "__version__", "")) if installed else None


def _class_parts(cls: type) -> list[Any]:
    if release := _release(cls.__module__):
        return [cls.__module__, cls.__qualname__, release]
    functions = [getattr(member, "__wrapped__", member) for member in vars(cls).values()]
    codes = [function.__code__ for function in functions if isinstance(function, FunctionType)]
    members = {
        name: member
        for name, member in sorted(vars(cls).items())
        if isinstance(member, FunctionType) or not name.startswith("__")
        if not any(_usage(code).writes(f".{name}", member) for code in codes)
    }
    return [cls.__qualname__, cls.__bases__, members]


def _function_parts(function: FunctionType) -> list[Any]:
    code = function.__code__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    scope = {name: cell.cell_contents for name, cell in cells}
    module = function.__globals__.get("__name__", "")
    if release := _release(module):  # Its closure may hold a user's function or settings.
        return [module, function.__qualname__, release, scope]
    usage = _usage(code)
    scope |= _look_up(usage.names, function.__globals__)
    scope = {name: value for name, value in scope.items() if not usage.writes(name, value)}
    attributes = [
        item
        for owner in scope.values()
        if isinstance(owner, ModuleType) and not _release(owner.__name__)
        for item in _look_up(usage.names, vars(owner)).items()
        if not usage.writes(f".{item[0]}", item[1])
    ]
    return [code, function.__defaults__, function.__kwdefaults__, scope, attributes]


def _look_up(names: set[str], namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: namespace[name] for name in sorted(names) if name in namespace}


class _Usage(NamedTuple):
    """The names in a piece of code. In the last two sets, an attribute starts with a dot."""

    names: set[str]
    assigned: set[str]
    filled: set[str]

    def writes(self, name: str, value: Any) -> bool:
        """Whether it is a counter, log or memo, which changes with each call, unlike the output."""
        return name in self.assigned or (
            name in self.filled and isinstance(value, list | dict | set)
        )


@lru_cache(maxsize=1024)
def _usage(code: CodeType) -> _Usage:
    usage = _Usage(set(code.co_names), set(), set())
    steps = list(dis.get_instructions(code))
    for at, step in enumerate(steps[:-1]):
        name = f".{step.argval}" if step.opname.endswith("_ATTR") else str(step.argval)
        if step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"):
            usage.assigned.add(name)
        later = [after.opname for after in steps[at + 2 : at + 4]]
        # `name[key] = value` and `name[key] += value`
        sets_item = later[:1] == ["STORE_SUBSCR"] or later == ["COPY", "COPY"]
        if sets_item or str(steps[at + 1].argval) in _MUTATORS:
            usage.filled.add(name)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            for outer_names, inner_names in zip(usage, _usage(inner), strict=True):
                outer_names.update(inner_names)
    return usage
