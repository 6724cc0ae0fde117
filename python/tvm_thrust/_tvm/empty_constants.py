"""TVM cannot load a model that holds a constant with no elements, so each is allocated instead."""

from tvm import IRModule, relax

from .._ops.core.call import static
from .emitter import dtype_of, extents_of


@relax.expr_functor.mutator
class _Allocating(relax.PyExprMutator):  # type: ignore[misc]
    def visit_constant_(self, constant: relax.Expr) -> relax.Expr:
        if not isinstance(constant.ty, relax.TensorType) or 0 not in map(
            static, extents_of(constant)
        ):
            return constant
        shape, dtype = constant.ty.shape, dtype_of(constant)
        return self.builder_.emit(relax.op.builtin.alloc_tensor(shape, dtype, 0))

    visit_generic_const_ = visit_constant_  # Its name since TVM 0.27


def without_empty_constants(module: IRModule) -> IRModule:
    allocating = _Allocating(module)
    for name, function in module.functions_items():
        if isinstance(function, relax.Function):
            allocating.builder_.update_func(name, allocating.visit_expr(function))
    return allocating.builder_.get()
