"""Makes a module safe whose sizes are known only when it runs, and may be zero."""

import itertools

from tvm import IRModule, ir, relax, tirx

from .empty_grids import marked
from .reductions import with_safe_reductions

NEVER_FUSED = 8  # TVM's kOpaque


def _parts(block: relax.BindingBlock) -> list[list[relax.Binding]]:
    groups = itertools.groupby(block.bindings, lambda binding: isinstance(binding, relax.MatchCast))
    return [list(bindings) for _, bindings in groups]


@relax.expr_functor.mutator
class _Fencing(relax.PyExprMutator):  # type: ignore[misc]
    """Takes each `match_cast` out of its dataflow block.

    TVM's fusion reorders such a block by the flow of tensors alone. It could move a kernel before
    the cast that names its size, or before the check that guards it.
    """

    def __init__(self, module: IRModule) -> None:
        super().__init__(module)
        self._outputs: set[relax.Var] = set()

    def visit_dataflow_var_def_(self, var: relax.DataflowVar) -> relax.Var:
        return relax.Var(var.name, var.ty) if var in self._outputs else var

    def visit_seq_expr_(self, sequence: relax.SeqExpr) -> relax.Expr:
        for part in (part for block in sequence.blocks for part in _parts(block)):
            used = {var for binding in part for var in relax.analysis.free_vars(binding.value)}
            own = {binding.var for binding in part}
            self._outputs |= used | own if isinstance(part[0], relax.MatchCast) else used - own
        visited = self.visit_expr_post_order(sequence)
        blocks = [
            relax.BindingBlock(part) if isinstance(part[0], relax.MatchCast) else type(block)(part)
            for block in visited.blocks
            for part in _parts(block)
        ]
        return relax.SeqExpr(blocks, visited.body)


def with_safe_sizes(module: IRModule, mean: float) -> IRModule:
    """`mean` is that of no elements, on which libraries differ."""
    fencing = _Fencing(module := with_safe_reductions(module, mean))
    for name, function in module.functions_items():
        if isinstance(function, relax.Function):
            fencing.builder_.update_func(name, fencing.visit_expr(function))
    return marked(fencing.builder_.get())


def unfused_where_sized(module: IRModule) -> IRModule:
    """TVM often fails to fuse kernels that take a size, as those after a slice of NMS do."""
    for name, function in module.functions_items():
        is_kernel = isinstance(function, tirx.PrimFunc)
        if is_kernel and any(isinstance(given.ty, ir.PrimType) for given in function.params):
            module[name] = function.with_attr("op_pattern", NEVER_FUSED)
    return module
