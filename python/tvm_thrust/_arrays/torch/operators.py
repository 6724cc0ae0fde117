"""Registers each operator as ``torch.ops.tvm_thrust.<name>.v1``.

Saved programs call these by name, so a schema never changes: a new one gets a new overload.
"""

from collections.abc import Sequence
from typing import Any

import torch

from ..._ops import nms
from ..._ops.core.batching import run_batch
from ..._ops.operators import OPERATORS, Operator
from ..adapter import Array
from .adapter import PYTORCH
from .gradients import with_gradient

_LIBRARY = torch.library.Library("tvm_thrust", "DEF")


def _schema(operator: Operator) -> str:
    """A schema has no unions, so an array or a number becomes two optional arguments."""
    parameters = [
        f"Tensor? {name}_tensor, {kind.partition('|')[2]}? {name}"
        if "|" in kind
        else f"{kind} {name}"
        for kind, name in operator.parameters
    ]
    results = ", ".join(["Tensor"] * operator.results)
    return f"{operator.name}.v1({', '.join(parameters)}) -> ({results})"


def _to_schema(operator: Operator, arguments: Sequence[Any]) -> list[Any]:
    split = []
    for (kind, _), given in zip(operator.parameters, arguments, strict=True):
        if "|" not in kind:
            split.append(given)
        else:
            split += [given, None] if isinstance(given, torch.Tensor) else [None, given]
    return split


def from_schema(operator: Operator, split: Sequence[Any]) -> list[Any]:
    rest, arguments = iter(split), []
    for kind, _ in operator.parameters:
        first = next(rest)
        number = next(rest) if "|" in kind else None
        arguments.append(number if first is None else first)
    return arguments


def dispatch(operator: Operator, arguments: Sequence[Any]) -> list[Array]:
    results = getattr(torch.ops.tvm_thrust, operator.name).v1(*_to_schema(operator, arguments))
    return [results] if operator.results == 1 else list(results)


def _compute(operator: Operator, arguments: list[Any]) -> list[Array]:
    """A compiler may pass any strides, whatever they were when the graph was recorded."""
    for i, given in enumerate(arguments):
        if i >= operator.strided and isinstance(given, torch.Tensor):
            arguments[i] = given.contiguous()
    return PYTORCH.compute(operator, operator.map_arrays(PYTORCH.adopt, arguments))


def _allocate(operator: Operator, arguments: list[Any]) -> list[Array]:
    like = operator.arrays_in(arguments)[0]
    outputs = filter(None, operator.declare(*arguments).outputs)
    return [PYTORCH.empty(shape, like, dtype) for shape, dtype in outputs]


def _batch_first(x: Any, dim: Any, size: int) -> Any:
    if isinstance(x, list | tuple):
        return [_batch_first(item, own, size) for item, own in zip(x, dim, strict=True)]
    if not isinstance(x, torch.Tensor):
        return x
    return x.expand(size, *x.shape) if dim is None else x.movedim(dim, 0)


def _run_batch(operator: Operator, arguments: list[Any], size: int) -> list[Array]:
    if size == 0:
        member = operator.map_arrays(lambda x: x.new_empty(x.shape[1:]), arguments)
        return [y.new_empty((0, *y.shape)) for y in _allocate(operator, member)]
    results = run_batch(torch, operator, arguments, lambda whole: dispatch(operator, whole))
    if results is not None:
        return results
    members = [operator.map_arrays(lambda x: x[i], arguments) for i in range(size)]  # noqa: B023
    each = [dispatch(operator, member) for member in members]
    return [torch.stack(parts) for parts in zip(*each, strict=True)]


def _register(operator: Operator) -> None:
    _LIBRARY.define(_schema(operator), tags=(torch.Tag.pt2_compliant_tag,))
    name = f"{operator.name}.v1"
    overload = getattr(torch.ops.tvm_thrust, operator.name).v1

    def returned(results: Sequence[Any]) -> Any:
        return results[0] if operator.results == 1 else tuple(results)

    def kernel(*split: Any) -> Any:
        return returned(_compute(operator, from_schema(operator, split)))

    def fake(*split: Any) -> Any:
        return returned(_allocate(operator, from_schema(operator, split)))

    def vmap(info: Any, dims: Any, *split: Any) -> Any:
        arguments = from_schema(operator, _batch_first(split, dims, info.batch_size))
        results = _run_batch(operator, arguments, info.batch_size)
        return returned(results), returned([0] * operator.results)

    def autograd(*split: Any) -> Any:
        def run(arguments: Sequence[Any]) -> list[Array]:
            with torch._C._AutoDispatchBelowAutograd():
                return dispatch(operator, arguments)

        return returned(with_gradient(operator, from_schema(operator, split), run))

    _LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    _LIBRARY.impl(name, autograd, "Autograd")
    torch.library.register_fake(overload, fake, lib=_LIBRARY)
    torch.library.register_vmap(overload, vmap, lib=_LIBRARY)


def _torchvision_nms(boxes: Array, scores: Array, class_ids: Array | None, iou: float) -> Array:
    arrays = [x if x is None else x.detach().contiguous() for x in (boxes, scores, class_ids)]
    indices, count = PYTORCH.run(nms.torchvision_nms(arrays[0], arrays[1], arrays[2], iou), boxes)
    return indices[: count.item()]


def _register_torchvision_nms() -> None:
    """The one operator whose result's size depends on the data, so that the host waits for it."""
    name = "torchvision_nms.v1"
    _LIBRARY.define(
        f"{name}(Tensor boxes, Tensor scores, Tensor? class_ids, float iou_threshold) -> Tensor",
        tags=(
            torch.Tag.pt2_compliant_tag,
            torch.Tag.dynamic_output_shape,
            torch.Tag.cudagraph_unsafe,
        ),
    )

    def fake(boxes: Array, *_: Any) -> Array:
        return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)

    _LIBRARY.impl(name, _torchvision_nms, "CompositeExplicitAutograd")
    _LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(torch.ops.tvm_thrust.torchvision_nms.v1, fake, lib=_LIBRARY)


for _operator in OPERATORS.values():
    _register(_operator)
_register_torchvision_nms()
