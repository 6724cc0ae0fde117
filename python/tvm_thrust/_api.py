"""The array API. It adopts arrays and checks options; the operation's declaration does the rest."""

from collections.abc import Iterable
from math import inf
from typing import Any, NamedTuple

from . import _options
from ._arrays import Array, adapter_of, adopt_all, adopt_integers
from ._dtypes import dtype_name
from ._ops import concat as _concat
from ._ops import nms as _nms
from ._ops import ranking, scan


class SortResult(NamedTuple):
    """Sorted values, and where along the axis each came from."""

    values: Array
    indices: Array


class NMSResult(NamedTuple):
    """The kept boxes' indices, best first and padded with -1, and how many there are."""

    indices: Array
    count: Array


def _rank(
    name: str,
    x: Any,
    k: int | None,
    axis: Any,
    descending: Any,
    counts: Any,
    index_dtype: Any,
    pad: bool = False,
) -> list[Array]:
    # Small calls are bound by this function, so the usual options skip their checks.
    adapter = adapter_of(x)
    x = adapter.adopt(x)
    if type(descending) is not bool:
        descending = _options.flag(name, "descending" if k is None else "largest", descending)
    index_dtype = _options.index_dtype(name, index_dtype)
    if counts is not None:
        counts = adopt_integers(name, adapter, counts, x, saturate=True)
    call = ranking.rank(name, x, axis, descending, k, name != "argsort", index_dtype, counts, pad)
    return adapter.run(call, x)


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
    return SortResult(*_rank("sort", x, None, axis, descending, valid_count, index_dtype))


def argsort(
    x: Array,
    axis: int = -1,
    descending: bool = False,
    valid_count: Array | None = None,
    *,
    index_dtype: Any = "int64",
) -> Array:
    """Return the indices of `sort`, without writing the values."""
    return _rank("argsort", x, None, axis, descending, valid_count, index_dtype)[-1]


def topk(
    x: Array,
    k: int,
    axis: int = -1,
    largest: bool = True,
    valid_count: Array | None = None,
    *,
    index_dtype: Any = "int64",
    pad: bool = False,
) -> SortResult:
    """Return exactly the first `k` columns of the matching `sort`.

    With `pad`, the columns past a row's `valid_count` get the index -1.
    """
    if type(pad) is not bool:
        pad = _options.flag("topk", "pad", pad)
    if type(k) is not int:
        k = _options.integer("topk", "k", k)
    return SortResult(*_rank("topk", x, k, axis, largest, valid_count, index_dtype, pad))


def concat(tensors: Iterable[Array], axis: int = 0) -> Array:
    """Join arrays of one type along `axis`."""
    if not isinstance(tensors, Iterable):
        raise TypeError(f"concat: tensors is a {type(tensors).__name__}, expected a list of arrays")
    arrays = list(tensors)
    if not arrays:
        raise ValueError("concat: tensors is empty, expected at least one array")
    adapter, arrays = adopt_all("concat", *arrays)
    return adapter.run(_concat.concat(arrays, axis), arrays[0])[0]


def cumsum(x: Array, axis: int = -1, exclusive: bool = False, dtype: Any = None) -> Array:
    """Return prefix sums along `axis`, with the same bits on every run.

    `dtype` defaults to the input's, or to int64 for bool. It may be wider than the input's, or a
    float for a bool or integer input. Integers wrap.
    """
    adapter, (x,) = adopt_all("cumsum", x)
    exclusive = _options.flag("cumsum", "exclusive", exclusive)
    call = scan.cumsum(x, axis, exclusive, None if dtype is None else dtype_name(dtype))
    return adapter.run(call, x)[0]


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
    adapter, arrays = adopt_all("nms", boxes, scores)
    if class_ids is not None:
        arrays.append(adopt_integers("nms", adapter, class_ids, arrays[0]))
    arrays = [adapter.contiguous(array) for array in arrays]
    shapes = [tuple(array.shape) for array in arrays]
    is_plain = len(shapes[0]) == 2 and len(shapes[1]) == 1
    if is_plain:
        padded = [(1, *shapes[0]), (1, 1, *shapes[1]), (1, *shapes[-1])]
        arrays = [adapter.reshape(a, shape) for a, shape in zip(arrays, padded, strict=False)]
    elif len(shapes[0]) != 3 or len(shapes[1]) != 3:
        raise ValueError(
            f"nms: boxes and scores have shapes {shapes[0]} and {shapes[1]}, "
            "expected [B, N, 4] and [B, C, N], or [N, 4] and [N]"
        )
    length = shapes[1][-1]
    slots = length if max_output is None else _options.integer("nms", "max_output", max_output)
    if slots < 0:
        raise ValueError(f"nms: max_output is {slots}, expected 0 or more")
    iou = _options.number("nms", "iou_threshold", iou_threshold)
    score = _options.number("nms", "score_threshold", score_threshold)

    index_dtype = _options.index_dtype("nms", index_dtype)
    boxes, scores, ids = (*arrays, None)[:3]
    indices, count = adapter.run(
        _nms.nms(boxes, scores, ids, (iou, score), slots, index_dtype), boxes
    )
    if is_plain:
        return NMSResult(adapter.reshape(indices, (slots,)), adapter.reshape(count, ()))
    return NMSResult(indices, count)
