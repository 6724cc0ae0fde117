"""`nonzero` and `unique` with their real lengths, and the rules for Relax's operators."""

from typing import NamedTuple

from tvm import ir, relax, te, tirx

from .._ops import compaction, ranking
from .._ops.core.call import product, static
from .._ops.core.dtypes import FLOATS, NUMBERS
from .emitter import Emitter, dtype_of
from .rules import Rule


class Unique(NamedTuple):
    values: relax.Expr
    indices: relax.Expr
    inverse: relax.Expr
    counts: relax.Expr


def nonzero(emit: Emitter, data: relax.Expr) -> relax.Expr:
    """One row of coordinates for each element that is not zero."""
    padded, count = emit.run(compaction.Nonzero(emit.operand(data)).call(count_shape=(1,)))
    return emit.trim(padded, *emit.read(count))


def _slice_size(emit: Emitter, data: relax.Expr, axis: int) -> int | None:
    return static(product(n for i, n in enumerate(emit.operand(data).shape) if i != axis))


def _number_slices(emit: Emitter, data: relax.Expr, axis: int) -> relax.Expr:
    """Number the slices along `axis` so that equal ones agree, in lexicographic order.

    Each round numbers the distinct values, and joins neighbouring columns of those numbers.
    """
    shape = emit.operand(data).shape
    others = [i for i in range(len(shape)) if i != axis]
    rows, columns = shape[axis], _slice_size(emit, data, axis)
    if not columns:
        raise NotImplementedError("unique along an axis needs slices of a known size, not empty")
    table = relax.op.reshape(relax.op.permute_dims(data, [axis, *others]), [rows, columns])
    while columns > 1:
        numbers = emit.run(compaction.Unique(emit.operand(table)).call())[2]

        def join(numbers: te.Tensor, last: int = columns - 1) -> te.Tensor:
            return te.compute(
                (numbers.shape[0], last // 2 + 1),
                lambda i, j: numbers[i, 2 * j] << 32 | numbers[i, tirx.min(2 * j + 1, last)],
            )

        table, columns = emit.builder.emit_te(join, numbers), (columns + 1) // 2
    return table


def _with_distinct_nans(emit: Emitter, data: relax.Expr) -> relax.Expr:
    """Number the values in order, with a number of its own for each NaN."""

    def renumber(data: te.Tensor, numbers: te.Tensor) -> te.Tensor:
        def element(*index: tirx.Var) -> ir.Expr:
            flat = 0
            for i, extent in zip(index, data.shape, strict=True):
                flat = flat * extent + i
            is_nan = tirx.isnan(data(*index).astype("float32"))
            return numbers(*index) + is_nan.astype("int64") * flat

        return te.compute(data.shape, element)

    numbers = emit.run(compaction.Unique(emit.operand(data)).call())[2]
    return emit.builder.emit_te(renumber, data, numbers)


def unique(
    emit: Emitter, data: relax.Expr, axis: int | None, is_sorted: bool, equal_nan: bool = True
) -> Unique:
    """Of the flattened `data`, or of its slices along `axis`. The inverse is flat."""
    parts_nans = not equal_nan and dtype_of(data) in FLOATS
    keys = _with_distinct_nans(emit, data) if parts_nans else data
    keys = emit.operand(keys if axis is None else _number_slices(emit, keys, axis))
    keys = emit.operand(relax.op.reshape(keys.value, [product(keys.shape)]))
    *padded, count = emit.run(compaction.Unique(keys).call(count_shape=(1,)))
    (length,), inverse = emit.read(count), padded.pop(2)
    values, indices, counts = (emit.trim(tensor, length) for tensor in padded)
    if not is_sorted:

        def argsort(x: relax.Expr) -> relax.Expr:
            return emit.run(ranking.Argsort(emit.operand(x)).call())[0]

        order = argsort(indices)
        values, indices, counts = (relax.op.take(x, order, 0) for x in (values, indices, counts))
        inverse = relax.op.take(argsort(order), inverse, 0)
    if axis is not None or parts_nans:
        values = relax.op.take(relax.op.flatten(data) if axis is None else data, indices, axis or 0)
    return Unique(*map(emit.builder.normalize, (values, indices, inverse, counts)))


def _nonzero(emit: Emitter, call: relax.Call) -> relax.Expr | None:
    (data,) = call.args
    if dtype_of(data) not in NUMBERS or data.ty.ndim == 0:
        return None
    return relax.op.permute_dims(nonzero(emit, data))


def _unique(emit: Emitter, call: relax.Call) -> relax.Expr | None:
    data, *options = call.args
    known = [static(getattr(option, "value", option)) for option in options]
    if dtype_of(data) not in NUMBERS or None in known:
        return None
    is_sorted, *wanted = map(bool, known[:4])
    axis = int(known[4] or 0) % data.ty.ndim if len(known) > 4 else None
    if axis is not None and not _slice_size(emit, data, axis):
        return None  # The number of rounds has to be known now.
    values, *others = unique(emit, data, axis, is_sorted)
    results = [
        values,
        *(other for other, is_wanted in zip(others, wanted, strict=True) if is_wanted),
    ]
    return relax.Tuple(results) if any(wanted) else values


RULES: dict[str, Rule] = {"relax.nonzero": _nonzero, "relax.unique": _unique}
