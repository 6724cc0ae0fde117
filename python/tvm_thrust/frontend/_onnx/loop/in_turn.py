"""`Loop`, as a Relax function that calls itself.

The function runs a stretch of iterations. One iteration is the body, and more are two halves in
turn. So the stack is only as deep as the logarithm of the trip count, and scan outputs are joined
in pairs, not once for each iteration.

Each function takes a shape of numbers, the outer tensors that the body uses and the carried values.
It returns a shape that says whether to go on, the carried values, and its rows of the scan outputs.
"""

from collections.abc import Callable, Sequence

import numpy as np
from tvm import relax, tirx

from ...._ops.core.call import static
from ...._tvm.emitter import Emitter
from ..._indexing import Indexing, Size, Tensor, simplified, symbolic
from ..node import Node, Program, Value, are_equal, is_constant, is_on_host, pack

Body = Callable[[Node, dict[str, Value]], list[Value]]
"""Imports the body. The node has the program and the inputs, and the names are the outer values."""
Kind = tuple[list[Size | None], str]
"""A tensor's shape, with None for an extent that may change, and its type."""

_ENDLESS = 2**62


def _size() -> Size:
    return tirx.Var("size", "int64")


def _named(kind: Kind) -> relax.Type:
    return relax.TensorType([_size() if n is None else symbolic(n) for n in kind[0]], kind[1])


def _unknown(kinds: Sequence[Kind]) -> relax.Type:
    tensors = (relax.TensorType(ndim=len(shape), dtype=dtype) for shape, dtype in kinds)
    return relax.TupleType([relax.ShapeType(ndim=1), *tensors])


def _flag(node: Node, i: int) -> Size:
    """1 or 0. One that is omitted is 1."""
    return (
        symbolic(int(node[i] is None or node[i].item()))
        if is_constant(node[i])
        else node.sizes(i)[0]
    )


class _Frame:
    """The parameters of one function. It can name only the sizes that it is passed."""

    def __init__(self, node: Node, outer: dict[str, Value], kinds: list[Kind], counters: int):
        self.sizes: list[Size] = []
        self._names: list[Size] = []
        self.counters = [_size() for _ in range(counters)]
        self.outer = {name: self._inside(node.given(x)) for name, x in outer.items()}
        self.captured = [x for x in self.outer.values() if not is_on_host(x)]
        self.kinds = [self.inside(kind) for kind in kinds]

    def _name(self, size: Size | None) -> Size | None:
        if size is None or static(symbolic(size)) is not None:
            return size
        if not any(are_equal(size, known) for known in self.sizes):
            self.sizes.append(size)
            self._names.append(_size())
        return next(b for a, b in zip(self.sizes, self._names, strict=True) if are_equal(a, size))

    def _inside(self, given: Node) -> Value:
        if is_on_host(x := given[0]):
            return x if is_constant(x) else pack(map(self._name, x.flat), x.shape)
        return relax.Var("outer", _named(self.inside((given.shape(0), given.dtype(0)))))

    def inside(self, kind: Kind) -> Kind:
        return list(map(self._name, kind[0])), kind[1]

    def outside(self, size: Size) -> Size:
        pairs = zip(self._names, self.sizes, strict=True)
        found = size if type(size) is int else next((b for a, b in pairs if a.same_as(size)), None)
        if found is None:
            raise NotImplementedError("the shape of a scan output depends on the iteration")
        return found

    def parameters(self, carried: int) -> list[relax.Var]:
        numbers = relax.Var("numbers", relax.ShapeType([*self.counters, *self._names]))
        values = (relax.Var("carried", _named(kind)) for kind in self.kinds[:carried])
        return [numbers, *self.captured, *values]

    def passed(self, *counters: Size) -> list[relax.Expr]:
        """The first arguments of a call from this function."""
        return [relax.ShapeExpr([*counters, *self._names]), *self.captured]


def _unpacked(emit: Emitter, call: relax.Expr, kinds: list[Kind]) -> tuple[Size, list[Tensor]]:
    results, goes = emit.builder.emit(call), _size()
    emit.builder.match_cast(results[0], relax.ShapeType([goes]))
    return goes, [emit.builder.match_cast(results[i], _named(x)) for i, x in enumerate(kinds, 1)]


def _iteration(
    node: Node, outer: dict[str, Value], body: Body, carried: list[Kind]
) -> tuple[relax.GlobalVar, list[Kind]]:
    """The body as a function, and the kinds of its results, which the carried values keep to."""
    builder, frame = node.emit.builder, _Frame(node, outer, carried, 1)
    given = frame.parameters(len(carried))
    with builder.function(builder.get_unique_name("loop_body"), given, private=True):
        program = Program(emit := Emitter(builder), Indexing(emit), {})
        with builder.dataflow():
            inputs = [pack(frame.counters, ()), np.array(True), *given[len(given) - len(carried) :]]
            found = Node(program, body(Node(program, inputs), frame.outer), node.name)
            # Without a condition of its own, the loop ignores the body's.
            goes = symbolic(1) if node[1] is None else _flag(found, 0)
            results = list(map(found.tensor, range(1, len(found.inputs))))
            rows = (relax.op.expand_dims(x, 0) for x in results[len(carried) :])
            program.indexing.finish()
            output = builder.emit_output([relax.ShapeExpr([goes]), *results[: len(carried)], *rows])
        function = builder.emit_func_output(output)

    kinds: list[Kind] = []
    for i, ((shape, dtype), (own, _)) in enumerate(zip(carried, frame.kinds, strict=True), 1):
        if len(after := found.shape(i)) != len(shape) or found.dtype(i) != dtype:
            raise NotImplementedError("a carried value changes its rank or its type")
        stays = (a is not None and are_equal(a, b) for a, b in zip(own, after, strict=True))
        kinds.append(([n if next(stays) else None for n in shape], dtype))
    if sum(x[0].count(None) for x in kinds) > sum(x[0].count(None) for x in carried):
        return _iteration(node, outer, body, kinds)
    for i in range(len(carried) + 1, len(found.inputs)):
        kinds.append(([None, *map(frame.outside, found.shape(i))], found.dtype(i)))
    return function, kinds


def loop(node: Node, outer: dict[str, Value], body: Body) -> list[Tensor]:
    emit, builder = node.emit, node.emit.builder
    carried = [(node.shape(i), node.dtype(i)) for i in range(2, len(node.inputs))]
    once, kinds = _iteration(node, outer, body, carried)
    count = len(carried)

    def define(name: str, make: Callable[[_Frame, list[Tensor]], relax.Expr]) -> None:
        """A function of the first iteration and their number."""
        frame = _Frame(node, outer, kinds, 2)
        given = frame.parameters(count)
        with builder.function(builder.get_unique_name("loop_part"), given, private=True):
            made = builder.emit_func_output(make(frame, given[len(given) - count :]))
        builder.update_func(functions[name], builder.get()[made])

    def declare(name: str) -> relax.GlobalVar:
        given = _Frame(node, outer, kinds, 2).parameters(count)
        empty = relax.Function.create_empty(given, _unknown(kinds))
        name = builder.get_unique_name(f"loop_{name}")
        return builder.add_func(empty.with_attr("name", name), name)  # Or equal ones would merge.

    def call(name: str, frame: _Frame, first: Size, size: Size, values: list[Tensor]) -> relax.Expr:
        return relax.Call(functions[name], [*frame.passed(first, size), *values])

    def nothing(frame: _Frame, values: list[Tensor]) -> relax.Expr:
        rows = (relax.op.zeros([0, *shape[1:]], dtype) for shape, dtype in frame.kinds[count:])
        return relax.Tuple([relax.ShapeExpr([1]), *values, *rows])

    def halves(frame: _Frame, values: list[Tensor]) -> relax.Expr:
        first, size = frame.counters
        went, a = _unpacked(emit, call("any", frame, first, size // 2, values), frame.kinds)
        second = call("any", frame, first + size // 2, (size - size // 2) * went, a[:count])
        goes, b = _unpacked(emit, second, frame.kinds)
        rows = (relax.op.concat(pair) for pair in zip(a[count:], b[count:], strict=True))
        return relax.Tuple([relax.ShapeExpr([went * goes]), *b[:count], *rows])

    def any_number(frame: _Frame, values: list[Tensor]) -> relax.Expr:
        first, size = frame.counters
        few = relax.If(
            relax.prim_value(size < 1),
            call("none", frame, first, size, values),
            relax.Call(once, [*frame.passed(first), *values]),
        )
        return relax.If(relax.prim_value(size < 2), few, call("halves", frame, first, size, values))

    parts = {"none": nothing, "halves": halves, "any": any_number}
    functions = {name: declare(name) for name in parts}
    for name, make in parts.items():
        define(name, make)

    trips = symbolic(_ENDLESS if node[0] is None else node.sizes(0)[0])
    trips = simplified(tirx.max(trips, 0) * _flag(node, 1))
    numbers = relax.ShapeExpr([0, trips, *_Frame(node, outer, kinds, 2).sizes])
    tensors = [node.given(x).tensor(0) for x in outer.values() if not is_on_host(x)]
    whole = relax.Call(
        functions["any"], [numbers, *tensors, *map(node.tensor, range(2, 2 + count))]
    )
    return _unpacked(emit, whole, kinds)[1]
