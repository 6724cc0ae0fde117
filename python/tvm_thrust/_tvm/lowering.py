"""The pass: walks each function, and hands each operator to its rule."""

import math
from collections.abc import Callable

import tvm
from tvm import IRModule, relax
from tvm.ir.transform import Pass, PassContext
from tvm.target import Target

from . import compaction, mlc, nms_rules, padded
from . import rules as _rules
from .emitter import Emitter
from .run_time_sizes import with_safe_sizes
from .targets import LOST, any_asks_for_thrust, asks_for_thrust, is_ours

Rules = dict[str, _rules.Rule]
Accepts = Callable[[Target | None], bool]
_RULES = _rules.RULES | nms_rules.RULES | compaction.RULES


def _target_of(ty: tvm.ir.Type) -> Target | None:
    while isinstance(ty, relax.TupleType) and len(ty.fields) > 0:
        ty = ty.fields[0]
    vdevice = getattr(ty, "vdevice", None)
    return Target.current(allow_none=True) if vdevice is None else vdevice.target


@relax.expr_functor.mutator
class _Lowering(relax.PyExprMutator):  # type: ignore[misc]
    def __init__(
        self, module: IRModule, accepts: Accepts, concat: bool | None, rules: Rules
    ) -> None:
        super().__init__(module)
        self._rules = rules
        self._accepts = accepts
        self.emitter = Emitter(self.builder_, concat)
        self._argsort_of_gather: dict[relax.Call, relax.Call] = {}
        self._values_of_argsort: dict[relax.Call, relax.Expr] = {}

    def visit_dataflow_block_(self, block: relax.DataflowBlock) -> relax.BindingBlock:
        self._argsort_of_gather |= _rules.gathers_of_argsorts(block)
        return super().visit_dataflow_block_(block)

    def visit_binding_block_(self, block: relax.BindingBlock) -> relax.BindingBlock:
        self._argsort_of_gather |= _rules.gathers_of_argsorts(block)
        return super().visit_binding_block_(block)

    def visit_call_(self, call: relax.Call) -> relax.Expr:
        argsort = self._argsort_of_gather.get(call)
        if argsort is not None and argsort in self._values_of_argsort:
            return self._values_of_argsort[argsort]
        visited = self.visit_expr_post_order(call)
        padded.check_extents(self.emitter, call, visited)
        rule = self._rules.get(_rules.operator_name(call))
        if rule is None or not self._accepts(_target_of(call.ty)):
            return visited
        if any(map(call.same_as, self._argsort_of_gather.values())):
            both = _rules.sort_for_gather(self.emitter, visited)
            if both is not None:
                self._values_of_argsort[call] = both[0]
                return both[1]
        lowered = rule(self.emitter, visited)
        return visited if lowered is None else lowered


def _lower(
    module: IRModule, accepts: Accepts, concat: bool | None, rules: Rules = _RULES
) -> IRModule:
    lowering = _Lowering(module, accepts, concat, rules)
    for name, function in module.functions_items():
        if not isinstance(function, relax.Function):
            continue
        attributes = function.attrs or {}
        if LOST in attributes:
            raise ValueError(
                f"TVM's importer changed what this model computes: {attributes[LOST]}. Import it "
                "with tvm_thrust.frontend, whose functions take the same arguments"
            )
        # Functions that another back end has claimed are not ours to change.
        if not any(key in attributes for key in ("Codegen", "Composite", "Primitive")):
            lowering.builder_.update_func(name, lowering.visit_expr(function))
    lowered = lowering.builder_.get()
    return with_safe_sizes(lowered, mean=math.nan) if lowering.emitter.has_trimmed else lowered


def lower_where_requested(module: IRModule, rules: Rules = _RULES) -> IRModule:
    """Lower what targets ``libs=["thrust"]``. Without such a target, return `module` itself."""
    if not any_asks_for_thrust(module):
        return module
    return _lower(module, asks_for_thrust, None, rules)


def lower_sampling_where_requested(module: IRModule) -> IRModule:
    if is_ours(Target.current(allow_none=True)):
        module = mlc.replace_if_asked(module)
    return lower_where_requested(module, _rules.SAMPLING_RULES)


def DispatchThrust(concat: bool | None = None) -> Pass:
    """Make a pass that lowers Relax's operators to the plugin, for cuda and llvm.

    It needs no ``libs=["thrust"]``. Run it before TVM's dispatch passes and ``LegalizeOps``, which
    take whatever it leaves.

    Parameters
    ----------
    concat
        True lowers every concat, and False none. None lowers those where it pays: many inputs, none
        of them computed by an operator that TVM could fuse with it.

    Returns
    -------
    tvm.ir.transform.Pass
        A pass over an ``IRModule``.

    Examples
    --------
    >>> from tvm import relax
    >>> from tvm_thrust.relax import DispatchThrust
    >>> x, builder = relax.Var("x", relax.TensorType([5], "float32")), relax.BlockBuilder()
    >>> with builder.function("main", [x]):
    ...     _ = builder.emit_func_output(relax.op.sort(x))
    >>> "tvm.contrib.thrust.sort" in DispatchThrust()(builder.get()).script()
    True
    """

    def transform(module: IRModule, _context: PassContext) -> IRModule:
        return _lower(module, is_ours, concat)

    return tvm.transform.module_pass(transform, opt_level=0, name="DispatchThrust")


def pipeline(concat: bool | None = None) -> Pass:
    """Make the pipeline named ``"thrust"``: `DispatchThrust`, then what TVM runs for the target.

    Parameters
    ----------
    concat
        As for `DispatchThrust`.

    Returns
    -------
    tvm.ir.transform.Pass
        A value for the ``relax_pipeline`` of ``tvm.compile``.

    Examples
    --------
    >>> import tvm
    >>> from tvm import relax
    >>> from tvm_thrust.relax import pipeline
    >>> x, builder = relax.Var("x", relax.TensorType([5], "float32")), relax.BlockBuilder()
    >>> with builder.function("main", [x]):
    ...     _ = builder.emit_func_output(relax.op.concat([x, x]))
    >>> built = tvm.compile(builder.get(), "llvm", relax_pipeline=pipeline(concat=True))
    >>> "tvm.contrib.thrust.concat" in built.as_text()
    True
    """

    def transform(module: IRModule, _context: PassContext) -> IRModule:
        target = Target.current(allow_none=True)
        on_gpu = target is not None and "gpu" in target.keys
        rest = relax.get_default_pipeline(target) if on_gpu else relax.get_pipeline("default")
        module = _lower(module, is_ours, concat, _rules.SAMPLING_RULES)
        sampling = relax.backend.DispatchSampling()  # It makes cumsums of what that leaves.
        return tvm.transform.Sequential([sampling, DispatchThrust(concat), rest])(module)

    return tvm.transform.module_pass(transform, opt_level=0, name="ThrustPipeline")
