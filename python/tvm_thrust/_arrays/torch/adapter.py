"""The adapter for PyTorch: a direct call where nothing watches, and otherwise an operator's."""

from collections.abc import Hashable

import torch
from torch import Tensor

from ..._ops.core.operator import Operator
from .operators import dispatch
from .tensors import Direct, can_skip_dispatch, is_recording


class PyTorch(Direct):
    def apply(self, operator: Operator) -> list[Tensor]:
        return self.compute(operator) if can_skip_dispatch(operator) else dispatch(operator)

    def may_replay(self) -> bool:
        return not is_recording()

    def signature(self, x: Tensor) -> Hashable:
        if x.is_nested or x.layout is not torch.strided or x.is_neg() or x.is_conj():
            return None
        return x.shape, x.dtype, x.device, x.requires_grad, x.is_contiguous()

    def is_direct(self, operator: Operator) -> bool:
        return can_skip_dispatch(operator) and super().is_direct(operator)


PYTORCH = PyTorch()
