"""The tensors of a loop's body as formulas, so that one kernel can work out all iterations.

Such a tensor is never stored, so its shape may differ from one iteration to the next. It is a shape
and a function from an index to an element. Both may use **own sizes**: variables that stand for an
entry of a table on the device, which has a row for each iteration. The host never reads one.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tvm_ffi
from tvm import relax, tirx

from ...._ops.core.call import product, static
from ...._tvm.emitter import dtype_of
from ..._arithmetic import Scalar
from ..._indexing import Size, Tensor, is_proved, simplified, symbolic
from ..._windows import let, over_windows
from ..node import MOST_TERMS, Node, Program, Value, equals, is_on_host, pack, terms_of

Element = Callable[[list[Scalar]], Scalar]

_MOST_SIZES = 8
"""An int64 tensor of up to this many elements is taken for sizes."""


@dataclass(frozen=True, eq=False)
class Formula:
    shape: list[Size]
    dtype: str
    element: Element
    is_computed: bool = True

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __call__(self, *index: Scalar) -> Scalar:
        return self.element([symbolic(i).astype("int64") for i in index])


def _variables(count: int) -> list[Size]:
    return [tirx.Var("index", "int64") for _ in range(count)]


class Iterations(Program):
    """Turns formulas into kernels whose first axis is the iteration."""

    def __init__(self, outer: Program, count: Size) -> None:
        super().__init__(outer.emit, outer.indexing, {}, list(outer.extents))
        self.count, self.iteration = count, tirx.Var("iteration", "int64")
        self.checks: list[tuple[Formula, type[Exception]]] = []
        """Bools that must all be true."""
        self._zero = relax.const(0, "int64")
        self._own: dict[Size, tuple[Tensor, tuple[int, ...]]] = {}
        self._loaded: dict[Tensor, Any] = {}
        """What the kernel being written calls each tensor. None stands in while it is drafted."""

    def is_fixed(self, size: Size) -> bool:
        """Whether it is the same in every iteration."""
        used = tirx.analysis.undefined_vars(symbolic(size))
        return not any(x.same_as(self.iteration) or x in self._own for x in used)

    def _load(self, x: Tensor, index: Sequence[Scalar]) -> Scalar:
        """Clamped to the tensor, since the checks raise only once the kernels have run."""
        if (given := self._loaded.setdefault(x, None)) is None:
            return tirx.call_pure_extern(dtype_of(x), "load", *index)
        inside = (tirx.max(tirx.min(i, n - 1), 0) for i, n in zip(index, given.shape, strict=True))
        has_any = tirx.all(True, *(n > 0 for n in given.shape))
        return tirx.if_then_else(has_any, given(*inside), tirx.const(0, dtype_of(x)))

    def formula(self, x: Tensor, per_iteration: bool = False) -> Formula:
        given, first = self.emit.operand(x), [self.iteration] * per_iteration
        shape = list(map(simplified, given.shape[per_iteration:]))
        return Formula(
            shape, given.dtype, lambda index: self._load(given.value, first + index), False
        )

    def let(self, values: Sequence[Scalar], body: Callable[..., Scalar]) -> Scalar:
        """TVM would put each value back in place of its name, unless it is read from memory."""
        zero = self._load(self._zero, [])
        return let([x + zero.astype(x.ty) for x in values], body)

    def stored(
        self,
        shape: list[Size],
        term: Callable[[list[Scalar], Scalar], Scalar],
        steps: Element = lambda _: symbolic(1),
    ) -> Tensor:
        """For each iteration and index, the one term, or the greatest of `steps` and 0."""
        if not all(map(self.is_fixed, shape)):
            raise NotImplementedError("its shape depends on the iteration")

        # A draft shows which tensors and sizes the kernel needs.
        self._loaded, (step, *index) = {}, _variables(1 + len(shape))
        parts = symbolic(steps(index)), term(index, step)
        used = {x: None for part in parts for x in tirx.analysis.undefined_vars(part)}
        own = [x for x in used if x in self._own]
        sizes = [x for x in used if self.is_fixed(x) and not any(map(x.same_as, [step, *index]))]
        tensors = list(self._loaded | {self._own[x][0]: None for x in own})

        def window(index: list[Scalar], step: Scalar, *given: Any) -> tuple[Scalar, Scalar]:
            (iteration, *index), self._loaded = index, dict(zip(tensors, given[1:], strict=True))
            values = [
                (self.iteration, iteration.astype("int64")),
                *zip(sizes, given[0], strict=True),
            ]
            values += [(x, self._loaded[self._own[x][0]](iteration, *self._own[x][1])) for x in own]

            def bound(result: Scalar) -> Scalar:
                return functools.reduce(lambda body, pair: tirx.Let(*pair, body), values, result)

            index = [i.astype("int64") for i in index]
            return bound(symbolic(steps(index))), bound(term(index, step))

        def greater(a: Scalar, b: Scalar) -> Scalar:
            return b if static(parts[0]) == 1 else tirx.max(a, b)

        extents = [self.count, *shape]
        result = over_windows(
            self.emit, extents, window, sizes, *tensors, combine=greater, from_zero=True
        )
        self._loaded = {}
        return result

    def table(self, x: Formula) -> Tensor:
        return self.stored(x.shape, lambda index, _: x.element(index))

    def value_of(self, x: Value) -> Value:
        """Vectors are stored. A few integers become own sizes, for converters to compute with."""
        if not isinstance(x, Formula) or not all(map(self.is_fixed, x.shape)):
            return x
        if x.dtype != "int64" or not 0 < (static(symbolic(product(x.shape))) or 0) <= _MOST_SIZES:
            return self.formula(self.table(x), True) if x.ndim == 1 and x.is_computed else x
        table, places = self.table(x), list(np.ndindex(*x.shape))
        sizes = _variables(len(places))
        self._own |= {size: (table, place) for size, place in zip(sizes, places, strict=True)}
        return pack(sizes, x.shape)

    def named(self, size: Size) -> Size:
        """A formula that nests others must stay short, or it would double with each node."""
        if terms_of(size := simplified(size)) <= MOST_TERMS or self.is_fixed(size):
            return size
        if (key := tvm_ffi.structural_hash(size)) not in self.names:
            self.names[key] = self.value_of(Formula([], "int64", lambda _: size)).item()
        return self.names[key]


class Step(Node):
    """A node of the body. Converters that need only `compute` work on it as they are."""

    program: Iterations

    def require(self, condition: Size, message: str, error: type[Exception] = ValueError) -> None:
        if not is_proved(condition):
            self.program.checks.append((Formula([], "bool", lambda _: symbolic(condition)), error))

    def require_all(self, flags: Tensor, message: str) -> None:
        self.program.checks.append((flags, IndexError))

    def dtype(self, i: int) -> str:
        return self[i].dtype if isinstance(self[i], Formula) else super().dtype(i)

    def shape(self, i: int) -> list[Size]:
        return list(self[i].shape)

    def tensor(self, i: int) -> Tensor:
        if (x := self[i]) is None or not is_on_host(x):
            return x
        if x.dtype != object:
            return self.program.formula(Node(self.program, [x]).tensor(0))
        sizes = pack(map(self.named, x.flat), x.shape)

        def element(index: list[Scalar]) -> Scalar:
            result = symbolic(0)
            for place in np.ndindex(x.shape):
                is_here = tirx.all(True, *map(equals, index, place))
                result = tirx.Select(is_here, symbolic(sizes[place]), result)
            return result

        return Formula(list(x.shape), "int64", element)

    def cast(self, i: int, dtype: str) -> Tensor:
        x = self.tensor(i)
        return self.compute(x.shape, lambda index: x(*index).astype(dtype))

    def sizes(self, i: int, attribute: str = "") -> list[Size]:
        if not is_on_host(self[i]):
            raise NotImplementedError(f"input {i} is not a few int64 sizes")
        return list(map(self.named, super().sizes(i, attribute)))

    def named(self, size: Size, most: int = MOST_TERMS) -> Size:
        return self.program.named(size)

    def compute(
        self, shape: Sequence[Size], element: Callable[..., Scalar], *arguments: Tensor
    ) -> Tensor:
        def short(x: Any) -> Any:
            if isinstance(x, list):
                return list(map(short, x))
            return x if isinstance(x, Formula) else symbolic(self.named(x))

        shape, given = list(map(self.named, shape)), short(list(arguments))
        for extent in shape:
            self.require(extent >= 0, "an extent is negative")
        dtype = str(element(_variables(len(shape)), *given).ty.dtype)
        return Formula(shape, dtype, lambda index: element(index, *given))

    def match(self, i: int, shape: Sequence[Size]) -> None:
        for own, wanted in zip(self.shape(i), shape, strict=True):
            self.require(equals(own, wanted), "its shapes do not match")
        if isinstance(self[i], Formula):
            self.inputs[i] = replace(self[i], shape=list(shape))
