"""What an adapter does for its array library: allocation, export to the FFI, and streams."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, TypeAlias, TypeVar

from .._native import function
from .._ops.core import checks
from .._ops.core.call import Call, Shape, Tensor, aligned, product, same_shape, static
from .._ops.core.dtypes import dtype_name, numpy_dtype
from .._ops.core.kinds import Kind
from .._ops.core.operator import Operator

AnyArray: TypeAlias = Any
"""An array whose library only the caller knows. A public signature gives it the caller's type."""

A = TypeVar("A", bound=Tensor)
Packed: TypeAlias = Callable[..., object]

_LISTS = (list, tuple)


class Adapter(Generic[A]):
    """The defaults suit libraries that follow NumPy's interface, and so take `AnyArray`."""

    name: str
    function: Callable[[str], Packed] = staticmethod(function)
    """Finds a packed function by name."""

    # Reading a caller's arguments.

    def adopt(self, x: AnyArray) -> A:
        """Return `x` in a form that `call` can export, or refuse it."""
        adopted: A = x
        return adopted

    def beside(self, option: A, like: A) -> A:
        """Return an option's array where a call on `like` can read it."""
        return option

    def from_host(self, x: object, dtype: str | None, like: A) -> A:
        """Copy a list, or anything that NumPy can read, to the device of `like`."""
        raise NotImplementedError

    def data_from_host(self, x: object, dtype: str | None, like: A) -> A:
        """The same for data, which unlike an option must be this library's own array."""
        return self.from_host(x, dtype, like)

    def is_symbolic(self, kind: Kind, value: object) -> bool:
        """Whether a graph computes this number when it runs, so that it cannot be checked now."""
        return False

    def is_slowed(self) -> bool:
        """Whether the library is in a state that slows each look at an array, and changes none."""
        return False

    def at_full_speed(self) -> AbstractContextManager[object]:
        return nullcontext()

    def uniform(self, shape: Shape, like: A) -> A | None:
        """float64 draws from the library's own generator, if it has one."""
        return None

    # Arrays.

    def empty(self, shape: Shape, like: A, dtype: str | None = None) -> A:
        """Allocate on the device of `like`, and by default with its type."""
        raise NotImplementedError

    def contiguous(self, x: AnyArray) -> A:
        dense: A = x if x.flags.c_contiguous else x.copy(order="C")
        return dense

    def reshape(self, x: AnyArray, shape: Shape) -> A:
        reshaped: A = x.reshape(shape)
        return reshaped

    def flatten(self, x: A) -> A:
        return self.reshape(x, [product(x.shape)])

    def broadcast_to(self, x: A, shape: Shape) -> A:
        raise NotImplementedError

    def astype(self, x: AnyArray, dtype: str) -> A:
        converted: A = x.astype(numpy_dtype(dtype))
        return converted

    def saturated(self, x: AnyArray) -> A:
        """Turn the uint64 counts that wrapped around in `x`, an int64 array, into the largest."""
        counts: A = (x | x >> 63) & (2**63 - 1)
        return counts

    def trim(self, padded: AnyArray, count: AnyArray) -> A:
        trimmed: A = padded[: count.item()]
        return trimmed

    def fill(self, x: AnyArray, value: float, bits: float) -> A:
        """`bits` is the value as the FFI carries it."""
        if self.adopt(x) is x and self.contiguous(x) is x:
            self.call(self.function("math.fill"), x, bits)
        else:
            x[...] = value
        filled: A = x
        return filled

    # Repeating a call, as `replay` does.

    def may_replay(self) -> bool:
        """Whether calls go straight to the kernels just now."""
        return False

    def signature(self, x: AnyArray) -> Hashable:
        """All about an array that decides how a call takes it."""
        raise NotImplementedError

    def is_direct(self, operator: Operator) -> bool:
        """Whether `apply` only allocates the outputs and makes the call."""
        is_plain = not operator.is_trimmed and operator.call().starts_as is None
        return is_plain and not self._changes(operator)

    # Running an operation: `apply`, `compute`, `run` and `call`, in that order.

    def apply(self, operator: Operator) -> list[A]:
        """Return the results. A library that is building a graph records the operator instead."""
        return self.compute(operator)

    def compute(self, operator: Operator) -> list[A]:
        """Give each array the type, shape and strides that the kernel takes, and run that."""
        name, changes = operator.array_names[0], self._changes(operator)
        first = getattr(operator, name)
        if not changes:
            results = self.run(operator.call(), first[0] if isinstance(first, _LISTS) else first)
        else:
            changed = operator.but(**changes)
            results = self.run(call := changed.call(), like := getattr(changed, name))
            # A result of the first array's type gets the type that the caller gave it.
            if like.dtype != first.dtype and call.outputs[0] and call.outputs[0][1] is None:
                results[0] = self.astype(results[0], dtype_name(first.dtype))
        return [self.trim(*results)] if operator.is_trimmed else results

    def _changes(self, operator: Operator) -> dict[str, A]:
        return {
            name: ready
            for name in operator.array_names
            if hasattr(x := getattr(operator, name), "shape")
            and (ready := self._ready(operator, name, x, x.shape)) is not x
        }

    def _ready(self, operator: Operator, name: str, x: A, own: Shape) -> A:
        kind = operator.kinds[name]
        if kind.converts or kind.dtypes:
            dtype = dtype_name(x.dtype)
            if kind.dtypes and dtype not in kind.dtypes:
                expected = " or ".join(kind.dtypes)
                raise TypeError(f"{operator.label}: {name} has dtype {dtype}, expected {expected}")
            if dtype in kind.converts:
                x = self.astype(x, kind.converts[dtype])
                x = self.saturated(x) if dtype == "uint64" and kind.check is checks.count else x
        if kind.per and own != (rows := getattr(operator, kind.per)()):
            # A kernel reads one number for all rows by itself, and refuses a shape that misfits.
            is_single = "|" in kind.schema and static(product(own)) == 1
            shape = None if is_single else aligned(own, rows)
            if shape is not None and not same_shape(shape, rows):
                x = self.broadcast_to(self.reshape(x, shape), rows)
        return x if kind.is_strided else self.contiguous(x)

    def run(self, call: Call, like: A) -> list[A]:
        """Allocate the call's outputs on the device of `like`, make the call, and return them."""
        outputs = [output and self.empty(output[0], like, output[1]) for output in call.outputs]
        if call.starts_as is not None:
            self.call(self.function("concat_axis"), call.starts_as, 0, outputs[0])
        self.call(self.function(call.function), *call.arguments(outputs))
        return [output for output in outputs if output is not None]

    def call(self, function: Packed, *arguments: object) -> None:
        """Call a packed function on the library's current stream."""
        function(*arguments)
