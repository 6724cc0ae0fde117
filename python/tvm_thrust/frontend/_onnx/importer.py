"""TVM's importer, with a node loop of our own.

A node is folded if its inputs are constant, and stays on the host if they are sizes. Otherwise it
goes to our converter, to one of TVM's that we trust, or to the function that defines it.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import onnx
from tvm import relax, tirx
from tvm.relax.frontend.onnx import onnx_frontend

from ..._ops.core.call import static
from ..._ops.core.dtypes import NUMBERS
from ..._tvm.emitter import Emitter
from ..._tvm.nms_rules import constant_of
from .._indexing import Indexing, Size, refusal, symbolic
from . import (
    elementwise,
    images,
    indexed,
    inherited,
    layers,
    ours,
    reductions,
    shapes,
    sizes,
    standard,
)
from .loop import at_once, in_turn
from .node import Attributes, Node, Program, Proto, Value, is_constant, is_on_host, terms_of

_CONVERTERS = {
    name: converter
    for module in (elementwise, images, indexed, layers, ours, reductions, shapes)
    for name, converter in module.CONVERTERS.items()
}


@dataclass
class _Scope:
    """A graph, or one call of a function."""

    values: dict[str, Value]
    """An output that its converter does not give is the error that its use raises."""
    opset: int
    arguments: dict[str, Proto]
    """The attributes that the function was called with."""

    def __getitem__(self, name: str) -> Value:
        if name and name not in self.values:
            raise refusal(f"the value {name!r}", "nothing gives it")
        if isinstance(value := self.values[name] if name else None, Exception):
            raise value
        return value


def _initializers(graph: Proto) -> dict[str, Value]:
    def value(tensor: Proto) -> Value:
        if tensor.data_type == onnx.TensorProto.STRING:
            return refusal(f"the initializer {tensor.name!r}", "it holds text")
        return onnx.numpy_helper.to_array(tensor)

    return {tensor.name: value(tensor) for tensor in graph.initializer}


def _names_in(graph: Proto) -> Iterator[str]:
    """Those that it reads, in the graphs inside it too."""
    for proto in graph.node:
        yield from filter(None, proto.input)
        for attribute in proto.attribute:
            yield from _names_in(attribute.g)
    yield from (output.name for output in graph.output)


class Importer(onnx_frontend.ONNXGraphImporter):  # type: ignore[misc]
    def from_model(self, model: Proto, opset: int | None) -> Value:
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        module = self.from_onnx(model.graph, opset or standard.opset_of(model, 1))
        return relax.transform.DeadCodeElimination()(module)

    def _check_for_unsupported_ops(self, graph: Proto) -> None:
        """Nodes are refused one by one instead, with their names."""

    def _parse_graph_initializers(self, graph: Proto) -> None:
        if self._keep_params_in_input:
            super()._parse_graph_initializers(graph)
        else:
            self._nodes |= _initializers(graph)

    def _parse_graph_input(self, graph: Proto) -> None:
        """TVM takes all extents with no name for the same one, and reads names as arithmetic."""
        named: dict[str, Size] = {}

        def extent(dim: Proto) -> Size:
            if dim.HasField("dim_value") and dim.dim_value >= 0:
                return dim.dim_value
            size = tirx.Var(dim.dim_param or "extent", "int64")
            return size if dim.dim_param in ("", "?") else named.setdefault(dim.dim_param, size)

        inputs = [given for given in graph.input if given.name not in self._nodes]
        for given in inputs:
            name, tensor = f"the input {given.name!r}", given.type.tensor_type
            if not tensor.elem_type or standard.dtype_of(tensor.elem_type) not in NUMBERS:
                raise refusal(name, "it is not a tensor of a type that is supported")
            if given.name not in self._shape and not tensor.HasField("shape"):
                raise refusal(name, "its rank is not known, so give its shape in shape_dict")
            self._shape.setdefault(given.name, list(map(extent, tensor.shape.dim)))
        plain = [
            onnx.helper.make_tensor_value_info(x.name, x.type.tensor_type.elem_type, None)
            for x in inputs
        ]
        super()._parse_graph_input(onnx.GraphProto(input=plain))

    def _construct_nodes(self, graph: Proto) -> None:
        emit, parameters = Emitter(self.bb), {x: a.numpy() for x, a in self._params.values()}
        self._program = Program(emit, Indexing(emit), parameters)
        scope = _Scope(dict(self._nodes), self.opset, {})
        for output, value in zip(graph.output, self._graph(graph, scope), strict=True):
            try:
                self._nodes[output.name] = Node(self._program, [value]).tensor(0)
            except Exception as error:
                raise refusal(f"the output {output.name!r}", error) from error
        self._program.indexing.finish()

    def _value_of(self, result: Value) -> Value:
        if is_on_host(result) or not isinstance(result, relax.Expr):
            return result
        if (known := constant_of(result)) is not None:
            return known
        result = self.bb.normalize(result)
        if not isinstance(result.ty, relax.TensorType):
            return result
        operand = self._program.emit.operand((node := Node(self._program, [result])).tensor(0))
        if operand.dtype not in NUMBERS:
            raise NotImplementedError(f"its type {operand.dtype} is not supported")
        if 0 in map(static, operand.shape):
            # TVM takes a kernel with nothing to do for a reshape, in which 0 has another meaning.
            return self.bb.emit(relax.op.zeros(operand.shape, operand.dtype))
        shape = list(map(symbolic, map(node.named, operand.shape)))
        if all(terms_of(a) <= terms_of(b) for a, b in zip(operand.shape, shape, strict=True)):
            return operand.value
        return self.bb.emit(relax.op.memory.view(operand.value, relax.ShapeExpr(shape)))

    def _graph(self, graph: Proto, scope: _Scope) -> list[Value]:
        self._run(graph.node, scope)
        return [scope[output.name] for output in graph.output]

    def _run(self, nodes: list[Proto], scope: _Scope) -> None:
        for proto in nodes:
            proto = standard.with_arguments(proto, scope.arguments)
            name = f"the {proto.op_type} node {proto.name or next(iter(proto.output), '')!r}"
            inputs = [scope[given] for given in proto.input]
            node = Node(self._program, inputs, name, Attributes({}), scope.opset, len(proto.output))
            try:
                results = self._node(proto, node, scope)
                results = list(map(self._value_of, results if type(results) is list else [results]))
            except Exception as error:
                raise refusal(name, str(error).removeprefix(f"{name}: ")) from error
            for i, output in enumerate(proto.output):
                is_given = i < len(results) and results[i] is not None
                missing = refusal(name, f"its output {i} is not supported")
                scope.values[output] = results[i] if is_given else missing

    def _node(self, proto: Proto, node: Node, scope: _Scope) -> Value:
        if (own := self._functions.get((proto.domain, proto.op_type, proto.overload))) is not None:
            return self._call(own, node, [*own.attribute_proto, *proto.attribute])
        name, schema = standard.operator_of(proto, node.opset)
        defaults = standard.defaults_of(schema)
        node.attributes.update(standard.values_of([*defaults, *proto.attribute]))
        if name == "If":
            return self._if(node, scope)
        if name == "Loop":
            return self._loop(node, scope)
        if (result := sizes.on_host(name, proto, node)) is not None:
            return result
        result = _CONVERTERS[name](node) if name in _CONVERTERS else None
        if result is None and name in inherited.TRUSTED:
            result = inherited.convert(self, proto, schema, node)
        if result is not None:
            node.attributes.require_read(standard.values_of(defaults))
            return result
        if (function := standard.function_of(schema, proto, node)) is not None:
            return self._call(function, node, [*defaults, *proto.attribute])
        if schema and all(map(is_constant, node.inputs)) and standard.is_repeatable(name):
            return standard.evaluate(proto, node.inputs, node.opset)
        raise NotImplementedError(f"the operator {name} is not supported")

    def _call(self, function: Proto, node: Node, arguments: list[Proto]) -> Value:
        values = {name: node[i] for i, name in enumerate(function.input)}
        opset = standard.opset_of(function, node.opset)
        self._run(function.node, _Scope(values, opset, {a.name: a for a in arguments}))
        return [values.get(name) for name in function.output]

    def _loop(self, node: Node, scope: _Scope) -> list[Value]:
        graph, program = node.attributes["body"], self._program

        def body(given: Node, outer: dict[str, Value]) -> list[Value]:
            inputs = zip((x.name for x in graph.input), given.inputs, strict=True)
            values = outer | _initializers(graph) | dict(inputs)
            self._program = given.program
            try:
                return self._graph(graph, _Scope(values, scope.opset, scope.arguments))
            finally:
                self._program = program

        outer = {name: scope[name] for name in _names_in(graph) if name in scope.values}
        with contextlib.suppress(NotImplementedError):
            return at_once.loop(node, outer | _initializers(graph), graph)
        return in_turn.loop(node, outer, body)

    def _if(self, node: Node, scope: _Scope) -> list[Value]:
        """TVM's `If` lets values escape its branches. Those that exporters make need none.

        One with a constant condition is its branch. A guard that returns an empty vector is its
        other branch, cut to no elements when the guard holds.
        """

        def run(graph: Proto) -> list[Value]:
            values = scope.values | _initializers(graph)
            return self._graph(graph, _Scope(values, scope.opset, scope.arguments))

        branches = node.attributes["else_branch"], node.attributes["then_branch"]
        if is_constant(node[0]):
            return run(branches[bool(node[0])])
        for guard, other in ((1, 0), (0, 1)):
            if all(proto.op_type in ("Constant", "Identity") for proto in branches[guard].node):
                results = node.given(*run(branches[guard]), *run(branches[other]))
                is_guard = len(results.inputs) == 2 and list(map(static, results.shape(0))) == [0]
                if is_guard and len(results.shape(1)) == 1:
                    (holds,) = node.sizes(0)
                    length = results.shape(1)[0] * (1 - holds if guard else holds)
                    kept = node.compute([length], lambda index, x: x(*index), results.tensor(1))
                    return [node.emit.renamed(kept)]
        raise NotImplementedError("it is neither constant nor a guard that returns an empty vector")
