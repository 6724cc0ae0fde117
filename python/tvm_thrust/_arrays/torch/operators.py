"""Registers each record as ``torch.ops.tvm_thrust.<name>.v1``."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._ops.core.operator import OPERATORS, Operator
from .gradients import LIBRARY, with_gradient
from .schema import from_schema, schema_of, to_schema
from .tensors import DIRECT
from .tracing import is_exporting_onnx, traced_call


def dispatch(operator: Operator) -> list[Tensor]:
    if is_exporting_onnx():
        raise NotImplementedError(
            f"ONNX has no operator for tvm_thrust's {operator.label}. The functions of "
            "tvm_thrust.torch export as PyTorch's own."
        )
    if torch.jit.is_tracing() and any(
        isinstance(getattr(operator, name), Tensor)
        for name in operator.kinds
        if name not in operator.array_names
    ):
        results = traced_call(operator, to_schema(operator))
        return [results] if isinstance(results, Tensor) else list(results)
    return _call(operator)


def _call(operator: Operator) -> list[Tensor]:
    results = getattr(torch.ops.tvm_thrust, operator.name).v1(*to_schema(operator))
    return [results] if operator.results == 1 else list(results)


def _below_autograd(operator: Operator) -> list[Tensor]:
    with torch._C._AutoDispatchBelowAutograd():
        return _call(operator)


def _allocate(operator: Operator) -> list[Tensor]:
    like = operator.arrays()[0]
    outputs = list(filter(None, operator.call().outputs))
    if operator.is_trimmed:
        outputs = [((torch.library.get_ctx().new_dynamic_size(),), outputs[0][1])]
    return [DIRECT.empty(shape, like, dtype) for shape, dtype in outputs]


def _batch_first(x: object, dim: Any, size: int) -> Any:
    if isinstance(x, list | tuple):
        return [_batch_first(item, own, size) for item, own in zip(x, dim, strict=True)]
    if not isinstance(x, Tensor):
        return x
    return x.expand(size, *x.shape) if dim is None else x.movedim(dim, 0)


def _over_batch(operator: Operator, size: int) -> list[Tensor]:
    def member(i: int) -> Operator:
        def part(x: Tensor) -> Tensor:
            return x[i] if size else x.new_empty(x.shape[1:])

        return operator.map_arrays(part)

    if operator.is_trimmed:
        raise NotImplementedError(
            f"vmap cannot batch {operator.label}, whose result's length depends on the data; "
            "tvm_thrust.nms pads instead"
        )
    if size == 0:
        return [y.new_empty((0, *y.shape)) for y in _allocate(member(0))]
    if (results := operator.over_batch(DIRECT.reshape, _call)) is not None:
        return results
    return [torch.stack(parts) for parts in zip(*map(_call, map(member, range(size))), strict=True)]


def _register(record: type[Operator]) -> None:
    tags = [torch.Tag.pt2_compliant_tag]
    if record.is_trimmed:
        tags += [torch.Tag.dynamic_output_shape, torch.Tag.cudagraph_unsafe]
    LIBRARY.define(schema_of(record), tags=tags)
    overload = getattr(torch.ops.tvm_thrust, record.name).v1

    def returned(results: Sequence[object]) -> object:
        return results[0] if record.results == 1 else tuple(results)

    def kernel(*split: object) -> object:
        return returned(DIRECT.compute(from_schema(record, split).map_arrays(DIRECT.adopt)))

    def fake(*split: object) -> object:
        return returned(_allocate(from_schema(record, split)))

    def vmap(info: Any, dims: Sequence[object], *split: object) -> object:
        operator = from_schema(record, _batch_first(split, dims, info.batch_size))
        return returned(_over_batch(operator, info.batch_size)), returned([0] * record.results)

    def autograd(*split: object) -> object:
        return returned(with_gradient(from_schema(record, split), _below_autograd))

    LIBRARY.impl(f"{record.name}.v1", kernel, "CompositeExplicitAutograd")
    LIBRARY.impl(f"{record.name}.v1", autograd, "Autograd")
    torch.library.register_fake(overload, fake, lib=LIBRARY)
    torch.library.register_vmap(overload, vmap, lib=LIBRARY)


for _record in OPERATORS.values():
    _register(_record)
