"""Extern operators for tensor expressions. They work in Relay-era TVMs too."""

from collections.abc import Callable, Sequence
from typing import Any

import tvm

from . import _options
from ._api import SortResult
from ._native import PREFIX

__all__ = ["argsort", "concat", "sort", "sort_nms", "topk"]


def _extern(
    name: str,
    inputs: Sequence[Any],
    outputs: Sequence[tuple[Sequence[Any], Any]],
    arrange: Callable[[list[Any], list[Any]], list[Any]],
) -> Any:
    target = tvm.target.Target.current(allow_none=True)
    if str(inputs[0].dtype) == "bfloat16" and (target is None or target.kind.name != "cuda"):
        raise TypeError(
            f"{name}: TVM labels bfloat16 as float32 in an extern call on the CPU. Cast to "
            "float32, use the Relax operator, or make this call inside `with` a cuda target"
        )
    tir = getattr(tvm, "tirx", None) or tvm.tir
    return tvm.te.extern(
        [shape for shape, _ in outputs],
        list(inputs),
        lambda ins, outs: tir.call_packed(PREFIX + name, *arrange(list(ins), list(outs))),
        dtype=[str(dtype) for _, dtype in outputs],
        name=f"thrust_{name}",
        tag=f"thrust_{name}",
    )


def _rank(
    name: str,
    data: Any,
    axis: int,
    k: Any,
    descending: bool,
    index_dtype: str = "int64",
    workspace: Any = None,
) -> Any:
    """Call one of the ``sort_axis`` and ``topk_axis`` functions."""
    only = {"values": [data.dtype], "indices": [index_dtype]}
    dtypes = only.get(name.rpartition("_")[2], [data.dtype, index_dtype])
    shape = list(data.shape)
    axis = _options.axis(name, axis, len(shape))
    if k is not None:
        length = getattr(shape[axis], "value", None)
        if isinstance(k, int) and (k < 0 or (length is not None and k > length)):
            raise ValueError(f"topk: k is {k}, expected 0 to {shape[axis]}")
        shape[axis] = k
    return _extern(
        name,
        [data] if workspace is None else [data, workspace],
        [(shape, dtype) for dtype in dtypes],
        lambda ins, outs: [ins[0], axis, int(not descending), *outs, *ins[1:]],
    )


def sort(
    data: Any,
    axis: int = -1,
    descending: bool = False,
    *,
    index_dtype: str = "int64",
    workspace: Any = None,
) -> SortResult:
    """Sort stably along `axis`. `workspace` is an optional tensor of scratch bytes."""
    return SortResult(*_rank("sort_axis", data, axis, None, descending, index_dtype, workspace))


def argsort(
    data: Any,
    axis: int = -1,
    descending: bool = False,
    *,
    index_dtype: str = "int64",
    workspace: Any = None,
) -> Any:
    """Return the indices of `sort` alone."""
    return _rank("sort_axis_indices", data, axis, None, descending, index_dtype, workspace)


def topk(
    data: Any,
    k: Any,
    axis: int = -1,
    largest: bool = True,
    *,
    index_dtype: str = "int64",
    workspace: Any = None,
) -> SortResult:
    """Return the first `k` columns of the matching `sort`. `k` may be symbolic."""
    return SortResult(*_rank("topk_axis", data, axis, k, largest, index_dtype, workspace))


def sort_nms(
    data: Any,
    valid_count: Any,
    descending: bool = False,
    *,
    index_dtype: str = "int64",
    workspace: Any = None,
) -> SortResult:
    """Sort the first `valid_count` elements of each row along the last axis."""
    results = _extern(
        "sort_nms",
        [data, valid_count] + ([] if workspace is None else [workspace]),
        [(data.shape, data.dtype), (data.shape, index_dtype)],
        lambda ins, outs: [*ins[:2], *outs, int(not descending), *ins[2:]],
    )
    return SortResult(*results)


def concat(tensors: Sequence[Any], axis: int = 0) -> Any:
    """Join tensors of one type along `axis`."""
    if not tensors:
        raise ValueError("concat: tensors is empty, expected at least one tensor")
    shape = list(tensors[0].shape)
    axis = _options.axis("concat", axis, len(shape))
    shape[axis] = sum((tensor.shape[axis] for tensor in tensors[1:]), shape[axis])
    # An extern binds each tensor once, however often it is used.
    distinct = list(dict.fromkeys(tensors))
    return _extern(
        "concat",
        distinct,
        [(shape, tensors[0].dtype)],
        lambda ins, outs: [*(ins[distinct.index(tensor)] for tensor in tensors), outs[0], axis],
    )
