"""Repairs TVM's reductions.

TVM sets a reduction's starting value in its first step. With no steps, as when no box passed a
threshold, it writes nothing. For a GPU, it also cannot schedule a mean that gives a scalar, or a
matrix product with an extent such as ``min(30, n)``.
"""

import math

import tvm_ffi
from tvm import IRModule, ir, relax, te, tirx

from .._ops import ranking
from .._ops.core.call import Extent, product, static
from .emitter import Emitter, dtype_of, extents_of
from .rules import operator_name

_OF_NOTHING = {
    "relax.sum": 0.0,
    "relax.matmul": 0.0,
    "relax.einsum": 0.0,
    "relax.collapse_sum_to": 0.0,
    "relax.collapse_sum_like": 0.0,
    "relax.nn.attention": 0.0,
    "relax.nn.attention_bias": 0.0,
    "relax.prod": 1.0,
    "relax.max": -math.inf,
    "relax.min": math.inf,
    "relax.variance": math.nan,
    "relax.std": math.nan,
}
_NEED_AN_ELEMENT = {"relax.argmax", "relax.argmin"}


def _risky_extents(call: relax.Call) -> list[Extent]:
    """The inputs' extents that may be zero while the result has elements."""
    inputs = call.args[0].fields if isinstance(call.args[0], relax.Tuple) else call.args
    return [
        extent
        for x in inputs
        for extent in extents_of(x)
        if not static(extent) and not any(extent.same_as(kept) for kept in extents_of(call))
    ]


def _constant(number: float, dtype: str) -> ir.Expr:
    if "float" in dtype:
        return tirx.const(number, dtype)
    if math.isinf(number):
        return tirx.max_value(dtype) if number > 0 else tirx.min_value(dtype)
    return tirx.const(int(number == 1), dtype)


def _best_index(emit: Emitter, call: relax.Call, shape: list[Extent], largest: bool) -> relax.Expr:
    """As a top-1, which raises on an empty axis."""
    x, axis = emit.operand(call.args[0]), call.attrs.axis
    if axis is None:
        x, axis = emit.operand(emit.builder.emit(relax.op.reshape(x.value, [product(x.shape)]))), 0
    indices = emit.run(ranking.TopK(x, 1, int(axis), largest).call())[1]
    return relax.op.reshape(indices, shape)


def _with_named_extents(emit: Emitter, matmul: relax.Call) -> relax.Expr:
    """A matrix product in which each extent that is a formula has a name instead."""
    names: dict[int, tirx.Var] = {}

    def named(extent: Extent) -> object:
        if static(extent) is not None or isinstance(extent, tirx.Var):
            return extent
        return names.setdefault(tvm_ffi.structural_hash(extent), tirx.Var("rows", "int64"))

    shapes = [list(map(named, extents_of(x))) for x in matmul.args]
    if not names or not all(shapes):
        return matmul
    inputs = [
        emit.builder.match_cast(x, relax.TensorType(shape, dtype_of(x), x.ty.vdevice))
        for x, shape in zip(matmul.args, shapes, strict=True)
    ]
    return emit.builder.match_cast(relax.Call(matmul.op, inputs, matmul.attrs), matmul.ty)


@relax.expr_functor.mutator
class _Repairing(relax.PyExprMutator):  # type: ignore[misc]
    def __init__(self, module: IRModule, mean: float) -> None:
        super().__init__(module)
        self._values = _OF_NOTHING | {"relax.mean": mean}

    def visit_call_(self, call: relax.Call) -> relax.Expr:
        name, visited = operator_name(call), self.visit_expr_post_order(call)
        if name == "relax.mean" and call.ty.ndim == 0:
            visited = relax.op.reshape(relax.op.mean(visited.args[0], keepdims=True), [])
        if name == "relax.matmul":
            visited = _with_named_extents(Emitter(self.builder_), self.builder_.normalize(visited))
        is_reduction = name in self._values or name in _NEED_AN_ELEMENT
        if not is_reduction or not (extents := _risky_extents(call)):
            return visited
        emit = Emitter(self.builder_)
        if name in _NEED_AN_ELEMENT:
            return _best_index(emit, visited, extents_of(call), name == "relax.argmax")
        result = emit.operand(self.builder_.emit(visited))
        value = _constant(self._values[name], result.dtype)

        def unless_empty(x: te.Tensor, count: Extent) -> te.Tensor:
            return te.compute(x.shape, lambda *i: tirx.if_then_else(count > 0, x[i], value))

        return self.builder_.call_te(unless_empty, result.value, product(extents))


def with_safe_reductions(module: IRModule, mean: float) -> IRModule:
    """`mean` is that of no elements, on which libraries differ."""
    repairing = _Repairing(module, mean)
    for name, function in module.functions_items():
        if isinstance(function, relax.Function):
            repairing.builder_.update_func(name, repairing.visit_expr(function))
    return repairing.builder_.get()
