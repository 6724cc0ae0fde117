"""The base of every record: named arguments, outputs, workspace, batching rule and gradient."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import ClassVar, NamedTuple, Protocol, TypeAlias, TypeVar, get_args

from typing_extensions import Self, dataclass_transform

from . import checks
from .call import Call, Shape, Tensor, aligned, product
from .kinds import Kind


class Gather(NamedTuple):
    """The first result is the input at the indices in the second. An index of -1 takes nothing."""

    axis: int
    may_pad: bool

    def index_shape(self, x: Shape, indices: Shape) -> Shape:
        """The indices' shape with the rank of `x`, as a gather along the axis wants them."""
        if len(x) == 1:
            return (product(indices),)
        return indices if len(indices) == len(x) else (*x[: self.axis], 1, *x[self.axis + 1 :])


class Join(NamedTuple):
    """The result is the inputs, end to end."""

    axis: int


class RunningSum(NamedTuple):
    axis: int
    exclusive: bool


Gradient: TypeAlias = Gather | Join | RunningSum
"""How the first result follows from the first argument. PyTorch and JAX differentiate each."""

Reshape: TypeAlias = Callable[[Tensor, Shape], Tensor]


class Operator:
    """A subclass's fields are its arguments, each of a type from `kinds`. The first is an array.

    Saved PyTorch programs hold the fields in order, so a new one goes last, with a default.
    """

    name: ClassVar[str]
    label: ClassVar[str]
    """The function's name in messages."""
    kinds: ClassVar[dict[str, Kind]]
    array_names: ClassVar[tuple[str, ...]]
    """The fields that may hold an array, or a list of them."""

    results: ClassVar[int] = 1
    is_integral: ClassVar[bool] = False
    """Whether the results are only indices, which no gradient could pass through."""
    moves_bytes: ClassVar[bool] = False
    """Whether it only moves elements, and so takes any type."""
    is_trimmed: ClassVar[bool] = False
    """Whether the call gives a padded list and its count, and the result is that list cut short."""

    def call(self) -> Call:
        """The packed function to call, with its outputs and workspace."""
        raise NotImplementedError

    def gradient(self) -> Gradient | None:
        return None

    def over_batch(self, reshape: Reshape, run: "Run[Self]") -> list[Tensor] | None:
        """The rule for `vmap`. Each array and result has the batch as a new first axis.

        None asks for a call for each member.
        """
        return None

    def row_axes(self, shape: Shape) -> Sequence[int]:
        """The axes of an argument or result with this shape along which devices may share the work.

        The n-th of them is the same axis in every tensor. A tensor with none goes to each device.
        """
        return ()

    def arrays(self) -> list[Tensor]:
        found: list[Tensor] = []
        for name in self.array_names:
            if isinstance(value := getattr(self, name), (list, tuple)):
                found += value
            elif hasattr(value, "shape"):
                found.append(value)
        return found

    def map_arrays(self, change: Callable[[Tensor], Tensor]) -> Self:
        """A copy with each of `arrays` changed, in that order."""
        changed: dict[str, object] = {}
        for name in self.array_names:
            if hasattr(value := getattr(self, name), "shape"):
                changed[name] = change(value)
            elif isinstance(value, list | tuple):
                changed[name] = [change(item) for item in value]
        return self.but(**changed)

    def but(self, **changes: object) -> Self:
        return replace(self, **changes)  # type: ignore[type-var]

    def with_aligned_options(self, reshape: Reshape, batch_axes: int = 0) -> Self:
        """A copy whose options have the rank of their rows. Leading `batch_axes` are left alone."""
        changed = {}
        for name, kind in self.kinds.items():
            if kind.per and hasattr(option := getattr(self, name), "shape"):
                own, rows = option.shape[batch_axes:], getattr(self, kind.per)()[batch_axes:]
                if (shape := aligned(own, rows)) is None:
                    raise ValueError(
                        f"{self.label}: {name} has shape {tuple(own)}, expected {tuple(rows)}"
                    )
                changed[name] = reshape(option, (*option.shape[:batch_axes], *shape))
        return self.but(**changed)


_Record = TypeVar("_Record", bound=Operator, contravariant=True)


class Run(Protocol[_Record]):
    def __call__(self, record: _Record, /) -> list[Tensor]: ...


class AlongAxis(Operator):
    """Works on each row of its first array that lies along `axis`."""

    axis: int

    def own_axis(self) -> int:
        return checks.axis(self.label, self.axis, len(self.arrays()[0].shape))

    def row_shape(self) -> Shape:
        shape, axis = tuple(self.arrays()[0].shape), self.own_axis()
        return shape[:axis] + shape[axis + 1 :]

    def row_axes(self, shape: Shape) -> Sequence[int]:
        has_axis = len(shape) == len(self.arrays()[0].shape)
        return [i for i in range(len(shape)) if not has_axis or i != self.own_axis()]

    def over_batch(self, reshape: Reshape, run: Run[Self]) -> list[Tensor] | None:
        axis = checks.axis(self.label, self.axis, len(self.arrays()[0].shape) - 1) + 1
        return run(self.but(axis=axis).with_aligned_options(reshape, batch_axes=1))


OPERATORS: dict[str, type[Operator]] = {}


@dataclass_transform()
def operator(name: str) -> Callable[[type[_Record]], type[_Record]]:
    """Make a class the record of ``torch.ops.tvm_thrust.<name>``, and of an XLA and Relax call."""

    def register(record: type[_Record]) -> type[_Record]:
        record = dataclass(eq=False)(record)
        record.name, record.label = name, name.removeprefix("math_")
        record.kinds = {f.name: get_args(f.type)[1] for f in fields(record)}  # type: ignore[arg-type]
        record.array_names = tuple(n for n, kind in record.kinds.items() if "Tensor" in kind.schema)
        OPERATORS[name] = record
        return record

    return register
