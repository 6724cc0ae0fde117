"""What an adapter does for its array library: allocation, export to the FFI, and streams."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._native import function
from .._ops.core.call import Call
from .._ops.operators import Operator

Array = Any
"""A NumPy, TVM, PyTorch, CuPy or JAX array."""


class Adapter:
    """The defaults suit libraries that follow NumPy's interface."""

    name: str
    function: Callable[[str], Any] = staticmethod(function)
    """Finds a packed function by name."""

    def adopt(self, x: Any) -> Array:
        """Return `x` in a form that `call` can export."""
        return x

    def are_ready(self, *values: Any) -> bool:
        """Whether these arrays and numbers need no adopting, and `apply` would only `compute`."""
        return False

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        raise NotImplementedError

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        """Allocate on the device of `like`, and by default with its type."""
        raise NotImplementedError

    def contiguous(self, x: Array) -> Array:
        return x if x.flags.c_contiguous else x.copy(order="C")

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        return x.reshape(shape)

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Call a packed function on the library's current stream."""
        function(*arguments)

    def apply(self, operator: Operator, *arguments: Any) -> list[Array]:
        """Return an operator's results. A library that is building a graph records it instead."""
        return self.compute(operator, arguments)

    def compute(self, operator: Operator, arguments: Sequence[Any]) -> list[Array]:
        first = arguments[0]
        return self.run(operator.declare(*arguments), first[0] if type(first) is list else first)

    def run(self, call: Call, like: Array) -> list[Array]:
        """Allocate the call's outputs on the device of `like`, make the call, and return them."""
        outputs = [output and self.empty(output[0], like, output[1]) for output in call.outputs]
        if call.starts_as is not None:
            self.call(self.function("concat_axis"), call.starts_as, 0, outputs[0])
        if not call.extras:
            self.call(self.function(call.function), *call.inputs, *outputs, *call.options)
            return outputs
        after = *call.options, None, *call.extras
        self.call(self.function(call.function), *call.inputs, *outputs, *after)
        return [output for output in outputs if output is not None]

    def fill(self, x: Array, value: Any, bits: int | float) -> Array:
        """`bits` is the value as the FFI carries it."""
        if self.adopt(x) is x and self.contiguous(x) is x:
            self.call(self.function("math.fill"), x, bits)
        else:
            x[...] = value
        return x
