"""The adapter for PyTorch: a direct call where nothing watches, and otherwise an operator's."""

from torch import Tensor

from ..._ops.core.operator import Operator
from .operators import dispatch
from .tensors import Direct, can_skip_dispatch


class PyTorch(Direct):
    def apply(self, operator: Operator) -> list[Tensor]:
        return self.compute(operator) if can_skip_dispatch(operator) else dispatch(operator)


PYTORCH = PyTorch()
