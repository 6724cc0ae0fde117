"""The kinds of argument that a record may have. Each is a type, annotated with how to read it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Annotated, TypeAlias

from . import checks
from .call import Extent, Tensor
from .dtypes import FLOATS, INTEGERS


@dataclass(frozen=True)
class Kind:
    schema: str
    """The type in a PyTorch schema. ``Tensor|float`` means an array or a number."""
    check: Callable[[str, str, object], object] | None = None
    """Reads a plain value, or each number of a list. An array with none is data, not an option."""
    usual: tuple[type, ...] = ()
    """Values of these classes need no reading, which keeps small calls quick."""
    none: object = None
    """What None stands for."""
    is_strided: bool = False
    """Whether the kernel takes any strides. Other arrays are made contiguous."""
    converts: Mapping[str, str] = field(default_factory=dict)
    """Element types that the kernel lacks, each with the type that it is converted to."""
    dtypes: Sequence[str] = ()
    """The element types that the kernel takes, where a graph should refuse others at once."""
    per: str = ""
    """For an option that broadcasts, the record's method that gives the shape."""
    listed_as: str | None = None
    """The element type of an array that is made from a list."""
    check_on_host: Callable[[str, object, Tensor], None] | None = None
    """Checks the contents of an array that is given on the host, against the first array."""

    @property
    def is_computed(self) -> bool:
        """Whether a graph may compute the number as it runs. An axis or a flag is fixed."""
        return "float" in self.schema or "SymInt" in self.schema


_NONE = type(None)
_TO_INT64 = {name: "int64" for name in INTEGERS if name not in ("int32", "int64")}
# float64 holds every coordinate, and nearly every area, exactly.
_TO_FLOAT64 = dict.fromkeys(INTEGERS, "float64")

Data: TypeAlias = Annotated[Tensor, Kind("Tensor", is_strided=True)]
Dense: TypeAlias = Annotated[Tensor, Kind("Tensor")]
DataList: TypeAlias = Annotated[Sequence[Tensor], Kind("Tensor[]", is_strided=True)]
OptionalData: TypeAlias = Annotated[Tensor | None, Kind("Tensor?", usual=(_NONE,), is_strided=True)]
Logits: TypeAlias = Annotated[
    Tensor,
    Kind(
        "Tensor",
        is_strided=True,
        converts={"float64": "float32"},
        dtypes=FLOATS,
        listed_as="float32",
    ),
]
_BOXES = Kind("Tensor", converts=_TO_FLOAT64, dtypes=(*FLOATS, *INTEGERS))
Boxes: TypeAlias = Annotated[Tensor, _BOXES]
StridedBoxes: TypeAlias = Annotated[Tensor, replace(_BOXES, is_strided=True)]
Scores: TypeAlias = Annotated[Tensor, Kind("Tensor", is_strided=True, dtypes=FLOATS)]


def _integers(check: Callable[[str, str, object], int], per: str = "") -> Kind:
    return Kind("Tensor?", check, (_NONE,), converts=_TO_INT64, per=per, listed_as="int64")


Counts: TypeAlias = Annotated[Tensor | None, _integers(checks.count, per="row_shape")]
Positions: TypeAlias = Annotated[Tensor | None, _integers(checks.count)]
Offsets: TypeAlias = Annotated[
    Tensor | None, replace(_integers(checks.count), check_on_host=checks.offsets)
]
Tokens: TypeAlias = Annotated[Tensor | None, _integers(checks.count, per="sample_shape")]
Bitmask: TypeAlias = Annotated[
    Tensor | None, Kind("Tensor?", checks.integer, (_NONE,), dtypes=("int32",), listed_as="int32")
]
Ids: TypeAlias = Annotated[Tensor | None, _integers(checks.bits)]


def real_per(per: str, none: float | None) -> Kind:
    """A real number, or an array of them. `none` is the value that turns the option off."""
    usual = (float,) if none is not None else (float, _NONE)
    return Kind("Tensor|float", checks.number, usual, none, per=per, listed_as="float64")


def integer_per(per: str, none: int | None, check: Callable[[str, str, object], int]) -> Kind:
    return Kind("Tensor|SymInt", check, () if none is not None else (_NONE,), none, per=per,
                listed_as="int64")  # fmt: skip


Flag: TypeAlias = Annotated[bool, Kind("bool", checks.flag, (bool,))]
Integer: TypeAlias = Annotated[int, Kind("int", checks.integer, (int,))]
Integers: TypeAlias = Annotated[Sequence[int], Kind("int[]", checks.integers)]
Real: TypeAlias = Annotated[float, Kind("float", checks.number, (float,))]
Floor: TypeAlias = Annotated[float, Kind("float", checks.number, (float,), none=-inf)]
Scalar: TypeAlias = Annotated[float, Kind("Scalar", checks.number, (bool, int, float))]
Size: TypeAlias = Annotated[Extent, Kind("SymInt", checks.integer, (int,))]
Limit: TypeAlias = Annotated[Extent | None, Kind("SymInt?", checks.limit, (_NONE,))]
IndexType: TypeAlias = Annotated[str, Kind("str", checks.index_dtype, none="int64")]
OptionalType: TypeAlias = Annotated[str | None, Kind("str?", checks.dtype, (_NONE,))]
