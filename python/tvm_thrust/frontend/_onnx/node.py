"""A node as a converter sees it.

A value is a Relax tensor, or a NumPy array if the host knows it. An array of objects holds
**sizes**: integers that are symbolic until the program runs.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import tvm_ffi
from tvm import relax, tirx
from typing_extensions import Self

from ..._ops.core.call import product, static
from ..._ops.core.dtypes import NUMBERS
from ..._tvm.emitter import Emitter
from .._arithmetic import Scalar
from .._indexing import Indexing, Size, Tensor, compute, is_proved, simplified, symbolic

Value: TypeAlias = Any
"""A tensor, an array, a sequence as a Relax tuple, or None for an input that is omitted."""
Proto: TypeAlias = Any
"""One of ONNX's messages."""
Array = np.ndarray[Any, Any]

HALVES = ("float16", "bfloat16")

MOST_TERMS = 5
"""Formulas of sizes grow with each node, and TVM takes minutes over those of a detector."""


def is_on_host(value: Value) -> bool:
    return value is None or isinstance(value, np.ndarray)


def is_constant(value: Value) -> bool:
    return is_on_host(value) and (value is None or value.dtype != object)


def equals(a: Size, b: Size) -> Size:
    """The condition, which may be known only when the program runs."""
    return tirx.EQ(symbolic(a), symbolic(b))


def are_equal(a: Size, b: Size) -> bool:
    return is_proved(equals(a, b))


def terms_of(size: Size) -> int:
    fields = "a", "b", "value", "condition", "true_value", "false_value"
    parts = [getattr(size, name) for name in fields if hasattr(size, name)]
    return sum(map(terms_of, parts)) or 1


def pack(sizes: Iterable[Size], shape: Sequence[int] = (-1,)) -> Array:
    """An array of the flat `sizes`, which is a constant if they all are."""
    items = [simplified(size) for size in sizes]
    array = np.empty(len(items), np.int64 if all(type(i) is int for i in items) else object)
    for i, item in enumerate(items):
        array[i] = item
    return array.reshape(shape)


def axis_of(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise ValueError(f"axis {axis} is out of range for {ndim} dimensions")
    return axis % ndim


class Attributes(dict[str, Any]):
    """Notes which attributes were read. A node is refused if its converter passed one over."""

    def __init__(self, values: dict[str, Any], read: set[str] | None = None) -> None:
        super().__init__(values)
        self.read = set() if read is None else read

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.read.add(name)
        return super().get(name, default)

    def ignore(self, *names: str) -> None:
        """Say that these have no bearing on the result."""
        self.read.update(names)

    def require_read(self, defaults: dict[str, Any]) -> None:
        for key, value in self.items():
            if key not in self.read and value != defaults.get(key):
                raise NotImplementedError(f"its attribute {key} is not supported")


@dataclass
class Program:
    """What the nodes of a model share."""

    emit: Emitter
    indexing: Indexing
    parameters: dict[Tensor, Array]
    """The initializers that are kept as inputs."""
    extents: list[Size] = field(default_factory=list)
    """The sizes that the graph has taken from shapes so far, which cannot be negative."""
    names: dict[int, Size] = field(default_factory=dict)
    """Those of long formulas, by their hashes."""


@dataclass
class Node:
    program: Program
    inputs: list[Value]
    name: str = "the model"
    attributes: Attributes = field(default_factory=lambda: Attributes({}))
    """With the standard's defaults, and with text as `str`."""
    opset: int = 0
    outputs: int = 1

    @property
    def emit(self) -> Emitter:
        return self.program.emit

    @property
    def indexing(self) -> Indexing:
        return self.program.indexing

    def __getitem__(self, i: int) -> Value:
        return self.inputs[i] if i < len(self.inputs) else None

    def given(self, *inputs: Value) -> Self:
        """The same node with other inputs, for a step of its work."""
        return type(self)(self.program, list(inputs), self.name, self.attributes, self.opset)

    def require(self, condition: Size, message: str) -> None:
        """Refuse the node unless a condition on sizes holds, or raise when that is known."""
        self.indexing.require(condition, f"{self.name}: {message}")

    def require_all(self, flags: Tensor, message: str) -> None:
        self.indexing.require_all(flags, f"{self.name}: {message}")

    def dtype(self, i: int) -> str:
        if is_on_host(self[i]):
            return str(self[i].dtype.name) if is_constant(self[i]) else "int64"
        return self.emit.operand(self[i]).dtype

    def shape(self, i: int) -> list[Size]:
        if is_on_host(self[i]):
            return list(self[i].shape)
        return [simplified(extent) for extent in self.emit.operand(self[i]).shape]

    def tensor(self, i: int) -> Tensor:
        value = self[i]
        if value is None:
            return None
        if not is_on_host(value):
            is_named = isinstance(value, relax.Var | relax.Tuple)
            return value if is_named else self.emit.builder.emit(value)
        if self.dtype(i) not in NUMBERS:
            raise NotImplementedError(f"its type {self.dtype(i)} is not supported")
        if is_constant(value) and value.size == 0:  # TVM cannot store such a constant.
            return self.emit.builder.emit(relax.op.zeros(list(value.shape), value.dtype.name))
        if is_constant(value):
            return relax.const(value, value.dtype.name)

        def element(index: list[Scalar], first: Size, *others: Size) -> Scalar:
            for j, size in enumerate(others, 1):
                first = tirx.Select(equals(index[0].astype("int64"), j), size, first)
            return first

        flat = self.compute([value.size], element, *map(symbolic, value.flat))
        return self.emit.builder.emit(relax.op.reshape(flat, value.shape))

    def tensors(self) -> list[Tensor]:
        return [self.tensor(i) for i in range(len(self.inputs))]

    def cast(self, i: int, dtype: str) -> Tensor:
        if self[i] is None or self.dtype(i) == dtype:
            return self.tensor(i)
        if is_constant(self[i]) and self[i].size:
            return relax.const(self[i].astype(dtype), dtype)
        return self.emit.builder.emit(relax.op.astype(self.tensor(i), dtype))

    def wide(self, i: int) -> Tensor:
        """With halves as float32, since TVM would round each step, and each term of a sum."""
        is_half = self[i] is not None and self.dtype(i) in HALVES
        return self.cast(i, "float32") if is_half else self.tensor(i)

    def narrow(self, result: Tensor, i: int = 0) -> Tensor:
        """`result` in the type of an input."""
        return self.given(result).cast(0, self.dtype(i))

    def fix(self, i: int) -> None:
        """Make an input constant if it is a parameter. Another value for it is then an error."""
        if not is_on_host(self[i]) and self[i] in self.program.parameters:
            given, self.inputs[i] = self[i], self.program.parameters[self[i]]
            message = f"{self.name}: input {i} differs from its initializer"
            self.indexing.require_all(relax.op.equal(given, self.tensor(i)), message)

    def sizes(self, i: int, attribute: str = "") -> list[Size]:
        """The integers of an input, or of the attribute that older opsets have in its place."""
        self.fix(i)
        if self[i] is None:
            return list(map(int, np.ravel(self.attributes.get(attribute, []))))
        if is_on_host(self[i]):
            return list(map(simplified, self[i].flat))
        count = static(product(self.shape(i)))
        if count is None:
            raise NotImplementedError(f"input {i} has an unknown number of sizes")
        if count == 0:
            return []
        flat = relax.op.reshape(self.cast(i, "int64"), [count])
        return self.emit.read(self.emit.builder.emit(flat), count)

    def axes(self, i: int, ndim: int) -> list[int]:
        """Empty if they are omitted."""
        axes = self.sizes(i, "axes")
        if not all(type(axis) is int for axis in axes):
            raise NotImplementedError("its axes are not constant")
        return [axis_of(axis, ndim) for axis in axes]

    def axis(self, default: int = 0) -> int:
        """The attribute, as an axis of the first input."""
        return axis_of(self.attributes.get("axis", default), len(self.shape(0)))

    def named(self, size: Size, most: int = MOST_TERMS) -> Size:
        """The size, with a name for each factor that has over `most` terms."""
        if isinstance(size := simplified(size), tirx.Mul):
            return self.named(size.a, most) * self.named(size.b, most)
        if terms_of(size) <= most:
            return size
        if (key := tvm_ffi.structural_hash(size)) not in self.program.names:
            self.program.names[key] = self.emit.name(relax.prim_value(size))
        return self.program.names[key]

    def compute(
        self, shape: Sequence[Size], element: Callable[..., Scalar], *arguments: Tensor
    ) -> Tensor:
        """A tensor of ``element(index, *arguments)``. The arguments are tensors and sizes."""
        return compute(self.emit, list(map(self.named, shape)), element, *arguments)

    def match(self, i: int, shape: Sequence[Size]) -> None:
        """Spell an input's shape another way. If the two turn out to differ, that is an error."""
        own = self.shape(i)
        if len(own) != len(shape) or not all(map(are_equal, own, shape)):
            pairs = zip(own, shape, strict=False)
            self.require(len(own) == len(shape), f"input {i} has the wrong rank")
            self.require(tirx.all(*(equals(*pair) for pair in pairs)), "its shapes do not match")
            wanted = relax.TensorType(list(map(symbolic, shape)), self.dtype(i))
            self.inputs[i] = self.emit.builder.match_cast(self.tensor(i), wanted)

    def broadcast(self, skipped: Sequence[int] = ()) -> list[Size]:
        """The inputs' common shape. They are made to spell it alike, or Relax would lose it.

        The `skipped` axes count from the end.
        """
        shapes = {i: self.shape(i) for i, value in enumerate(self.inputs) if value is not None}
        common: list[Size] = [1] * max(map(len, shapes.values()))
        for axis in set(range(-len(common), 0)) - set(skipped):
            users = [s for s in shapes.values() if len(s) >= -axis and not are_equal(s[axis], 1)]
            common[axis] = min(
                (s[axis] for s in users), key=lambda n: type(n) is not int, default=1
            )
            for shape in users:
                shape[axis] = common[axis]
        for i, shape in shapes.items():
            self.match(i, shape)
        return common


Converter = Callable[[Node], Value]
"""Gives the output, or a list of the first few. None passes the node on."""
