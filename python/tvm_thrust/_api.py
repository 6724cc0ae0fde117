"""The array API. It shapes and allocates the outputs; the library checks the rest and runs."""

from collections.abc import Iterable
from math import inf
from typing import Any, NamedTuple

from . import _options
from ._arrays import Array, adopt_all, adopt_integers, dtype_name, framework_of
from ._native import function

_SORT = function("sort_axis")
_TOPK = function("topk_axis")
_CONCAT = function("concat_axis")
_SCAN = function("sum_scan_axis")
_NMS = function("nms")
_NMS_BY_CLASS = function("nms_by_class")


class SortResult(NamedTuple):
    """Sorted values, and where along the axis each came from."""

    values: Array
    indices: Array


class NMSResult(NamedTuple):
    """The kept boxes' indices, best first and padded with -1, and how many there are."""

    indices: Array
    count: Array


def _index_dtype(name: str, dtype: Any) -> str:
    found = dtype_name(dtype)
    if found not in _options.INDEX_TYPES:
        raise TypeError(
            f"{name}: index_dtype is {found}, expected int32, int64, float32 or float64"
        )
    return found


def _rank(
    name: str, x: Any, k: int | None, axis: Any, descending: Any, counts: Any, index_dtype: Any
) -> SortResult:
    # Small calls are bound by this function, so the usual options skip their checks.
    framework = framework_of(x)
    x = framework.adopt(x)
    shape = list(x.shape)
    if type(axis) is not int or not -len(shape) <= axis < len(shape):
        axis = _options.axis(name, axis, len(shape))
    if type(descending) is not bool:
        descending = _options.flag(name, "descending" if k is None else "largest", descending)
    if type(index_dtype) is not str or index_dtype != "int64":
        index_dtype = _index_dtype(name, index_dtype)
    if counts is not None:
        counts = adopt_integers(name, framework, counts, x, saturate=True)
    if k is not None:
        if not 0 <= k <= shape[axis]:
            raise ValueError(f"{name}: k is {k}, expected 0 to {shape[axis]}")
        shape[axis] = k
    values = None if name == "argsort" else framework.empty(shape, x)
    indices = framework.empty(shape, x, index_dtype)
    kernel = _SORT if k is None else _TOPK
    framework.call(kernel, x, axis, not descending, values, indices, None, counts)
    return SortResult(values, indices)


def sort(
    x: Array,
    axis: int = -1,
    descending: bool = False,
    valid_count: Array | None = None,
    *,
    index_dtype: Any = "int64",
) -> SortResult:
    """Sort stably along `axis`. NaN is greater than every number, and -0.0 equals 0.0.

    `valid_count` has one integer per row. Only that many leading elements of the row are sorted;
    the rest stay where they are.
    """
    return _rank("sort", x, None, axis, descending, valid_count, index_dtype)


def argsort(
    x: Array,
    axis: int = -1,
    descending: bool = False,
    valid_count: Array | None = None,
    *,
    index_dtype: Any = "int64",
) -> Array:
    """Return the indices of `sort`, without writing the values."""
    return _rank("argsort", x, None, axis, descending, valid_count, index_dtype).indices


def topk(
    x: Array,
    k: int,
    axis: int = -1,
    largest: bool = True,
    valid_count: Array | None = None,
    *,
    index_dtype: Any = "int64",
) -> SortResult:
    """Return exactly the first `k` columns of the matching `sort`."""
    if type(k) is not int:
        k = _options.integer("topk", "k", k)
    return _rank("topk", x, k, axis, largest, valid_count, index_dtype)


def concat(tensors: Iterable[Array], axis: int = 0) -> Array:
    """Join arrays of one type along `axis`."""
    if not isinstance(tensors, Iterable):
        raise TypeError(f"concat: tensors is a {type(tensors).__name__}, expected a list of arrays")
    arrays = list(tensors)
    if not arrays:
        raise ValueError("concat: tensors is empty, expected at least one array")
    framework, arrays = adopt_all("concat", *arrays)
    shape, dtype = list(arrays[0].shape), arrays[0].dtype
    axis = _options.axis("concat", axis, len(shape))
    for i, array in enumerate(arrays[1:], 1):
        if array.dtype != dtype:
            raise TypeError(f"concat: input {i} has dtype {array.dtype}, expected {dtype}")
        if len(other := array.shape) != len(shape):
            raise ValueError(
                f"concat: input {i} has shape {tuple(other)}, expected {len(shape)} dimensions"
            )
        shape[axis] += other[axis]
    out = framework.empty(shape, arrays[0])
    framework.call(_CONCAT, *arrays, axis, out)
    return out


def cumsum(x: Array, axis: int = -1, exclusive: bool = False, dtype: Any = None) -> Array:
    """Return prefix sums along `axis`, with the same bits on every run.

    `dtype` defaults to the input's, or to int64 for bool. It may be wider than the input's, or a
    float for a bool or integer input. Integers wrap.
    """
    framework, (x,) = adopt_all("cumsum", x)
    axis = _options.axis("cumsum", axis, len(x.shape))
    exclusive = _options.flag("cumsum", "exclusive", exclusive)
    if dtype is None and dtype_name(x.dtype) == "bool":
        dtype = "int64"
    out = framework.empty(x.shape, x, None if dtype is None else dtype_name(dtype))
    framework.call(_SCAN, x, axis, exclusive, out)
    return out


def nms(
    boxes: Array,
    scores: Array,
    iou_threshold: float,
    score_threshold: float = -inf,
    max_output: int | None = None,
    *,
    class_ids: Array | None = None,
    index_dtype: Any = "int64",
) -> NMSResult:
    """Run non-maximum suppression by ONNX's rules.

    With `boxes` of ``[B, N, 4]`` and `scores` of ``[B, C, N]``, `indices` is ``[B, C, max_output]``
    and `count` is ``[B, C]``. With ``[N, 4]`` and ``[N]``, they are ``[max_output]`` and a scalar.
    `max_output` defaults to N. Given `class_ids` (``[B, N]`` or ``[N]``), only boxes with the same
    id suppress each other.
    """
    framework, arrays = adopt_all("nms", boxes, scores)
    if class_ids is not None:
        arrays.append(adopt_integers("nms", framework, class_ids, arrays[0]))
    arrays = [framework.contiguous(array) for array in arrays]
    shapes = [tuple(array.shape) for array in arrays]
    is_plain = len(shapes[0]) == 2 and len(shapes[1]) == 1
    if is_plain:
        padded = [(1, *shapes[0]), (1, 1, *shapes[1]), (1, *shapes[-1])]
        arrays = [framework.reshape(a, shape) for a, shape in zip(arrays, padded, strict=False)]
    elif len(shapes[0]) != 3 or len(shapes[1]) != 3:
        raise ValueError(
            f"nms: boxes and scores have shapes {shapes[0]} and {shapes[1]}, "
            "expected [B, N, 4] and [B, C, N], or [N, 4] and [N]"
        )
    *rows, length = arrays[1].shape
    slots = length if max_output is None else _options.integer("nms", "max_output", max_output)
    if slots < 0:
        raise ValueError(f"nms: max_output is {slots}, expected 0 or more")
    iou = _options.number("nms", "iou_threshold", iou_threshold)
    score = _options.number("nms", "score_threshold", score_threshold)

    index_dtype = _index_dtype("nms", index_dtype)
    indices = framework.empty((*rows, slots), arrays[0], index_dtype)
    count = framework.empty(rows, arrays[0], index_dtype)
    kernel = _NMS if class_ids is None else _NMS_BY_CLASS
    framework.call(kernel, *arrays, indices, count, iou, score)
    if is_plain:
        return NMSResult(framework.reshape(indices, (slots,)), framework.reshape(count, ()))
    return NMSResult(indices, count)
