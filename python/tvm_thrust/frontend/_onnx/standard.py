"""What the ONNX package knows of an operator: its defaults, its types, and its definition."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnx.reference

from ..._ops.core.call import static
from .node import Array, Node, Proto, is_constant

Schema: TypeAlias = Any
"""An ``OpSchema``, or None for an operator that is not in the standard."""

_DOMAINS = ("", "ai.onnx")
_NEWEST_OPSET = 29
"""The converters were checked against the operators' versions up to this one."""


def opset_of(owner: Proto, default: int) -> int:
    """Of a model or a function."""
    return next((o.version for o in owner.opset_import if o.domain in _DOMAINS), default)


def dtype_of(code: int) -> str:
    return str(onnx.helper.tensor_dtype_to_np_dtype(code).name)


def operator_of(proto: Proto, opset: int) -> tuple[str, Schema]:
    """The name has the domain in front, unless that is the standard's."""
    name = proto.op_type
    if proto.domain not in _DOMAINS:
        return f"{proto.domain}.{name}", None
    if not onnx.defs.has(name):
        raise NotImplementedError("the onnx package knows no such operator")
    # Some tools use an operator before the opset that has it, such as LayerNormalization.
    opset = next(v for v in range(opset, opset + 999) if onnx.defs.has(name, v))
    schema = onnx.defs.get_schema(name, opset)
    if schema.since_version > _NEWEST_OPSET:
        raise NotImplementedError(f"its version {schema.since_version} is too new")
    if not schema.min_input <= len(proto.input) <= schema.max_input:
        raise ValueError(f"it cannot have {len(proto.input)} inputs in opset {opset}")
    return name, schema


def defaults_of(schema: Schema) -> list[Proto]:
    attributes = schema.attributes.values() if schema else ()
    return [a.default_value for a in attributes if a.default_value.name]


def values_of(attributes: Iterable[Proto]) -> dict[str, Any]:
    """Without `consumed_inputs`, an early hint for the reuse of memory."""
    values = {a.name: onnx.helper.get_attribute_value(a) for a in attributes}
    values.pop("consumed_inputs", None)
    return {key: x.decode() if isinstance(x, bytes) else x for key, x in values.items()}


def with_arguments(proto: Proto, arguments: dict[str, Proto]) -> Proto:
    """A function's node, with the caller's attributes in place of its references to them."""
    if not any(a.ref_attr_name for a in proto.attribute):
        return proto
    result = onnx.NodeProto()
    result.CopyFrom(proto)
    del result.attribute[:]
    for own in proto.attribute:
        if (found := arguments.get(own.ref_attr_name) if own.ref_attr_name else own) is not None:
            result.attribute.append(found)
            result.attribute[-1].name = own.name
    return result


def _types_of(node: Node) -> list[Proto]:
    def type_of(i: int) -> Proto:
        code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(node.dtype(i)))
        return onnx.helper.make_tensor_type_proto(code, list(map(static, node.shape(i))))

    return [onnx.TypeProto() if x is None else type_of(i) for i, x in enumerate(node.inputs)]


def inferred(schema: Schema, proto: Proto, node: Node) -> list[Proto]:
    """The tensor types of the outputs, as far as they are known. Raises if the node is invalid."""
    types = dict(zip(proto.input, _types_of(node), strict=True))
    known = {
        name: onnx.numpy_helper.from_array(x)
        for name, x in zip(proto.input, node.inputs, strict=True)
        if x is not None and is_constant(x) and x.ndim <= 1
    }
    opsets = [onnx.helper.make_opsetid("", node.opset)]
    found = onnx.shape_inference.infer_node_outputs(schema, proto, types, known, None, opsets)
    return [found.get(name, onnx.TypeProto()).tensor_type for name in proto.output]


def function_of(schema: Schema, proto: Proto, node: Node) -> Proto:
    """The standard's definition of the node by other operators, or None."""
    if schema and schema.context_dependent_function_opset_versions:
        inferred(schema, proto, node)
        types = [given.SerializeToString() for given in _types_of(node)]
        version = max(v for v in schema.context_dependent_function_opset_versions)
        body = schema.get_context_dependent_function_with_opset_version(
            version, proto.SerializeToString(), types
        )
    elif schema and schema.function_opset_versions:
        inferred(schema, proto, node)
        body = schema.get_function_with_opset_version(max(schema.function_opset_versions))
    else:
        return None
    return onnx.FunctionProto.FromString(body) if body else None


def is_repeatable(name: str) -> bool:
    """Whether the operator makes tensors of its inputs alone, and the same ones on each run."""
    words = "Random", "Bernoulli", "Multinomial", "Sequence", "Optional", "Loop", "Scan"
    return not any(word in name for word in words)


def evaluate(proto: Proto, inputs: list[Array | None], opset: int) -> list[Array]:
    own = onnx.NodeProto()
    own.CopyFrom(proto)
    own.domain, own.input[:] = "", ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    own.output[:] = [f"y{i}" for i in range(len(own.output))]
    graph = onnx.helper.make_graph(
        [own],
        "fold",
        [onnx.helper.make_empty_tensor_value_info(name) for name in own.input if name],
        [onnx.helper.make_empty_tensor_value_info(name) for name in own.output],
    )
    feeds = {name: x for name, x in zip(own.input, inputs, strict=True) if name}
    with np.errstate(all="ignore"):
        results = onnx.reference.ReferenceEvaluator(graph, opsets={"": opset}).run(None, feeds)
    arrays = list(map(np.asarray, results))
    if any(x.dtype.kind in "OSU" for x in arrays):
        raise NotImplementedError("text is not supported")
    return arrays
