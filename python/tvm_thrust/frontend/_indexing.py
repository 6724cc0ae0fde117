"""Indices that a program computes: negative ones wrap, and one out of bounds raises.

TVM's gathers and scatters trust their indices. So each index is clamped to its axis first, and the
device notes which check failed. The host reads that note once, before the function returns. A wait
at each gather would be slow and would cut CUDA graphs into pieces, and an assertion on the device
would end the process's use of the GPU.
"""

import functools
import keyword
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import tvm
import tvm_ffi
from tvm import relax, tirx

from .._ops.core.call import product, static
from .._ops.math import Sum
from .._tvm.emitter import Emitter
from .._tvm.nms_rules import constant_of
from .._tvm.rules import operator_name

Tensor: TypeAlias = Any
"""A Relax expression whose value is a tensor."""
Size: TypeAlias = Any
"""An `int`, or an integer expression that the host works out when the program runs."""

_Analyzer = (getattr(tvm, "sym", None) or tvm.arith).Analyzer  # 0.27, 0.26
_StringImm = getattr(tirx, "StringImm", None) or tvm.ir.StringImm  # 0.26, 0.27
_PASSED = 2**31 - 1
# Each element of their result is an element of their first argument.
_MOVES = {
    f"relax.{name}"
    for name in (
        *("reshape", "flatten", "squeeze", "expand_dims", "permute_dims", "broadcast_to"),
        *("strided_slice", "take", "gather_elements", "flip", "tile", "repeat", "memory.view"),
    )
}


def refusal(what: str, why: object) -> Exception:
    error: Exception = tvm.error.OpNotImplemented(f"tvm_thrust cannot import {what}: {why}")
    return error


def symbolic(size: Size) -> Size:
    size = size.item() if isinstance(size, np.generic) else size
    if isinstance(size, int | float):
        return tirx.const(size, {bool: "bool", int: "int64"}.get(type(size), "float64"))
    return size


def simplified(size: Size) -> Size:
    """A Python number where that is known."""
    if type(size) is int:
        return size
    size = _Analyzer().simplify(symbolic(size))
    if not isinstance(size, tirx.IntImm | tirx.FloatImm):
        return size
    return bool(size.value) if str(size.ty.dtype) == "bool" else size.value


def is_proved(condition: Size) -> bool:
    return condition if isinstance(condition, bool) else bool(_Analyzer().can_prove(condition))


def kernel_name(body: Callable[..., object]) -> str:
    """That of the function in which `body` is written, so that a profile says what a kernel is."""
    outer = getattr(body, "__qualname__", "").split(".<locals>")[0].rpartition(".")[2].strip("_")
    return outer if outer.isidentifier() and not keyword.iskeyword(outer) else "compute"


def compute(
    emit: Emitter, shape: Sequence[Size], element: Callable[..., Size], *arguments: Tensor
) -> Tensor:
    """A tensor of ``element(index, *arguments)``. The arguments are tensors, sizes and lists."""

    def kernel(extents: list[Size], *passed: Tensor) -> Tensor:
        return tvm.te.compute(extents, lambda *index: element(list(index), *passed))

    extents, name = list(map(symbolic, shape)), kernel_name(element)
    return emit.builder.emit_te(kernel, extents, *arguments, primfunc_name_hint=name)


class Indexing:
    """The checks of one Relax function. Call `finish` before it returns.

    The module must then pass through `with_safe_sizes`, since there may be no indices.
    """

    def __init__(self, emit: Emitter) -> None:
        self._emit = emit
        self._bounds: dict[Tensor, Size] = {}
        self._required: set[int] = set()
        self._errors: list[Exception] = []
        self._first_failed: Tensor = None

    def trust(self, indices: Tensor, extent: Size) -> Tensor:
        """Return `indices`, and note that they lie in [0, extent), as a sort's do."""
        if not isinstance(indices, relax.Var):
            indices = self._emit.builder.emit(indices)
        self._bounds[indices] = symbolic(extent)
        return indices

    def bound(self, indices: Tensor) -> Size | None:
        """The extent with which `indices`, or what they were picked from, were trusted."""
        while indices is not None and indices not in self._bounds:
            if isinstance(indices, relax.Var):
                indices = self._emit.builder.lookup_binding(indices)
            elif isinstance(indices, relax.Call) and operator_name(indices) in _MOVES:
                indices = indices.args[0]
            else:
                return None
        return self._bounds.get(indices)

    def checked(
        self, indices: Tensor, extent: Size | list[Size], name: str, wrap: bool = True
    ) -> Tensor:
        """Return int64 indices that lie in [0, extent), for any of TVM's gathers and scatters.

        A list has an extent for each place on the last axis. `name` is the node's, for the error.
        Without `wrap`, a negative index is out of bounds.
        """
        emit, message = self._emit, f"{name}: an index is out of bounds"
        extents = list(map(symbolic, extent if isinstance(extent, list) else [extent]))
        given, bound = emit.operand(indices), self.bound(indices)
        if bound is not None and all(is_proved(bound <= n) for n in extents):
            return given.value
        if static(count := symbolic(product(given.shape))) == 0:
            return emit.builder.emit(relax.op.astype(given.value, "int64"))

        def wrapped(index: list[Size], x: Tensor, extents: list[Size]) -> tuple[Size, Size]:
            i, n = x(*index).astype("int64"), extents[0]
            for place, other in enumerate(extents[1:], 1):
                n = tirx.Select(tirx.EQ(index[-1].astype("int64"), symbolic(place)), other, n)
            is_signed = not given.dtype.startswith("uint")
            return tirx.Select(i < 0, i + n, i) if wrap and is_signed else i, n

        def clamped(*arguments: Tensor) -> Size:
            i, n = wrapped(*arguments)
            return tirx.max(tirx.min(i, n - 1), symbolic(0))

        def is_inside(*arguments: Tensor) -> Size:
            i, n = wrapped(*arguments)
            return tirx.all(i >= 0, i < n)

        if (known := constant_of(indices)) is not None:
            columns = known.reshape(-1, len(extents)).T
            for column, n in zip(columns, extents, strict=True):
                least, most = symbolic(int(column.min())), symbolic(int(column.max()))
                self.require(tirx.all(least >= (-n if wrap else 0), most < n), message, IndexError)
            if columns.min() >= 0 and given.dtype == "int64":
                return indices
        else:
            # An empty axis has no place to clamp to.
            has_room = tirx.all(*(n > 0 for n in extents))
            self.require(tirx.any(count < 1, has_room), message, IndexError)
            self.require_all(compute(emit, given.shape, is_inside, given.value, extents), message)
        result = compute(emit, given.shape, clamped, given.value, extents)
        return result if isinstance(extent, list) else self.trust(result, extent)

    def take(self, x: Tensor, indices: Tensor, axis: int, name: str, wrap: bool = True) -> Tensor:
        """NumPy's ``take``."""
        data = self._emit.operand(x)
        indices = self.checked(indices, data.shape[axis], name, wrap)
        # TVM's default mode prints a warning at each build.
        taken = relax.op.take(data.value, indices, axis % len(data.shape), mode="clip")
        return self._emit.builder.emit(taken)

    def require(self, condition: Size, message: str, error: type[Exception] = ValueError) -> None:
        """Raise unless a condition on sizes holds: now if that is known, or else when it runs."""
        if is_proved(condition):
            return
        if condition is False or is_proved(tirx.Not(condition)):
            raise error(message)
        if (key := tvm_ffi.structural_hash(condition)) not in self._required:
            self._required.add(key)
            self._raise(tirx.Select(condition, symbolic(_PASSED), symbolic(0)), [error(message)])

    def require_all(self, flags: Tensor, message: str, error: type[Exception] = IndexError) -> None:
        """Raise before the function returns, unless all of a tensor of bools are true."""
        emit, number = self._emit, len(self._errors)
        self._errors.append(error(message))
        if static(count := product(emit.operand(flags).shape)) == 0:
            return
        # TVM would give a reduction of a run-time size to a single thread of the GPU.
        faults = emit.builder.emit(relax.op.logical_not(relax.op.reshape(flags, [count])))
        (faulty,) = emit.run(Sum(emit.operand(faults), 0, keepdims=True).call())
        codes = (relax.const(code, "int32") for code in (number, _PASSED))
        failed = relax.op.where(relax.op.astype(faulty, "bool"), *codes)
        if self._first_failed is not None:
            failed = relax.op.minimum(self._first_failed, failed)
        self._first_failed = emit.builder.emit(failed)

    def finish(self) -> None:
        """Wait for the device, if any check ran there."""
        if self._first_failed is not None:
            emit = self._emit
            (failed,) = emit.read(emit.builder.emit(relax.op.astype(self._first_failed, "int64")))
            self._raise(failed, self._errors)
            self._first_failed, self._errors = None, []

    def _raise(self, number: Size, errors: list[Exception]) -> None:
        """Raise the error of that number, if there is one.

        Relax's own assertion needs Python, which a deployed model may lack.
        """
        builder, given = self._emit.builder, tirx.Var("number", "int64")
        checks = [
            tirx.AssertStmt(
                tirx.NE(given, symbolic(i)),
                _StringImm(type(error).__name__),
                [_StringImm(str(error))],
            )
            for i, error in enumerate(errors)
        ]
        body = tirx.SeqStmt([*checks, tirx.Return(symbolic(0))])
        function = functools.reduce(
            lambda function, key: function.with_attr(key, True),
            ("tirx.is_host_func", "tirx.is_scheduled"),
            tirx.PrimFunc([given], body, tvm.ir.PrimType("int64")),
        )
        call = relax.Call(builder.add_func(function, "require"), [relax.prim_value(number)])
        self._emit.name(call)  # Or TVM would drop the call.
