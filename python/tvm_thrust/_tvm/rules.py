"""Rules for all but detection. Each returns None for a call that it cannot take."""

from collections.abc import Callable
from typing import cast

import tvm
from tvm import relax

from .._ops import concat, kthvalue, ranking, sample, scan, searchsorted
from .._ops.core.call import Call, product, static
from .._ops.core.dtypes import FLOATS, INDEX_TYPES, NUMBERS, promoted
from . import limits
from .emitter import Emitter, Operand, dtype_name, dtype_of

Rule = Callable[[Emitter, relax.Call], relax.Expr | None]

# TVM's concat kernel tests for each input in turn, so it falls behind as they multiply.
_MANY_INPUTS = 16


def operator_name(value: relax.Expr) -> str:
    is_operator = isinstance(value, relax.Call) and isinstance(value.op, tvm.ir.Op)
    return str(value.op.name) if is_operator else ""


def _rank(
    emit: Emitter, call: relax.Call, descending: bool, wanted: ranking.Wanted, k: int = 0
) -> list[relax.Expr] | None:
    """Return the list of the `wanted` outputs: "values", "indices" or "both"."""
    dtype = dtype_of(call.args[0])
    index_dtype = "" if wanted == "values" else dtype_name(call.attrs.dtype) or dtype
    if dtype not in NUMBERS or call.args[0].ty.ndim == 0:
        return None
    if wanted != "values" and index_dtype not in NUMBERS:
        return None
    data = emit.operand(call.args[0])
    axis = int(call.attrs.axis) % len(data.shape)
    length = static(data.shape[axis])
    # Relax takes a k under one, or past the row's end, to mean the whole row.
    kept = None if k < 1 else k if length is None else min(k, length)
    is_native = index_dtype in INDEX_TYPES
    written = index_dtype if is_native else "int32"
    if kept is None:
        results = emit.run(ranking.Sort(data, axis, descending, index_dtype=written).call(wanted))
    else:
        results = emit.run(
            ranking.TopK(data, kept, axis, descending, index_dtype=written).call(wanted)
        )
    if wanted != "values" and not is_native:
        name = operator_name(call)
        results[-1] = limits.indices_as(emit, name, results[-1], index_dtype, data.shape[axis])
    return results


def _sort(emit: Emitter, call: relax.Call) -> relax.Expr | None:
    wanted: ranking.Wanted = "values" if operator_name(call) == "relax.sort" else "indices"
    results = _rank(emit, call, bool(call.attrs.descending), wanted)
    return results[0] if results else None


def sort_for_gather(emit: Emitter, argsort: relax.Call) -> list[relax.Expr] | None:
    return _rank(emit, argsort, bool(argsort.attrs.descending), "both")


def _may_write(value: relax.Expr) -> bool:
    """Whether evaluating this could change a tensor that exists already."""
    if name := operator_name(value):
        return "inplace" in name or not value.op.get_attr("FPurity")
    return isinstance(value, relax.Call | relax.If | relax.SeqExpr)


def gathers_of_argsorts(block: relax.BindingBlock) -> dict[relax.Call, relax.Call]:
    """Map each gather that only puts a tensor in its own sorted order to that argsort."""
    unchanged: dict[relax.Var, relax.Expr] = {}
    found = {}
    for binding in block.bindings:
        if _may_write(gather := binding.value):
            unchanged.clear()
        unchanged[binding.var] = binding.value
        if operator_name(gather) != "relax.gather_elements":
            continue
        data, indices = gather.args
        argsort = unchanged.get(indices)
        if (
            argsort is not None
            and operator_name(argsort) == "relax.argsort"
            and argsort.args[0].same_as(data)
            and dtype_name(argsort.attrs.dtype) in ("int32", "int64")
            and (int(argsort.attrs.axis) - int(gather.attrs.axis)) % max(data.ty.ndim, 1) == 0
        ):
            # A second gather needs a tensor of its own, since either may be written to later.
            found[gather] = unchanged.pop(indices)
    return found


def _topk(emit: Emitter, call: relax.Call) -> relax.Expr | None:
    wanted = cast(ranking.Wanted, str(call.attrs.ret_type))
    results = _rank(emit, call, bool(call.attrs.largest), wanted, int(call.attrs.k))
    if results is None:
        return None
    return relax.Tuple(results) if wanted == "both" else results[0]


def median(emit: Emitter, rows: Operand, axis: int) -> list[relax.Expr]:
    """The lower of two middle values, or the first NaN, and its index."""
    results = emit.run(kthvalue.KthValue(rows, (rows.shape[axis] + 1) // 2, axis).call())
    if rows.dtype not in FLOATS:
        return results
    greatest = [relax.op.squeeze(x, [axis]) for x in emit.run(ranking.TopK(rows, 1, axis).call())]
    has_nan = relax.op.isnan(relax.op.astype(greatest[0], "float32"))
    pairs = zip(greatest, results, strict=True)
    return [emit.builder.emit(relax.op.where(has_nan, *pair)) for pair in pairs]


def _median(emit: Emitter, call: relax.Call) -> relax.Expr | None:
    axes = None if call.attrs.axis is None else list(map(int, call.attrs.axis))
    if dtype_of(call.args[0]) not in NUMBERS or (axes is not None and len(axes) != 1):
        return None
    data = emit.operand(call.args[0])
    rows = data if axes else emit.operand(relax.op.reshape(data.value, [product(data.shape)]))
    axis = axes[0] % len(data.shape) if axes else 0
    limits.require_an_element(emit, "median", rows.value, rows.shape[axis])
    results = median(emit, rows, axis)
    kept = [1 if not axes or i == axis else extent for i, extent in enumerate(data.shape)]
    if call.attrs.keepdims:
        results = [relax.op.reshape(x, kept) for x in results]
    return relax.Tuple(results) if axes else results[0]


def _bucketize(emit: Emitter, call: relax.Call) -> relax.Expr | None:
    if not {dtype_of(x) for x in call.args}.issubset(NUMBERS):
        return None
    common = promoted(*map(dtype_of, call.args))
    values, rows = (
        emit.operand(x if dtype_of(x) == common else relax.op.astype(x, common)) for x in call.args
    )
    dtype = "int32" if call.attrs.out_int32 else "int64"
    return emit.run(searchsorted.SearchSorted(values, rows, bool(call.attrs.right), dtype).call())[
        0
    ]


def _cumsum(emit: Emitter, call: relax.Call) -> relax.Expr | None:
    dtype = dtype_of(call.args[0])
    out_dtype = dtype_name(call.attrs.dtype) or dtype
    if not scan.can_sum_into(dtype, out_dtype):
        return None
    data = emit.operand(call.args[0])
    if call.attrs.axis is None or not data.shape:
        data = emit.operand(relax.op.reshape(data.value, [product(data.shape)]))
    axis = 0 if call.attrs.axis is None else int(call.attrs.axis) % len(data.shape)
    return emit.run(scan.Cumsum(data, axis, bool(call.attrs.exclusive), out_dtype).call())[0]


def _concat_pays(emit: Emitter, inputs: list[relax.Expr]) -> bool:
    """A call would stop TVM from fusing the inputs' operators, or from folding constants."""

    def could_fuse(tensor: relax.Expr) -> bool:
        value = emit.builder.lookup_binding(tensor) if isinstance(tensor, relax.Var) else None
        return operator_name(value) not in ("", "relax.call_dps_packed", "relax.call_pure_packed")

    shapes = (getattr(emit.builder.normalize(tensor).ty, "shape", None) for tensor in inputs)
    if not all(isinstance(shape, relax.ShapeExpr) for shape in shapes):
        return True  # TVM cannot compile it.
    has_variables = any(isinstance(tensor, relax.Var | relax.TupleGetItem) for tensor in inputs)
    return len(inputs) >= _MANY_INPUTS and has_variables and not any(map(could_fuse, inputs))


def _concat(emit: Emitter, call: relax.Call) -> relax.Expr | None:
    (group,) = call.args
    if isinstance(group, relax.Var):
        bound = emit.builder.lookup_binding(group)
        group = bound if isinstance(bound, relax.Tuple) else group
    if isinstance(group, relax.Tuple):
        inputs = list(group.fields)
    else:
        inputs = [relax.TupleGetItem(group, i) for i in range(len(group.ty.fields))]
    if not (_concat_pays(emit, inputs) if emit.concat is None else emit.concat):
        return None
    inputs = [emit.builder.normalize(tensor) for tensor in inputs]
    dtype = dtype_of(inputs[0])
    if not dtype or tvm.DataType(dtype).bits % 8 or call.attrs.axis is None:
        return None
    if any(dtype_of(tensor) != dtype for tensor in inputs):
        return None
    declared = concat.Concat([emit.operand(x) for x in inputs], int(call.attrs.axis)).call()
    if isinstance(call.ty.shape, relax.ShapeExpr):
        # Later operators were typed with Relax's own spelling of the extents.
        declared.outputs = [(call.ty.shape.values, None)]
    return emit.run(declared)[0]


def tokens_to_index_by(emit: Emitter, draw: Call) -> relax.Expr:
    """Run a sample, and give a row with no weight the token 0 in place of our -1."""
    (tokens,) = emit.run(draw)
    return emit.builder.emit(relax.op.maximum(tokens, relax.const(0, dtype_of(tokens))))


def _multinomial(emit: Emitter, call: relax.Call) -> relax.Expr | None:
    probs, uniform, rows = call.args
    if dtype_of(probs) not in sample.LOGIT_TYPES or not dtype_of(rows):
        return None
    wanted = dtype_name(call.attrs.dtype)
    written = wanted if wanted in ("int32", "int64") else "int32"
    weights = emit.operand(probs)
    declared = sample.Sample(
        weights, from_probs=True, uniform=uniform, rows=emit.operand(rows), index_dtype=written
    ).call()
    if isinstance(call.ty.shape, relax.ShapeExpr):
        declared.outputs = [(call.ty.shape.values, written)]
    tokens = tokens_to_index_by(emit, declared)
    if written == wanted:
        return tokens
    return limits.indices_as(emit, operator_name(call), tokens, wanted, weights.shape[-1])


SAMPLING_RULES: dict[str, Rule] = {"relax.multinomial_from_uniform": _multinomial}
"""These must run before TVM's ``DispatchSampling``."""

RULES: dict[str, Rule] = SAMPLING_RULES | {
    "relax.sort": _sort,
    "relax.argsort": _sort,
    "relax.topk": _topk,
    "relax.median": _median,
    "relax.bucketize": _bucketize,
    "relax.cumsum": _cumsum,
    "relax.concat": _concat,
}
