"""Repairs how a module gets its memory, just before TVM plans that."""

import tvm
from tvm import IRModule, relax

from .._ops.core.call import static
from .emitter import dtype_of, extents_of


@relax.expr_functor.mutator
class _Allocating(relax.PyExprMutator):  # type: ignore[misc]
    def visit_constant_(self, constant: relax.Expr) -> relax.Expr:
        """TVM cannot load a model that holds a constant with no elements."""
        if 0 not in map(static, extents_of(constant)):
            return constant
        shape, dtype = constant.ty.shape, dtype_of(constant)
        return self.builder_.emit(relax.op.builtin.alloc_tensor(shape, dtype, 0))

    visit_generic_const_ = visit_constant_  # Its name since TVM 0.27

    def visit_match_cast_(self, cast: relax.MatchCast) -> None:
        """TVM 0.26 reuses a tensor's memory while a cast of it lives. It does follow a view."""
        if tvm.__version__.startswith("0.26") and extents_of(cast.var) and dtype_of(cast.value):
            self.builder_.match_cast(x := self.visit_expr(cast.value), cast.ty)
            view = self.builder_.normalize(relax.op.memory.view(x, cast.ty.shape))
            self.builder_.emit_normalized(relax.VarBinding(cast.var, view))
        else:
            super().visit_match_cast_(cast)


def with_safe_memory(module: IRModule) -> IRModule:
    allocating = _Allocating(module)
    for name, function in module.functions_items():
        if isinstance(function, relax.Function):
            allocating.builder_.update_func(name, allocating.visit_expr(function))
    return allocating.builder_.get()
