"""Operators that give a Python number, or check one."""

from tvm import tirx

from ..._tvm.emitter import dtype_of
from .._indexing import Size, Tensor, symbolic
from .node import Node, Value, converts
from .sizes import formula_of


@converts("sym_size")
def _size(node: Node, x: Tensor, dim: int) -> Size:
    return node.shape_of(x)[dim]


@converts("sym_numel", "sym_stride", "sym_storage_offset")
def _of_layout(node: Node, **arguments: Value) -> Size:
    return node.symbols[formula_of(node.fx.meta["val"])]


@converts("_local_scalar_dense")
def _item(node: Node, x: Tensor) -> Size:
    """The host can read only integers, so a float travels as its bits."""
    if "float" in dtype_of(x):
        bits = node.map(lambda a: tirx.reinterpret("int64", a), node.tensor(x, "float64"))
        return tirx.reinterpret("float64", *node.emit.read(node.reshape(bits, [1])))
    (number,) = node.emit.read(node.reshape(node.tensor(x, "int64"), [1]))
    return number > 0 if dtype_of(x) == "bool" else number


@converts("_assert_scalar")
def _assert_scalar(node: Node, x: Size, assert_msg: str) -> None:
    node.require(x, assert_msg, RuntimeError)


@converts("_assert_async")
def _assert_async(node: Node, x: Tensor, assert_msg: str = "an assertion failed") -> None:
    node.indexing.require_all(node.tensor(x, "bool"), assert_msg, RuntimeError)


@converts("sym_constrain_range", "sym_constrain_range_for_size")
def _constrain(node: Node, size: Size, min: int | None = None, max: int | None = None) -> None:
    node.require(min is None or symbolic(size) >= min, f"a number is less than {min}")
    node.require(max is None or symbolic(size) <= max, f"a number is more than {max}")


@converts("_assert_tensor_metadata")
def _checked_by_export(_: Node, **arguments: Value) -> None:
    pass
