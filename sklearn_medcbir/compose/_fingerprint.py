"""A hash of what decides a transformer's output.

Installed libraries count by name and version, so their hash holds from one process to the next.
Nothing can tell all that a user's own code depends on. It is hashed apart, with the values that it
names, which is enough to notice an edit while a program or notebook runs.
"""

import hashlib
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline

from .. import __version__
from ..descriptors import DeepEmbedding
from ..utils.steps import is_estimator, learns_nothing

_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.dtype)


class Fingerprint(NamedTuple):
    """The hashes of an image in memory, or of a transformer without its ``n_jobs``."""

    settings: str
    own_code: str | None  # None if all its code is in installed libraries.


def fingerprint(value: Any) -> Fingerprint:
    """Hash a value, and apart from it the user's functions and classes that it reaches."""
    own_code: list[Any] = []
    settings = _hash(value, own_code)
    # Hashing a piece of code appends those that it names, so the list grows during this loop.
    hashes = [_hash(_code_parts(code), own_code) for code in own_code]
    return Fingerprint(settings, _hash(hashes, []) if hashes else None)


def _hash(value: Any, own_code: list[Any]) -> str:
    """Hash a value, in which a user's function or class counts as its place in ``own_code``."""
    digest = hashlib.sha256(__version__.encode())
    holders: list[int] = []

    def feed(value: Any) -> None:
        if isinstance(value, _PLAIN):
            digest.update(f"{value!r};".encode())
        elif np.ma.isMaskedArray(value):
            feed(["masked", value.data, np.ma.getmaskarray(value)])
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            digest.update(f"{value.dtype.descr}{value.shape};".encode())
            digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif isinstance(value, set | frozenset):
            feed(["set", *sorted(_hash(item, own_code) for item in value)])
        elif isinstance(value, type | FunctionType) and not _release(_module_of(value)):
            if value not in own_code:
                own_code.append(value)
            digest.update(f"code {own_code.index(value)};".encode())
        elif id(value) in holders:  # It refers back to something that holds it.
            digest.update(f"^{holders.index(id(value))};".encode())
        else:
            holders.append(id(value))
            digest.update(b"(")
            for part in _parts(value):
                feed(part)
            digest.update(b")")
            holders.pop()

    feed(value)
    return digest.hexdigest()


def _parts(value: Any) -> list[Any]:
    """What a value is made of."""
    if type(value) in (list, tuple):
        return [type(value).__name__, *value]
    if type(value) in (dict, MappingProxyType):
        return ["dict", *value.items()]
    if isinstance(value, type | FunctionType):  # A library's closure may hold a user's settings.
        module = _module_of(value)
        return [module, value.__qualname__, _release(module), _closure(value)]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, ModuleType):
        return [value.__name__, _release(value.__name__)]
    if is_estimator(value):
        stateless = isinstance(value, Pipeline | FeatureUnion) or learns_nothing(value)
        state = dict(value.get_params(deep=False) if stateless else vars(value))
        if isinstance(value, DeepEmbedding):  # A name or a folder may come to hold other weights.
            state["revision"] = value.exact_revision()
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


def _code_parts(code: type | FunctionType) -> list[Any]:
    """A user's class, or a function with all that its names stand for in the user's modules."""
    if isinstance(code, type):
        members = [
            (name, member)
            for name, member in vars(code).items()
            if isinstance(member, FunctionType) or not name.startswith("__")
        ]
        return [code.__qualname__, code.__bases__, members]
    names = sorted(_names(code.__code__))
    seen = [
        (name, scope[name])
        for scope in (code.__globals__, *_own_modules(names, code.__globals__))
        for name in names
        if name in scope
    ]
    return [code.__code__, code.__defaults__, code.__kwdefaults__, _closure(code), seen]


def _own_modules(names: list[str], scope: dict[str, Any]) -> list[dict[str, Any]]:
    """The scopes of the user's modules that these names lead to, directly or by an import."""
    found: list[dict[str, Any]] = []
    candidates = [place.get(name) for place in (scope, sys.modules) for name in names]
    for module in candidates:  # The modules inside each are appended on the way.
        is_own = isinstance(module, ModuleType) and not _release(module.__name__)
        if is_own and not any(vars(module) is known for known in found):
            found.append(vars(module))
            candidates += map(vars(module).get, names)
    return found


def _names(code: CodeType) -> set[str]:
    inner = [_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*inner)


def _closure(code: type | FunctionType) -> list[Any]:
    cells = code.__closure__ if isinstance(code, FunctionType) else None
    return [cell.cell_contents for cell in cells or ()]


def _module_of(code: type | FunctionType) -> str:
    """Where code was written. A wrapper takes on the ``__module__`` of what it wraps."""
    return code.__module__ if isinstance(code, type) else code.__globals__.get("__name__", "")


@cache
def _release(module: str) -> str | None:
    """The version of the installed library that holds a module, if it is one and states it."""
    top = module.partition(".")[0]
    if top == __name__.partition(".")[0]:
        return __version__
    package = sys.modules.get(top)
    file = Path(getattr(package, "__file__", None) or sys.base_prefix)
    if "site-packages" in file.parts or "dist-packages" in file.parts:
        return str(getattr(package, "__version__", ""))
    # A user's own module may have a standard one's name, such as `code` or `profile`.
    is_standard = top in sys.stdlib_module_names and file.is_relative_to(sys.base_prefix)
    return sys.version if is_standard else None
