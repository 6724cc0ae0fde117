"""Reductions, renorm, transpose, element-wise operations and BLAS. No compiler plans these."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import ClassVar

from typing_extensions import Self

from .core import checks
from .core.call import Call, Shape, Tensor
from .core.dtypes import dtype_name, widened
from .core.kinds import Data, Dense, Flag, Integer, Integers, OptionalData, Real, Scalar
from .core.operator import AlongAxis, Operator, Reshape, Run, operator


@operator("math_sum")
class Sum(AlongAxis):
    x: Data
    axis: Integer
    keepdims: Flag = False

    def call(self) -> Call:
        shape = list(self.x.shape)
        axis = checks.axis(self.label, self.axis, len(shape))
        shape[axis : axis + 1] = [1] if self.keepdims else []
        output = shape, widened(dtype_name(self.x.dtype))
        return Call(f"math.{self.label}", (self.x, axis), [output])


@operator("math_prod")
class Prod(Sum):
    pass


@operator("math_mean")
class Mean(Sum):
    pass


@operator("math_renorm")
class Renorm(Operator):
    x: Dense
    p: Real
    axis: Integer
    maxnorm: Real

    def row_axes(self, shape: Shape) -> Sequence[int]:
        return (checks.axis("renorm", self.axis, len(shape)),)

    def call(self) -> Call:
        (axis,) = self.row_axes(self.x.shape)
        return Call("math.renorm", (self.x, self.p, axis, self.maxnorm), [(self.x.shape, None)])


@operator("math_transpose")
class Transpose(Operator):
    x: Data
    axes: Integers

    moves_bytes = True

    def call(self) -> Call:
        shape = self.x.shape
        order = [checks.axis("transpose", axis, len(shape)) for axis in self.axes]
        return Call("math.transpose", (self.x, *order), [([shape[axis] for axis in order], None)])

    def over_batch(self, reshape: Reshape, run: Run[Self]) -> list[Tensor]:
        own = [checks.axis("transpose", axis, len(self.x.shape) - 1) + 1 for axis in self.axes]
        return run(self.but(axes=[0, *own]))


@operator("math_add_rowwise")
class AddRowwise(Operator):
    x: Dense
    vector: Dense

    def call(self) -> Call:
        return Call("math.add_rowwise", (self.x, self.vector), [(self.x.shape, None)])

    def row_axes(self, shape: Shape) -> Sequence[int]:
        return range(len(shape) - 1)


@operator("math_axpy")
class Axpy(Operator):
    x: Dense
    y: Dense
    alpha: Scalar

    def call(self) -> Call:
        return Call("math.axpy", (self.alpha, self.x, self.y), [(self.x.shape, None)])

    def row_axes(self, shape: Shape) -> Sequence[int]:
        return range(len(shape))

    def over_batch(self, reshape: Reshape, run: Run[Self]) -> list[Tensor]:
        return run(self)


@dataclass(eq=False)
class _Product(Operator):
    a: Data
    b: Data
    c: OptionalData = None
    alpha: Real = 1.0
    beta: Real = 0.0
    transpose_a: Flag = False

    b_axes: ClassVar[int]
    """Of `b`'s axes, so many are not batches."""

    def _call(self, columns: Shape, flags: Sequence[bool]) -> Call:
        a, b, c = tuple(self.a.shape), tuple(self.b.shape), self.c
        batch = list(zip_longest(a[:-2][::-1], b[: -self.b_axes][::-1], fillvalue=1))
        if len(a) < 2 or len(b) < self.b_axes or any(1 != m != n != 1 for m, n in batch):
            raise ValueError(
                f"{self.label}: got shapes {a} and {b}, expected matrices whose batches broadcast"
            )
        if c is None and self.beta != 0:
            raise ValueError(
                f"{self.label}: beta is {self.beta}, expected 0 when there is nothing to add"
            )
        rows = a[-1 if self.transpose_a else -2]
        shape = (*(n if m == 1 else m for m, n in reversed(batch)), rows, *columns)
        if c is not None and (tuple(c.shape), c.dtype) != (shape, self.a.dtype):
            raise ValueError(
                f"{self.label}: the addend is {c.dtype} of shape {tuple(c.shape)}, "
                f"expected {self.a.dtype} of shape {shape}"
            )
        options = *flags, self.alpha, self.beta
        return Call(f"math.{self.label}", (self.a, self.b), [(shape, None)], options, starts_as=c)

    def row_axes(self, shape: Shape) -> Sequence[int]:
        batches = len(self.a.shape) - 2
        return range(batches) if batches == len(self.b.shape) - self.b_axes else ()

    def over_batch(self, reshape: Reshape, run: Run[Self]) -> list[Tensor] | None:
        """Batch axes broadcast from the back, so both factors need equally many."""
        own = len(self.a.shape) - 3, len(self.b.shape) - 1 - self.b_axes
        if min(own) < 0:
            return None
        a, b = (
            reshape(x, (x.shape[0], *[1] * (max(own) - count), *x.shape[1:]))
            for x, count in zip((self.a, self.b), own, strict=True)
        )
        return run(self.but(a=a, b=b))


@operator("math_gemm")
class Gemm(_Product):
    transpose_b: Flag = False

    b_axes = 2

    def call(self) -> Call:
        columns = self.b.shape[-2:-1] if self.transpose_b else self.b.shape[-1:]
        return self._call(columns, (self.transpose_a, self.transpose_b))


@operator("math_gemv")
class Gemv(_Product):
    b_axes = 1

    def call(self) -> Call:
        return self._call((), (self.transpose_a,))
