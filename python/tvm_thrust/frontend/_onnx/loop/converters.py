"""The operators that a body may have, for its iterations to run at once."""

import itertools
import operator

from tvm import relax, tirx

from ...._ops.core.call import product, static
from ..._arithmetic import Scalar, key_of
from ..._indexing import Size, Tensor, symbolic
from ..._resize import Filter
from .. import elementwise, images, shapes
from ..node import Converter, are_equal, equals, is_on_host
from .formulas import Formula, Step

_LANES = 256
"""The threads that share the search of one row."""


def _unsqueeze(node: Step) -> Tensor:
    if is_on_host(node[0]):
        return shapes.CONVERTERS["Unsqueeze"](node)
    old, axes = iter(node.shape(0)), node.axes(1, node[0].ndim + len(node.sizes(1, "axes")))
    shape = [1 if i in axes else next(old) for i in range(node[0].ndim + len(axes))]
    return node.compute(shape, lambda j: node[0](*(i for a, i in enumerate(j) if a not in axes)))


def _gather(node: Step) -> Tensor:
    x, indices, axis = node.tensor(0), node.cast(1, "int64"), node.axis()
    extent, end = symbolic(x.shape[axis]), axis + indices.ndim

    def is_inside(i: Scalar) -> Scalar:
        return tirx.all(i >= -extent, i < extent)

    if is_on_host(node[1]):
        sizes = list(map(symbolic, node.sizes(1)))
        node.require(tirx.all(True, *map(is_inside, sizes)), "", IndexError)
    else:
        node.require_all(node.compute(indices.shape, lambda j: is_inside(indices(*j))), "")

    def element(index: list[Scalar]) -> Scalar:
        i = sizes[0] if is_on_host(node[1]) and len(sizes) == 1 else indices(*index[axis:end])
        return node.program.let(
            [i], lambda i: x(*index[:axis], tirx.Select(i < 0, i + extent, i), *index[end:])
        )

    return node.compute([*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]], element)


def _concat(node: Step) -> Tensor:
    axis, shape = node.axis(1), node.shape(0)
    for i in range(len(node.inputs)):
        node.match(i, [*shape[:axis], node.shape(i)[axis], *shape[axis + 1 :]])
    parts = node.tensors()
    *starts, shape[axis] = itertools.accumulate((x.shape[axis] for x in parts), initial=0)

    def element(index: list[Scalar], starts: list[Size]) -> Scalar:
        result = parts[0](*index)
        for x, start in zip(parts[1:], starts[1:], strict=True):
            own = x(*index[:axis], index[axis] - start, *index[axis + 1 :])
            result = tirx.if_then_else(index[axis] >= start, own, result)
        return result

    return node.compute(shape, element, starts)


def _resize(node: Step) -> Tensor:
    """Interpolation of float32 to given sizes."""
    options, x = node.attributes, node.tensor(0)
    has_scales = node[2] is not None and static(symbolic(product(node.shape(2)))) != 0
    mode, coordinates = options["mode"], options["coordinate_transformation_mode"]
    if has_scales or mode == "nearest" or x.dtype != "float32" or "crop" in coordinates:
        raise NotImplementedError
    options.ignore("nearest_mode", "extrapolation_value", "cubic_coeff_a")
    let = node.program.let
    kind = Filter(options["cubic_coeff_a"] if mode == "cubic" else None)

    def element(index: list[Scalar], x: Formula, axis: int, size: Size) -> Scalar:
        extent = symbolic(x.shape[axis])
        i, old, new = (symbolic(n).astype("float32") for n in (index[axis], extent, size))

        def filtered(place: Scalar) -> Scalar:
            def term(pixel: Scalar, weight: Scalar) -> Scalar:
                inside = tirx.max(tirx.min(pixel.astype("int64"), extent - 1), 0)
                value = weight * x(*index[:axis], inside, *index[axis + 1 :])
                return tirx.Select(tirx.EQ(weight, tirx.const(0.0)), weight, value)

            pixels = (tirx.floor(place) + j for j in range(1 - kind.radius, 1 + kind.radius))
            first, *rest = (let([p, let([p - place], kind.weight)], term) for p in pixels)
            return sum(rest, first)

        place = images.place_of(coordinates, i, new / old, old, new)
        return let([tirx.Select(equals(extent, size), i, place)], filtered)

    for axis, (extent, size) in enumerate(zip(x.shape, node.sizes(3), strict=True)):
        if not are_equal(extent, size):
            node.require(tirx.any(symbolic(extent) > 0, equals(size, 0)), "it is empty")
            shape = [*x.shape[:axis], size, *x.shape[axis + 1 :]]
            x = node.compute(
                shape, lambda j, x, a=axis, n=size: let(j, lambda *j: element([*j], x, a, n)), x
            )
    return x


def _argmax(node: Step) -> Tensor:
    """A float32's key goes above its reversed position, so the greatest is the first best."""
    x, axis, last = node.tensor(0), node.axis(), 2**31 - 1
    if x.dtype != "float32":
        raise NotImplementedError
    length, others = symbolic(x.shape[axis]), x.shape[:axis] + x.shape[axis + 1 :]
    node.require(tirx.all(length > 0, length <= last), "its axis is empty")

    def packed(index: list[Scalar], step: Scalar) -> Scalar:
        def key(value: Scalar) -> Scalar:
            plain = tirx.Select(tirx.EQ(value, tirx.const(0.0)), tirx.abs(value), value)
            return key_of(plain, True).astype("int64") + symbolic(last + 1)

        i = step * _LANES + index[-1]
        return node.program.let([x(*index[:axis], i, *index[axis:-1])], key) * symbolic(
            last + 1
        ) + (last - i)

    def steps(index: list[Scalar]) -> Scalar:
        return (tirx.min(length, last) + (_LANES - 1) - index[-1]) // _LANES

    lanes = node.program.stored([*others, _LANES], packed, steps)
    best = node.program.formula(node.emit.builder.emit(relax.op.max(lanes, -1)), True)
    kept = node.attributes["keepdims"]
    return node.compute(
        others[:axis] + [1] * kept + others[axis:],
        lambda j: last - best(*j[:axis], *j[axis + kept :]) % symbolic(last + 1),
    )


def _arithmetic(name: str) -> Converter:
    return lambda node: elementwise.mapped(node, getattr(operator, name.lower()))


_SHAPES = "Reshape", "Flatten", "Expand", "Tile", "ConstantOfShape", "Range", "Slice"
_ELEMENTWISE = "Cast Div Mod Min Max Floor Ceil Abs Exp Sqrt Sigmoid Relu Less Greater Equal"

CONVERTERS = {
    **{name: shapes.CONVERTERS[name] for name in _SHAPES},
    **{name: elementwise.CONVERTERS[name] for name in _ELEMENTWISE.split()},
    **{name: _arithmetic(name) for name in ("Add", "Sub", "Mul")},
    "Identity": lambda node: node[0],
    "Unsqueeze": _unsqueeze,
    "Gather": _gather,
    "Concat": _concat,
    "Resize": _resize,
    "ArgMax": _argmax,
}
