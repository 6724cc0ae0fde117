"""Concat."""

from collections.abc import Sequence

from .core import checks
from .core.call import Call, Tensor


def concat(tensors: Sequence[Tensor], axis: int) -> Call:
    if not tensors:
        raise ValueError("concat: tensors is empty, expected at least one array")
    shape, dtype = list(tensors[0].shape), tensors[0].dtype
    axis = checks.axis("concat", axis, len(shape))
    for i, tensor in enumerate(tensors[1:], 1):
        if tensor.dtype != dtype:
            raise TypeError(f"concat: input {i} has dtype {tensor.dtype}, expected {dtype}")
        if len(other := tensor.shape) != len(shape):
            raise ValueError(
                f"concat: input {i} has shape {tuple(other)}, expected {len(shape)} dimensions"
            )
        shape[axis] = shape[axis] + other[axis]
    return Call("concat_axis", (*tensors, axis), [(shape, None)])
