"""How a converter is given the arguments of a node."""

from collections.abc import Callable
from typing import Any

from torch.fx.node import map_arg
from tvm import relax

from ..._tvm.emitter import Emitter


def converter(convert: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    """Call `convert(emit, node, ...)` with all the arguments of the operator's schema, by name."""

    def run(node: Any, importer: Any) -> Any:
        schema = node.target._schema.arguments
        given = {a.name: a.default_value for a in schema if a.has_default_value()}
        given |= {a.name: value for a, value in zip(schema, node.args, strict=False)} | node.kwargs
        named = {
            "x" if a.name == "self" else a.name: map_arg(given[a.name], importer.env.__getitem__)
            for a in schema
        }
        emit = Emitter(importer.block_builder)
        result = convert(emit, node, **named)
        return emit.builder.emit(relax.Tuple(result) if isinstance(result, list) else result)

    return run
