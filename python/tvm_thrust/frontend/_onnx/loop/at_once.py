"""A counted loop whose iterations only append to its results, as one kernel for each result.

torchvision pastes masks and finds keypoints that way, with shapes that depend on each box. In turn,
the host would wait for those several times for each detection.
"""

import functools
from dataclasses import dataclass, replace

import numpy as np
from tvm import relax, tirx

from ..._indexing import Tensor, symbolic
from .. import sizes, standard
from ..node import Attributes, Node, Proto, Value, is_constant, is_on_host, pack
from ..shapes import reshaped
from .converters import CONVERTERS
from .formulas import Formula, Iterations, Step


@dataclass(frozen=True)
class _Carried:
    """An input of the loop, and what this iteration appends to it."""

    number: int
    dtype: str
    rows: Value = None


def _append(name: str, step: Step) -> _Carried:
    """The only uses that a carried value may have."""
    carried, *others = step.inputs
    if isinstance(carried, _Carried) and not any(isinstance(x, _Carried) for x in others):
        dtype = standard.dtype_of(step.attributes["to"]) if name == "Cast" else None
        if name == "Identity" or dtype == carried.dtype:
            return carried
        if name == "Concat" and step.attributes["axis"] == 0 and carried.rows is None:
            return replace(carried, rows=CONVERTERS[name](step.given(*others)))
    raise NotImplementedError


def _convert(proto: Proto, step: Step) -> Value:
    name, schema = standard.operator_of(proto, step.opset)
    usual = standard.values_of(standard.defaults_of(schema))
    step.attributes.update(usual | standard.values_of(proto.attribute))
    if any(isinstance(x, _Carried) for x in step.inputs):
        return _append(name, step)
    if (result := sizes.on_host(name, proto, step)) is None and name in CONVERTERS:
        result = CONVERTERS[name](step)
        step.attributes.require_read(usual)
    if result is None or len(proto.output) != 1:
        raise NotImplementedError
    return step.program.value_of(result[0] if type(result) is list else result)


def _is_true(value: Value) -> bool:
    return is_constant(value) and (value is None or bool(value.all()))


def loop(node: Node, outer: dict[str, Value], graph: Proto) -> list[Tensor]:
    """Raises `NotImplementedError` for any other loop. `outer` has the body's initializers too."""
    if node[0] is None or not _is_true(node[1]):
        raise NotImplementedError
    count = node.named(tirx.max(symbolic(node.sizes(0)[0]), 0), 1)
    program = Iterations(node.program, count)

    def inside(x: Value) -> Value:
        return x if is_on_host(x) else program.value_of(program.formula(node.given(x).tensor(0)))

    carried = [_Carried(i, node.dtype(i)) for i in range(2, len(node.inputs))]
    inputs = pack([program.iteration], ()), np.array(True), *carried
    values = {"": None} | {name: inside(x) for name, x in outer.items()}
    values |= zip((x.name for x in graph.input), inputs, strict=True)
    for proto in graph.node:
        given = [values[name] for name in proto.input]
        step = Step(program, given, node.name, Attributes({}), node.opset)
        values[proto.output[0]] = _convert(proto, step)

    goes, *outputs = (values[x.name] for x in graph.output)
    if node[1] is not None and not _is_true(goes):
        raise NotImplementedError
    results = []
    for i, x in enumerate(outputs, 2):
        if isinstance(x, _Carried) != (i < len(node.inputs)):
            raise NotImplementedError
        if not isinstance(x, _Carried):
            results.append(program.table(Step(program, [x]).tensor(0)))
        elif x.number == i and x.rows is not None:
            rows, rest = Step(program, [x.rows]), node.shape(i)[1:]
            rows.match(0, [each := rows.shape(0)[0], *rest])
            flat = reshaped(node.given(program.table(rows[0])), [count * each, *rest])
            results.append(relax.op.concat([node.tensor(i), flat]))
        else:
            raise NotImplementedError
    _check(node, program)
    return results


def _check(node: Node, program: Iterations) -> None:
    """Single conditions share a kernel. None raises until all are sure to have one."""
    flags = []
    for error, why in ((IndexError, "an index is out of bounds"), (ValueError, "sizes do not fit")):
        own = [x for x, kind in program.checks if kind is error]

        def all_hold(_: object, own: list[Formula] = own) -> Tensor:
            return functools.reduce(tirx.And, (x() for x in own if not x.ndim), tirx.const(True))

        merged = [Formula([], "bool", all_hold), *(x for x in own if x.ndim)]
        flags += [(program.table(x), f"{node.name}: in its body, {why}", error) for x in merged]
    for check in flags:
        node.indexing.require_all(*check)
