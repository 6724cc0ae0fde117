"""A node as a converter sees it.

A value is a Relax tensor, or a NumPy array if the host knows it. An array of objects holds
**sizes**: integers that are symbolic until the program runs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tvm
from tvm import relax

from ..._ops.core.call import product, static
from ..._tvm.emitter import Emitter

_Analyzer = (getattr(tvm, "sym", None) or tvm.arith).Analyzer  # 0.27, 0.26

Value = Any
Array = np.ndarray[Any, Any]


def is_on_host(value: Value) -> bool:
    return value is None or isinstance(value, np.ndarray)


def is_constant(value: Value) -> bool:
    return is_on_host(value) and (value is None or value.dtype != object)


def simplified(size: Any) -> Any:
    """An `int` where that is known."""
    if isinstance(size, int | np.integer):
        return int(size)
    size = _Analyzer().simplify(size)
    return size if (known := static(size)) is None else known


def symbolic(size: Any) -> Any:
    return tvm.tirx.IntImm("int64", int(size)) if isinstance(size, int | np.integer) else size


def are_equal(a: Any, b: Any) -> bool:
    return bool(_Analyzer().can_prove_equal(symbolic(a), symbolic(b)))


def pack(sizes: Any, shape: Any = -1) -> Array:
    """An array of the flat `sizes`, which is a constant if they all are."""
    items = [simplified(size) for size in sizes]
    array = np.empty(len(items), np.int64 if all(type(i) is int for i in items) else object)
    for i, item in enumerate(items):
        array[i] = item
    return array.reshape(shape)


@dataclass
class Node:
    emit: Emitter
    inputs: list[Value]
    attributes: dict[str, Any]
    opset: int
    extents: list[Any]
    """The sizes that the graph has taken from shapes so far, which cannot be negative."""

    def __getitem__(self, i: int) -> Value:
        return self.inputs[i] if i < len(self.inputs) else None

    def tensor(self, i: int) -> Any:
        value = self[i]
        if value is None or not is_on_host(value):
            return value
        if is_constant(value):
            return relax.const(value, value.dtype.name)

        def fill(*sizes: Any) -> Any:
            def element(i: Any) -> Any:
                result = sizes[0]
                for j, size in enumerate(sizes[1:], 1):
                    result = tvm.tirx.Select(
                        tvm.tirx.EQ(i.astype("int64"), symbolic(j)), size, result
                    )
                return result

            return tvm.te.compute((len(sizes),), element)

        flat = self.emit.builder.emit_te(fill, *map(symbolic, value.flat))
        return self.emit.builder.emit(relax.op.reshape(flat, value.shape))

    def shape(self, i: int) -> list[Any]:
        if is_on_host(self[i]):
            return list(self[i].shape)
        return [simplified(extent) for extent in self.emit.operand(self[i]).shape]

    def sizes(self, i: int, attribute: str = "") -> list[Any] | None:
        """The integers of an input, or of the attribute that older opsets have in its place."""
        value = self[i]
        if value is None:
            found = self.attributes.get(attribute)
            return None if found is None else np.ravel(found).tolist()
        if is_on_host(value):
            return list(map(simplified, value.flat))
        count = static(product(self.shape(i)))
        if count is None:
            raise NotImplementedError(f"input {i} has an unknown number of sizes")
        flat = relax.op.reshape(relax.op.astype(value, "int64"), [count])
        return self.emit.read(self.emit.builder.emit(flat), count) if count else []

    def axes(self, i: int, ndim: int) -> list[int] | None:
        if not is_constant(self[i]):
            raise NotImplementedError("its axes are not constant")
        axes = self.sizes(i, "axes")
        return None if axes is None else [axis % ndim for axis in axes]

    def compute(self, shape: list[Any], element: Callable[..., Any], *arguments: Any) -> Any:
        """A tensor of ``element(index, *arguments)``. The arguments are tensors and sizes."""

        def body(extents: list[Any], *passed: Any) -> Any:
            return tvm.te.compute(extents, lambda *index: element(index, *passed))

        return self.emit.builder.emit_te(body, [symbolic(simplified(e)) for e in shape], *arguments)


Converter = Callable[[Node], Any]
