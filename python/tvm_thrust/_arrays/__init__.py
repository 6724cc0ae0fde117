"""Makes a record from a caller's arguments, and hands it to the adapter of their array library.

No array library is imported here: one that the program has not imported has made no arrays.
"""

import importlib
import sys
from typing import Any

import numpy as np
import tvm_ffi

from .._ops.core.dtypes import FLOATS, INTEGERS, NUMBERS, dtype_name, promoted
from .._ops.core.kinds import Kind
from .._ops.core.operator import Operator
from .adapter import Adapter
from .adapter import AnyArray as AnyArray
from .numpy import NUMPY, refuse_masks
from .replay import Given, Replays
from .tvm import TVM

ADAPTERS: dict[type, Adapter[Any]] = {}
"""By the class of an array. Relax and TE list theirs here."""

_REPLAYS: dict[tuple[type, ...], Replays | None] = {}
_LISTS = (list, tuple, range)


def adapter_of(x: object) -> Adapter[Any]:
    """Lists, scalars and all else that NumPy can read, such as a pandas Series, are NumPy's."""
    if (known := ADAPTERS.get(type(x))) is not None:
        return known
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(x, torch.Tensor):
        from .torch.adapter import PYTORCH

        adapter: Adapter[Any] = PYTORCH
    else:
        adapter = _identify(x)
    # A compiled function that changed the table would be compiled again on its next call.
    return adapter if _is_compiling() else ADAPTERS.setdefault(type(x), adapter)


def _is_compiling() -> bool:
    """Whether PyTorch is tracing this code, and so may not branch on an array's contents."""
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_compiling()


def _identify(x: object) -> Adapter[Any]:
    for name, base, ours in (("cupy", "ndarray", ".cupy"), ("jax", "Array", ".jax.adapter")):
        if (module := sys.modules.get(name)) is not None and isinstance(x, getattr(module, base)):
            adapter: Adapter[Any] = importlib.import_module(ours, __name__).ADAPTER
            return adapter
    if isinstance(x, tvm_ffi.Tensor):
        return TVM()
    if isinstance(x, (*_LISTS, int, float)) or hasattr(x, "__array__"):
        return NUMPY
    raise TypeError(
        f"tvm_thrust got a {type(x).__name__}, expected a NumPy, TVM, PyTorch, CuPy or JAX array"
    )


def adopt(x: object) -> tuple[Adapter[Any], AnyArray]:
    """For a function that has to look at an array before it calls `run`."""
    adapter = adapter_of(x)
    return adapter, adapter.adopt(x)


def flattened(x: object) -> tuple[AnyArray, int]:
    """The array and the axis that ``axis=None`` stands for."""
    adapter, array = adopt(x)
    return adapter.flatten(array), 0


def of_one_type(label: str, a: object, b: object) -> list[AnyArray]:
    """Two arrays in one library and type. Python's numbers take the other's type if they can."""
    plain = (*_LISTS, int, float)
    leads = isinstance(b, plain) or (not isinstance(a, plain) and adapter_of(b) is NUMPY)
    (adapter, like), other = adopt(a if leads else b), b if leads else a
    own = dtype_name(like.dtype)
    if isinstance(other, plain):
        keeps_type = own in FLOATS or (own in INTEGERS and _fits(refuse_masks(other), own))
        other = adapter.data_from_host(other, own if keeps_type else None, like)
    elif adapter_of(other) is NUMPY:
        other = adapter.data_from_host(other, None, like)
    else:
        _require_same(label, adapter, other)
        other = adapter.beside(adapter.adopt(other), like)
    pair = [like, other] if leads else [other, like]
    if not set(types := [dtype_name(x.dtype) for x in pair]).issubset(NUMBERS):
        raise TypeError(f"{label}: got {' and '.join(types)}, expected bools, integers or floats")
    common = promoted(*types)
    return [x if dtype_name(x.dtype) == common else adapter.astype(x, common) for x in pair]


def _fits(numbers: object, dtype: str) -> bool:
    if isinstance(numbers, _LISTS):
        return all(_fits(item, dtype) for item in numbers)
    return type(numbers) is int and np.iinfo(dtype).min <= numbers <= np.iinfo(dtype).max


def with_leading_axes(x: object, count: int) -> AnyArray:
    if isinstance(x, _LISTS):  # It may be an option, whose numbers `run` reads.
        return with_leading_axes([x], count - 1) if count else x
    adapter, array = adopt(x)
    return adapter.reshape(array, (*[1] * count, *array.shape)) if count else array


def without_leading_axes(arrays: list[AnyArray], count: int) -> list[AnyArray]:
    return [adapter_of(x).reshape(x, tuple(x.shape)[count:]) for x in arrays] if count else arrays


def run(record: type[Operator], /, **given: object) -> list[AnyArray]:
    """Check and adopt each argument as its kind says, and return the operation's results.

    The data comes first in `given`, so that the options can be put on its device.
    """
    first: Any = given[record.array_names[0]]
    if type(first) is list and record.kinds[record.array_names[0]].schema == "Tensor[]":
        first = first[0]
    adapter = adapter_of(first)
    if adapter.may_replay():
        classes = record, *map(type, given.values())
        if classes not in _REPLAYS:
            _REPLAYS[classes] = (
                Replays(adapter, record, given) if Replays.suit(record, given) else None
            )
        if (replays := _REPLAYS[classes]) is not None:
            if callable(replay := replays.get(key := replays.key(given))):
                return replay(given)
            results = adapter.apply(operator := _read(record, given, adapter, first))
            replays.note(key, given, operator)
            return results
    elif adapter.is_slowed():
        with adapter.at_full_speed():
            return run(record, **given)
    return adapter.apply(_read(record, given, adapter, first))


def _read(record: type[Operator], given: Given, adapter: Adapter[Any], first: object) -> Operator:
    kinds, label, like, read = record.kinds, record.label, None, {}
    for name, value in given.items():
        kind = kinds[name]
        if type(value) in kind.usual:
            read[name] = value
        elif kind.check is None:
            read[name] = _data(label, kind, adapter, value, first)
            like = read[name] if like is None else like
        elif value is None and kind.none is not None:
            read[name] = kind.none
        elif kind.schema == "Tensor?" or (type(value) is not int and _is_array(kind, value)):
            read[name] = _option(label, name, kind, adapter, value, like)
        elif type(value) not in (int, str) and adapter.is_symbolic(kind, value):
            read[name] = value
        else:
            read[name] = kind.check(label, name, value)
    return record(**read)


def _require_same(label: str, adapter: Adapter[Any], x: object) -> None:
    if (other := adapter_of(x)) is not adapter and other.name != adapter.name:
        raise TypeError(f"{label}: got {adapter.name} and {other.name} arrays, expected one kind")


def _data(label: str, kind: Kind, adapter: Adapter[Any], x: Any, first: object) -> object:
    if kind.schema == "Tensor[]":
        for item in x:
            if type(item) is not type(first):
                _require_same(label, adapter, item)
        return [adapter.adopt(item) for item in x]
    if x is not first:
        _require_same(label, adapter, x)
    if kind.listed_as and isinstance(x, _LISTS):
        return np.asarray(refuse_masks(x), kind.listed_as)
    return adapter.adopt(x)


def _is_array(kind: Kind, value: object) -> bool:
    """Whether an option that may be a number or an array is the latter."""
    if "|" not in kind.schema:
        return False
    return isinstance(value, _LISTS) or (
        hasattr(value, "shape") and not isinstance(value, np.generic)
    )


def _option(
    label: str, name: str, kind: Kind, adapter: Adapter[Any], x: Any, like: AnyArray
) -> AnyArray:
    """An option's array may also be given on the host."""
    if isinstance(x, (*_LISTS, int, float, np.generic)):
        x, dtype = _listed(label, name, kind, x), kind.listed_as
    elif adapter_of(x) is NUMPY:
        dtype = None
    else:
        _require_same(label, adapter, x)
        return adapter.beside(adapter.adopt(x), like)
    if kind.check_on_host and not _is_compiling():
        kind.check_on_host(label, x, like)
    return adapter.from_host(x, dtype, like)


def _listed(label: str, name: str, kind: Kind, x: Any) -> object:
    """Each number is read by itself: NumPy would make floats of huge and small integers."""
    if isinstance(x, _LISTS):
        return [_listed(label, name, kind, item) for item in x]
    if not isinstance(x, (int, float)) and hasattr(x, "tolist"):
        return _listed(label, name, kind, refuse_masks(x).tolist())
    assert kind.check is not None
    return kind.none if x is None and kind.none is not None else kind.check(label, name, x)
