"""A node as a converter sees it."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import torch
import tvm
from torch.fx.node import map_arg
from tvm import relax, tirx

from ..._ops.core.call import product, static
from ..._ops.core.dtypes import dtype_name
from ..._tvm.emitter import Emitter, dtype_of
from ..._tvm.nms_rules import constant_of
from .._arithmetic import Scalar, broadcast
from .._indexing import Indexing, Size, Tensor, compute, is_proved, simplified, symbolic
from .sizes import Number, Symbols, applied, formula_of

Value: TypeAlias = Tensor
"""A tensor, a number, or a list of those."""
Index: TypeAlias = list[Scalar]
Converter: TypeAlias = Callable[..., Value]
_Converter = TypeVar("_Converter", bound=Converter)

CONVERTERS: dict[str, Converter] = {}
"""By the operator's name, without its overload. An argument that a converter lacks is refused."""

# The result's type is taken from the graph, and the others do not change its values.
_PLACEMENT = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}


def converts(*names: str) -> Callable[[_Converter], _Converter]:
    """The converter gets a `Node`, and the arguments by name. ``self`` and ``input`` are ``x``."""

    def register(convert: _Converter) -> _Converter:
        CONVERTERS.update({name if "::" in name else f"aten::{name}": convert for name in names})
        return convert

    return register


def arguments_of(fx: torch.fx.Node, values: dict[torch.fx.Node, Value]) -> dict[str, Value]:
    """All that the operator's schema names, in its order."""
    schema = fx.target._schema.arguments
    given = {a.name: a.default_value for a in schema if a.has_default_value()}
    given |= {a.name: value for a, value in zip(schema, fx.args, strict=False)} | fx.kwargs
    return {
        "x" if a.name in ("self", "input") else a.name: map_arg(given[a.name], values.__getitem__)
        for a in schema
        if fx.target.namespace != "aten" or a.name not in _PLACEMENT
    }


def is_tensor(value: Value) -> bool:
    return isinstance(getattr(value, "ty", None), relax.TensorType)


def widened(dtype: str) -> str:
    """The type in which PyTorch does arithmetic on `dtype`."""
    if dtype.endswith(("32", "64")):
        return dtype
    return "float32" if "float" in dtype else "int32"


def converted(value: Scalar, dtype: str) -> Scalar:
    given = dtype_name(value.ty.dtype)
    if given == dtype:
        return value
    value = value.astype(widened(given))
    if dtype == "bool":
        return tirx.any(tirx.isnan(value), tirx.NE(value, tirx.const(0, value.ty)))
    # A float that a small integer cannot hold wraps around.
    return value.astype(widened(dtype)).astype(dtype)


def constant(tensor: torch.Tensor) -> Tensor:
    copy = tensor.detach().to_dense().cpu().clone(memory_format=torch.contiguous_format)
    return relax.const(tvm.runtime.from_dlpack(copy))


def replaced(items: Sequence[Size], axis: int, *new: Size) -> list[Size]:
    return [*items[:axis], *new, *items[axis + 1 :]]


def raveled(index: Sequence[Scalar], shape: Sequence[Size]) -> Scalar:
    pairs = zip(index, shape, strict=True)
    return functools.reduce(lambda flat, pair: flat * pair[1] + pair[0], pairs, symbolic(0))


@dataclass
class Node:
    fx: torch.fx.Node
    emit: Emitter
    indexing: Indexing
    symbols: Symbols

    @property
    def name(self) -> str:
        """With the operator that the program called, if this is a part of it."""
        whole = self.fx.meta.get("original_aten", self.fx.target)
        target = getattr(self.fx.target, "_name", getattr(self.fx.target, "__name__", "input"))
        part_of = "" if whole == self.fx.target else f" (of {whole})"
        return f"the {target} node {self.fx.name!r}{part_of}"

    @property
    def _example(self) -> torch.Tensor:
        example = self.fx.meta["val"]
        return example[0] if isinstance(example, list | tuple) else example

    @property
    def dtype(self) -> str:
        """Of the first result, according to PyTorch. The importer casts each result to its type."""
        return dtype_name(self._example.dtype)

    @property
    def shape(self) -> list[Size]:
        """Of the first result. PyTorch's formulas may be wrong where a dynamic size is 0 or 1."""
        return [self.symbols[formula_of(extent)] for extent in self._example.shape]

    def shape_of(self, x: Tensor) -> list[Size]:
        return list(map(simplified, self.emit.operand(x).shape))

    def require(self, condition: Size, message: str, error: type[Exception] = ValueError) -> None:
        self.indexing.require(condition, f"{self.name}: {message}", error)

    def require_equal(self, a: Size, b: Size) -> None:
        if not is_proved(tirx.EQ(symbolic(a), symbolic(b))):
            self.require(applied("eq", a, b), f"the sizes {a} and {b} differ")

    def require_broadcast(self, x: Tensor, shape: list[Size]) -> None:
        for own, wanted in zip(reversed(self.shape_of(x)), reversed(shape), strict=False):
            if static(own) != 1:
                self.require_equal(own, wanted)

    def compute(self, shape: Sequence[Size], element: Callable[..., Scalar], *of: Value) -> Tensor:
        return compute(self.emit, shape, element, *of)

    def tensor(self, value: Value, dtype: str) -> Tensor:
        """A tensor or a number, as a tensor of that type."""
        if isinstance(value, int | float):
            exact = torch.tensor(value, dtype=torch.float64 if type(value) is float else None)
            return constant(exact.to(getattr(torch, dtype)))
        if not is_tensor(value):
            return self.compute([], lambda _, number: converted(number, dtype), value)
        if dtype_of(value) == dtype:
            return value
        return self.map(lambda element: converted(element, dtype), value)

    def map(self, function: Callable[..., Scalar], *tensors: Tensor) -> Tensor:
        """Apply `function` to the elements of tensors that broadcast."""

        def element(index: Index, *tensors: Tensor) -> Scalar:
            return function(*(broadcast(x, index) for x in tensors))

        return self.compute(self.common_shape(tensors), element, *tensors)

    def common_shape(self, tensors: Sequence[Tensor]) -> list[Size]:
        shape: list[Size] = [1] * max(x.ty.ndim for x in tensors)
        for x in tensors:
            for axis, extent in enumerate(self.shape_of(x), -x.ty.ndim):
                shape[axis] = extent if static(shape[axis]) == 1 else shape[axis]
            self.require_broadcast(x, shape)
        return shape

    def moved(
        self, x: Tensor, shape: Sequence[Size], source: Callable[..., Index], *of: Value
    ) -> Tensor:
        """The tensor whose element at `index` is that of `x` at ``source(index, *of)``."""
        return self.picked(x, self.compute(shape, lambda i, x, *of: x(*source(i, *of)), x, *of))

    def picked(self, x: Tensor, result: Tensor) -> Tensor:
        """Return `result`, whose elements are from `x`, and so are good indices if those are."""
        bound = self.indexing.bound(x)
        return result if bound is None else self.indexing.trust(result, bound)

    def expand(self, x: Tensor, shape: list[Size]) -> Tensor:
        self.require_broadcast(x, shape)
        if self.has_shape(x, shape):
            return x
        return self.picked(x, self.compute(shape, lambda index, x: broadcast(x, index), x))

    def has_shape(self, x: Tensor, shape: Sequence[Size]) -> bool:
        pairs = zip(self.shape_of(x), shape, strict=False)
        are_equal = (is_proved(tirx.EQ(symbolic(a), symbolic(b))) for a, b in pairs)
        return x.ty.ndim == len(shape) and all(are_equal)

    def reshape(self, x: Tensor, shape: Sequence[Size]) -> Tensor:
        if self.has_shape(x, shape):
            return x
        if 0 in map(static, shape):  # Relax reads 0 as "the same as before".
            return self.zeros(shape, dtype_of(x))
        return self.emit.builder.emit(relax.op.reshape(x, relax.ShapeExpr(list(shape))))

    def flatten(self, x: Tensor) -> Tensor:
        return self.reshape(x, [product(self.shape_of(x))])

    def row(self, x: Tensor) -> Tensor:
        """PyTorch takes a tensor with no axes as a row of one."""
        return x if x.ty.ndim else self.reshape(x, [1])

    def zeros(self, shape: Sequence[Size], dtype: str) -> Tensor:
        return self.compute(shape, lambda _: tirx.const(0, dtype))

    def with_shape(self, x: Tensor, shape: Sequence[Size]) -> Tensor:
        """`x`, under other names for its extents."""
        if self.has_shape(x, shape):
            return x
        for own, wanted in zip(self.shape_of(x), shape, strict=True):
            self.require_equal(own, wanted)
        renamed = self.emit.builder.match_cast(x, relax.TensorType(list(shape), dtype_of(x)))
        return self.picked(x, renamed)

    def agreed(self, size: Size, expected: Size) -> Size:
        """PyTorch's formula for one of our sizes. A symbol that is new comes to stand for ours."""
        formula = formula_of(expected)
        if self.symbols.knows(formula):
            self.require_equal(size, self.symbols[formula])
        else:
            self.symbols[formula] = size
        return self.symbols[formula]

    def conformed(self, value: Value, expected: Value) -> Value:
        """A result, with the type and the shape that PyTorch expects of it."""
        if isinstance(expected, list | tuple):
            if not isinstance(value, list | tuple):
                value = [value] if is_tensor(value) else [value[i] for i in range(len(expected))]
            used = {user.args[1] for user in self.fx.users}
            numbered = enumerate(zip(value, expected, strict=False))
            return [self.conformed(*pair) if i in used else None for i, pair in numbered]
        if isinstance(expected, Number) and not is_tensor(value):
            formula = formula_of(expected)
            is_named = formula.is_Symbol or formula.is_Integer
            return self.agreed(value, expected) if is_named else value
        if not isinstance(expected, torch.Tensor):
            return value
        if not re.fullmatch(r"bool|u?int\d+|b?float\d+", dtype := dtype_name(expected.dtype)):
            raise NotImplementedError(f"{dtype} is not supported")
        x = self.emit.builder.normalize(value)
        x = (
            x
            if isinstance(x, relax.Var) or constant_of(x) is not None
            else self.emit.builder.emit(x)
        )
        x = self.tensor(self.emit.operand(x).value, dtype)
        pairs = zip(self.shape_of(x), expected.shape, strict=True)
        return self.with_shape(x, [self.agreed(*pair) for pair in pairs])

    def without_elements(self) -> Value:
        """The results if they are known to be empty, which TVM's operators seldom allow."""
        expected = self.fx.meta.get("val")
        results = expected if isinstance(expected, list | tuple) else [expected]
        if not all(isinstance(result, torch.Tensor) for result in results):
            return None
        shapes = [list(map(formula_of, result.shape)) for result in results]
        if not all(0 in shape and all(map(self.symbols.knows, shape)) for shape in shapes):
            return None
        empty = [
            self.zeros([self.symbols[formula] for formula in shape], dtype_name(result.dtype))
            for shape, result in zip(shapes, results, strict=True)
        ]
        return empty if results is expected else empty[0]
