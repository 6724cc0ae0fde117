"""Concat."""

from .core import checks
from .core.call import Call
from .core.kinds import DataList, Integer
from .core.operator import AlongAxis, Join, operator


@operator("concat")
class Concat(AlongAxis):
    tensors: DataList
    axis: Integer = 0

    moves_bytes = True

    def call(self) -> Call:
        if not self.tensors:
            raise ValueError("concat: tensors is empty, expected at least one array")
        shape, dtype = list(self.tensors[0].shape), self.tensors[0].dtype
        axis = checks.axis("concat", self.axis, len(shape))
        for i, tensor in enumerate(self.tensors[1:], 1):
            if tensor.dtype != dtype:
                raise TypeError(f"concat: input {i} has dtype {tensor.dtype}, expected {dtype}")
            if len(other := tensor.shape) != len(shape):
                raise ValueError(
                    f"concat: input {i} has shape {tuple(other)}, expected {len(shape)} dimensions"
                )
            shape[axis] = shape[axis] + other[axis]
        return Call("concat_axis", (*self.tensors, axis), [(shape, None)])

    def gradient(self) -> Join:
        return Join(self.own_axis())
