"""The pass: walks each function, and hands each operator to its rule."""

from collections.abc import Callable
from typing import Any

import tvm
from tvm import relax

from . import compaction, mlc, nms_rules, padded
from . import rules as _rules
from .emitter import Emitter
from .empty_grids import marked
from .empty_grids import schedule_safely as schedule_safely
from .targets import any_asks_for_thrust, asks_for_thrust, is_ours

Rules = dict[str, _rules.Rule]
_RULES = _rules.RULES | nms_rules.RULES | compaction.RULES


def _target_of(ty: Any) -> Any:
    while isinstance(ty, relax.TupleType) and len(ty.fields) > 0:
        ty = ty.fields[0]
    vdevice = getattr(ty, "vdevice", None)
    return tvm.target.Target.current(allow_none=True) if vdevice is None else vdevice.target


@relax.expr_functor.mutator
class _Lowering(relax.PyExprMutator):  # type: ignore[misc]
    def __init__(
        self, module: Any, accepts: Callable[[Any], bool], concat: bool | None, rules: Rules
    ) -> None:
        super().__init__(module)
        self._rules = rules
        self._accepts = accepts
        self.emitter = Emitter(self.builder_, concat)
        self._gathers: dict[Any, Any] = {}
        self._sorted_values: dict[Any, Any] = {}

    def visit_dataflow_block_(self, block: Any) -> Any:
        self._gathers |= _rules.gathers_of_argsorts(block)
        return super().visit_dataflow_block_(block)

    def visit_binding_block_(self, block: Any) -> Any:
        self._gathers |= _rules.gathers_of_argsorts(block)
        return super().visit_binding_block_(block)

    def visit_call_(self, call: Any) -> Any:
        if call in self._gathers and self._gathers[call] in self._sorted_values:
            return self._sorted_values[self._gathers[call]]
        visited = self.visit_expr_post_order(call)
        visited = padded.with_checks(self.emitter, call, visited)
        rule = self._rules.get(_rules.operator_name(call))
        if rule is None or not self._accepts(_target_of(call.ty)):
            return visited
        if any(call.same_as(argsort) for argsort in self._gathers.values()):
            both = _rules.sort_for_gather(self.emitter, visited)
            if both is not None:
                self._sorted_values[call] = both[0]
                return both[1]
        lowered = rule(self.emitter, visited)
        return visited if lowered is None else lowered


def _lower(
    module: Any, accepts: Callable[[Any], bool], concat: bool | None, rules: Rules = _RULES
) -> Any:
    lowering = _Lowering(module, accepts, concat, rules)
    for name, function in module.functions_items():
        # Functions that another back end has claimed are not ours to change.
        if isinstance(function, relax.Function) and not any(
            key in (function.attrs or {}) for key in ("Codegen", "Composite", "Primitive")
        ):
            lowering.builder_.update_func(name, lowering.visit_expr(function))
    lowered = lowering.builder_.get()
    return marked(lowered) if lowering.emitter.has_trimmed else lowered


def lower_where_requested(module: Any, rules: Rules = _RULES) -> Any:
    """Lower what targets ``libs=["thrust"]``. Without such a target, return `module` itself."""
    if not any_asks_for_thrust(module):
        return module
    return _lower(module, asks_for_thrust, None, rules)


def lower_sampling_where_requested(module: Any) -> Any:
    if is_ours(tvm.target.Target.current(allow_none=True)):
        module = mlc.replace_if_asked(module)
    return lower_where_requested(module, _rules.SAMPLING_RULES)


def lower_detection_where_requested(module: Any) -> Any:
    return lower_where_requested(module, nms_rules.RULES)


def DispatchThrust(concat: bool | None = None) -> Any:
    """Return a pass that lowers the operators that the plugin has, for cuda and llvm.

    Run it before TVM's dispatch passes and ``LegalizeOps``, which take whatever it leaves. `concat`
    is True to lower every concat, False for none, or None for those where it pays: many inputs,
    none of them computed by an operator that TVM could fuse with it.
    """

    def transform(module: Any, _context: Any) -> Any:
        return _lower(module, is_ours, concat)

    return tvm.transform.module_pass(transform, opt_level=0, name="DispatchThrust")


def pipeline(concat: bool | None = None) -> Any:
    """Return the pipeline named ``"thrust"``: our pass, then what TVM runs for the target."""

    def transform(module: Any, _context: Any) -> Any:
        target = tvm.target.Target.current(allow_none=True)
        on_gpu = target is not None and "gpu" in target.keys
        rest = relax.get_default_pipeline(target) if on_gpu else relax.get_pipeline("default")
        module = _lower(module, is_ours, concat, _rules.SAMPLING_RULES)
        sampling = relax.backend.DispatchSampling()  # It makes cumsums of what that leaves.
        return tvm.transform.Sequential([sampling, DispatchThrust(concat), rest])(module)

    return tvm.transform.module_pass(transform, opt_level=0, name="ThrustPipeline")
