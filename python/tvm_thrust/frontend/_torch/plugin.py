"""The plugin's own operators, ``torch.ops.tvm_thrust``."""

from collections.abc import Callable
from typing import Any

from tvm import relax

from ..._arrays.torch.operators import from_schema
from ..._ops.operators import OPERATORS, Operator
from ..._tvm.emitter import Emitter
from .node import converter


def _own(operator: Operator) -> Callable[[Any, Any], Any]:
    """One of ``torch.ops.tvm_thrust``, which a program records when it calls the array API."""

    def convert(emit: Emitter, _: Any, **named: Any) -> Any:
        def operand(value: Any) -> Any:
            if isinstance(value, list):
                return [operand(item) for item in value]
            is_tensor = isinstance(getattr(value, "ty", None), relax.TensorType)
            return emit.operand(value) if is_tensor else value

        call = operator.declare(*from_schema(operator, [operand(v) for v in named.values()]))
        if call.starts_as is not None:
            raise NotImplementedError(f"{operator.name} cannot be imported with an addend")
        results = emit.run(call)
        return results[0] if operator.results == 1 else results

    return converter(convert)


CONVERTERS = {f"{name}.v1": _own(operator) for name, operator in OPERATORS.items()}
