"""Estimators as JSON and ``.npy`` arrays, which run no code when they are read."""

import inspect
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

import sklearn_medcbir

from ..utils.pickling import public_name
from .store import StoredModel, from_npy, sha256, to_npy

# Their other parameters differ between releases of scikit-learn and change no result.
_CONTAINERS: dict[type, tuple[str, ...]] = {
    Pipeline: ("steps",),
    FeatureUnion: ("transformer_list", "transformer_weights"),
}
# These describe the machine that does the work, not the result.
_OF_THE_MACHINE = {"memory", "n_jobs", "batch_size", "device"}


class NotStorableError(ValueError):
    """An estimator holds something that an index cannot store."""


def dump_model(estimator: BaseEstimator) -> StoredModel:
    """Write down an estimator's class, parameters and public fitted attributes."""
    model = StoredModel()
    model.text = json.dumps(_dump(estimator, model, "the retriever"), sort_keys=True)
    return model


def load_model(model: StoredModel, trusted: Iterable[type]) -> Any:
    """Make the estimator again, of this library's classes and the ``trusted`` ones only."""
    classes = {_class_name(cls): cls for cls in (*_CONTAINERS, *trusted)}
    try:
        return _load(json.loads(model.text), model.arrays, classes)
    except (KeyError, TypeError, AttributeError, EOFError, json.JSONDecodeError) as error:
        raise ValueError(
            f"Its model is damaged or comes from a newer release ({error}). "
            "Upgrade sklearn-medcbir, or build the index again."
        ) from error


def _class_name(cls: type) -> str:
    if cls.__module__.startswith(f"{sklearn_medcbir.__name__}."):
        return public_name(cls)
    # scikit-learn moves its private modules between releases.
    first, *rest = cls.__module__.split(".")
    modules = [name for name in rest if first != "sklearn" or not name.startswith("_")]
    return ".".join([first, *modules, cls.__qualname__])


def _own_class(name: str) -> type | None:
    package, _, short = name.rpartition(".")
    if package != sklearn_medcbir.__name__ or short not in dir(sklearn_medcbir):
        return None
    found = getattr(sklearn_medcbir, short)
    return found if isinstance(found, type) and issubclass(found, BaseEstimator) else None


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _dump(value: Any, model: StoredModel, where: str) -> Any:
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        npy = to_npy(value)
        model.arrays[digest := sha256(npy)] = npy
        return {"array": digest}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, list):
        return [_dump(item, model, where) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _dump(list(value), model, where)}
    if isinstance(value, dict):
        return {"dict": _dump([list(pair) for pair in value.items()], model, where)}
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return {"objects": _dump(list(value), model, where)}
    if isinstance(value, BaseEstimator):
        return _dump_estimator(value, model)
    raise NotStorableError(
        f"Got a {type(value).__name__} in {where}, which an index cannot store. It stores "
        "estimators, arrays, numbers, text, and lists, tuples and dicts of those. Replace that "
        "value, or keep a fitted Pipeline with joblib instead of an index."
    )


def _dump_estimator(estimator: BaseEstimator, model: StoredModel) -> dict[str, Any]:
    cls = type(estimator)
    given = estimator.get_params(deep=False)
    state = {name: value for name, value in vars(estimator).items() if _is_fitted_name(name)}
    if cls in _CONTAINERS:
        given, state = {name: given[name] for name in _CONTAINERS[cls]}, {}
    else:
        declared = inspect.signature(cls).parameters
        defaults = {name: declared[name].default for name in given if name in declared}
        left_out = {
            name
            for name in _OF_THE_MACHINE & defaults.keys()
            if defaults[name] is not inspect.Parameter.empty
        }
        if _own_class(_class_name(cls)) is not cls:
            model.foreign.add(cls)
            # Another release of that class may not know these parameters.
            left_out |= {name for name in defaults if repr(given[name]) == repr(defaults[name])}
        given = {name: value for name, value in given.items() if name not in left_out}

    def dump_each(values: dict[str, Any]) -> dict[str, Any]:
        return {name: _dump(values[name], model, f"{cls.__name__}.{name}") for name in values}

    return {"class": _class_name(cls), "params": dump_each(given), "state": dump_each(state)}


def _load(node: Any, arrays: Mapping[str, bytes], classes: Mapping[str, type]) -> Any:
    match node:
        case list():
            return [_load(item, arrays, classes) for item in node]
        case {"array": digest}:
            array = from_npy(arrays[digest])
            return array[()] if array.ndim == 0 else array
        case {"tuple": items}:
            return tuple(_load(items, arrays, classes))
        case {"dict": pairs}:
            return dict(_load(pairs, arrays, classes))
        case {"objects": items}:
            return np.fromiter(_load(items, arrays, classes), dtype=object)
        case dict():
            return _load_estimator(node, arrays, classes)
    return node


def _load_estimator(
    node: dict[str, Any], arrays: Mapping[str, bytes], classes: Mapping[str, type]
) -> Any:
    cls = classes.get(node["class"]) or _own_class(node["class"])
    if cls is None:
        raise ValueError(
            f"Its model needs {node['class']}, which is not on the allowed list. If you know "
            "that class, pass it in Python: ImageIndex.open(path, trusted=[the class])."
        )
    given = {name: _load(value, arrays, classes) for name, value in node["params"].items()}
    # A file must not choose where this machine writes a cache, nor whose cache it unpickles.
    if "memory" in given:
        raise TypeError("it sets memory")
    estimator = cls(**given)
    if _own_class(node["class"]):  # As after unpickling, it sets what an earlier release lacked.
        estimator.__setstate__(given)
    for name, value in node["state"].items():
        if not _is_fitted_name(name):
            raise TypeError(f"it sets {name}")
        vars(estimator)[name] = _load(value, arrays, classes)
    return estimator
