"""What an adapter does for its array library: allocation, export to the FFI, and streams."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._native import function
from .._ops.call import Call

Array = Any
"""A NumPy, TVM, PyTorch, CuPy or JAX array."""


class Adapter:
    """The defaults suit libraries that follow NumPy's interface."""

    name: str
    is_mutable = True

    def adopt(self, x: Any) -> Array:
        """Return `x` in a form that `call` can export."""
        return x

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

    def run(self, call: Call, like: Array) -> list[Array]:
        """Allocate the call's outputs on the device of `like`, make the call, and return them."""
        outputs = [output and self.empty(output[0], like, output[1]) for output in call.outputs]
        extras = (None, *call.extras) if call.extras else ()
        self.call(function(call.function), *call.inputs, *outputs, *call.options, *extras)
        return outputs
