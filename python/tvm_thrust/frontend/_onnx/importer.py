"""TVM's importer, with a node loop of our own.

A node is folded if its inputs are constant, stays on the host if they are sizes, and otherwise goes
to our converter or to TVM's.
"""

from typing import Any

import numpy as np
import onnx
import onnx.reference
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import onnx_frontend

from ..._tvm.emitter import Emitter
from ..._tvm.nms_rules import constant_of
from . import ours, shapes, sizes
from .node import Array, Node, Value, is_constant, is_on_host

_CONVERTERS = ours.CONVERTERS | shapes.CONVERTERS

# Not folded: these differ on each run, or ONNX's evaluator departs from the standard on them.
_UNFOLDED = {"If", "Loop", "Scan", "Bernoulli", "Multinomial", "Dropout", *ours.CONVERTERS}


class Importer(onnx_frontend.ONNXGraphImporter):  # type: ignore[misc]
    def _check_for_unsupported_ops(self, graph: Any) -> None:
        """Nodes are refused one by one instead, with their names."""

    def _construct_nodes(self, graph: Any) -> None:
        self._emit = Emitter(self.bb)
        self._extents: list[Any] = []
        values = {name: self._value_of(expr) for name, expr in self._nodes.items()}
        for output, value in zip(graph.output, self._import(graph, values), strict=True):
            self._nodes[output.name] = self._node([value]).tensor(0)

    def _node(self, inputs: list[Value], proto: Any = None) -> Node:
        given = proto.attribute if proto else ()
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in given}
        return Node(self._emit, inputs, attributes, self.opset, self._extents)

    def _value_of(self, result: Any) -> Value:
        if result is None or is_on_host(result) or not isinstance(result, relax.Expr):
            return result
        if (known := constant_of(result)) is not None:
            return known
        result = self.bb.normalize(result)
        if not isinstance(result.ty, relax.TensorType) or result.ty.ndim < 0:
            return result
        return self._emit.operand(
            result if isinstance(result, relax.Var) else self.bb.emit(result)
        ).value

    def _import(self, graph: Any, values: dict[str, Value]) -> list[Value]:
        for proto in graph.node:
            node = self._node([values[name] if name else None for name in proto.input], proto)
            try:
                results = self._convert(proto, node, values)
            except Exception as error:
                raise tvm.error.OpNotImplemented(
                    f"tvm_thrust cannot import the {proto.op_type} node "
                    f"{proto.name or proto.output[0]!r}: {error}"
                ) from error
            results = results if isinstance(results, list) else [results]
            values |= zip(proto.output, map(self._value_of, results), strict=False)
        return [values[output.name] for output in graph.output]

    def _convert(self, proto: Any, node: Node, values: dict[str, Value]) -> Any:
        name = proto.op_type
        if name == "If":
            return self._if(node, values)
        if name in ("Shape", "Size"):
            return sizes.shape_of(node) if name == "Shape" else sizes.size_of(node)
        is_standard = proto.domain in ("", "ai.onnx")
        is_known = is_standard and all(map(is_on_host, node.inputs))
        if is_known and (result := self._on_host(proto, node)) is not None:
            return result
        if is_standard and name in shapes.BROADCASTING:
            shapes.unify_extents(node)
        if is_standard and name in _CONVERTERS and (result := _CONVERTERS[name](node)) is not None:
            return result
        return self._by_tvm(proto, node)

    def _on_host(self, proto: Any, node: Node) -> Any:
        def evaluate(inputs: list[Any]) -> list[Array]:
            own = onnx.NodeProto()
            own.CopyFrom(proto)
            own.input[:] = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
            graph = onnx.helper.make_graph(
                [own],
                "fold",
                [onnx.helper.make_empty_tensor_value_info(name) for name in own.input if name],
                [onnx.helper.make_empty_tensor_value_info(name) for name in own.output],
            )
            evaluator = onnx.reference.ReferenceEvaluator(graph, opsets={"": self.opset})
            feeds = {name: x for name, x in zip(own.input, inputs, strict=True) if name}
            return list(map(np.asarray, evaluator.run(None, feeds)))

        name = proto.op_type
        if all(map(is_constant, node.inputs)):
            is_foldable = name not in _UNFOLDED and not any(
                w in name for w in ("Random", "Sequence", "Optional")
            )
            return evaluate(node.inputs) if is_foldable else None
        if name in sizes.MOVES:
            return sizes.move(node, name, evaluate)
        return sizes.ARITHMETIC[name](node) if name in sizes.ARITHMETIC else None

    def _by_tvm(self, proto: Any, node: Node) -> Any:
        inputs = onnx_frontend.onnx_input()
        inputs.extend(node.tensor(i) for i in range(len(node.inputs)))
        attributes = self._parse_attr(proto.attribute)
        attributes["tvm_custom"] = {"name": proto.name, "num_outputs": len(proto.output)}
        result = self._convert_operator(proto.op_type, inputs, attributes, self.opset)
        is_sequence = any(word in proto.op_type for word in ("Sequence", "Optional"))
        if is_sequence or not isinstance(getattr(result, "ty", None), relax.TupleType):
            return [result]
        result = self.bb.emit(result)
        return [relax.TupleGetItem(result, i) for i in range(len(result.ty.fields))]

    def _if(self, node: Node, values: dict[str, Value]) -> list[Value]:
        """TVM's `If` lets values escape its branches. Those that exporters make need none.

        One with a constant condition is its branch. A guard that returns an empty vector is its
        other branch, cut to no elements when the guard holds.
        """

        def run(graph: Any) -> list[Value]:
            constants = {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
            return self._import(graph, values | constants)

        branches = node.attributes["else_branch"], node.attributes["then_branch"]
        if is_constant(node[0]):
            return run(branches[bool(node[0])])
        for guard, other in ((1, 0), (0, 1)):
            if all(proto.op_type in ("Constant", "Identity") for proto in branches[guard].node):
                results = self._node(run(branches[guard]) + run(branches[other]))
                if (
                    len(results.inputs) == 2
                    and results.shape(0) == [0]
                    and len(results.shape(1)) == 1
                ):
                    (holds,) = node.sizes(0) or []
                    length = results.shape(1)[0] * (1 - holds if guard else holds)
                    kept = results.compute(
                        [length], lambda index, x: x[index[0]], results.tensor(1)
                    )
                    return [self._emit.renamed(kept)]
        raise NotImplementedError("it is neither constant nor a guard that returns an empty vector")
