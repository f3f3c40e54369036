"""Pickles that name a class by its public name, so that its module is free to move."""

import copyreg
import pkgutil
import sys
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)


def public(cls: Class) -> Class:
    """Have the instances of a class pickle under its public name."""
    copyreg.pickle(cls, _reduce)
    return cls


def public_name(cls: type) -> str:
    """The shortest name by which users import a class of this library."""
    library, package, *_ = cls.__module__.split(".")
    at_top = cls.__name__ in sys.modules[library].__all__
    return ".".join([library, cls.__name__] if at_top else [library, package, cls.__name__])


def blank(name: str) -> Any:
    """An instance with no state yet. Users' files name this function, so it must never move."""
    return object.__new__(pkgutil.resolve_name(":".join(name.rsplit(".", 1))))


def _reduce(instance: Any) -> tuple[Any, ...]:
    return blank, (public_name(type(instance)),), instance.__getstate__()
