"""The plugin's own operators, ``torch.ops.tvm_thrust``."""

from collections.abc import Callable
from typing import Any

from ..._arrays.torch.schema import from_schema
from ..._ops.core.operator import OPERATORS, Operator
from ..._tvm.adapter import RELAX, as_operand
from ..._tvm.emitter import Emitter
from .node import converter


def _own(record: type[Operator]) -> Callable[[Any, Any], Any]:
    """A program records one of these when it calls the array API."""

    def convert(emit: Emitter, _: Any, **named: object) -> Any:
        results = RELAX.compute(from_schema(record, map(as_operand, named.values())))
        return results[0].value if record.results == 1 else [y.value for y in results]

    return converter(convert)


CONVERTERS = {f"{name}.v1": _own(record) for name, record in OPERATORS.items()}
