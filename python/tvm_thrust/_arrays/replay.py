"""Repeats a call that is like an earlier one, without reading its arguments again.

A small call would otherwise spend more time in Python than in its kernel. Two calls are alike if
their arrays have the same signatures and their other arguments are equal. A number that could have
been an array, such as a seed, may differ, since a record only passes it on.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, TypeAlias

from .._ops.core.call import Shape
from .._ops.core.dtypes import DType
from .._ops.core.operator import Operator
from .adapter import Adapter, AnyArray

Given: TypeAlias = dict[str, Any]
Replay: TypeAlias = Callable[[Given], list[AnyArray]]

_MOST_KEPT = 1024
_FREE: dict[tuple[type, str], Callable[[Any], Hashable]] = {
    (int, "Tensor|SymInt"): lambda number: abs(number) < 2**63 or number,
    (float, "Tensor|float"): type,
}


@dataclass
class _Slot:
    """Stands for an argument or an output, by its place in a list of them all."""

    place: int
    shape: Shape = ()
    dtype: DType = None


class Replays(dict[Hashable, Replay | bool]):
    """Those of one record whose arguments have certain classes. True marks a call seen once."""

    def __init__(self, adapter: Adapter[Any], record: type[Operator], given: Given) -> None:
        self._adapter, self._first = adapter, record.array_names[0]
        describers = {
            name: _FREE.get((type(value), record.kinds[name].schema))
            for name, value in given.items()
        }
        describers |= {name: adapter.signature for name in given if hasattr(given[name], "shape")}
        self._free = {name: describe for name, describe in describers.items() if describe}
        fixed = [name for name in given if name not in self._free]
        self._fixed = itemgetter(*fixed) if fixed else len
        # The two zeros are equal, but not alike.
        floats = [(name, float.hex) for name in fixed if type(given[name]) is float]
        self._describers = [*self._free.items(), *floats]

    @staticmethod
    def suit(record: type[Operator], given: Given) -> bool:
        first = given[record.array_names[0]]
        plain = (type(first), type(None), bool, int, float, str)
        return hasattr(type(first), "shape") and all(
            type(value) in plain for value in given.values()
        )

    def key(self, given: Given) -> Hashable:
        return self._fixed(given), *[describe(given[name]) for name, describe in self._describers]

    def note(self, key: Hashable, given: Given, operator: Operator) -> None:
        """Work out a replay the second time, so that ever new shapes cost nothing."""
        if len(self) >= _MOST_KEPT:
            self.clear()
        if key not in self:
            self[key] = True
        elif self[key] is True:
            self[key] = self._is_direct(given, operator) and self._replay(given, operator)

    def _is_direct(self, given: Given, operator: Operator) -> bool:
        """Whether the kernel gets the arguments themselves, and its outputs are the results."""
        are_own = all(getattr(operator, name) is given[name] for name in self._free)
        arrays = sum(hasattr(value, "shape") for value in given.values())
        return are_own and len(operator.arrays()) == arrays and self._adapter.is_direct(operator)

    def _replay(self, given: Given, operator: Operator) -> Replay:
        slots = {
            name: _Slot(place, getattr(value, "shape", ()), getattr(value, "dtype", None))
            for place, (name, value) in enumerate(given.items())
            if name in self._free
        }
        call, adapter, first = operator.but(**slots).call(), self._adapter, self._first
        arguments = call.arguments([_Slot(len(given) + i) for i in range(len(call.outputs))])
        constants = len(given) + len(call.outputs)
        pick = itemgetter(
            *(a.place if isinstance(a, _Slot) else constants + i for i, a in enumerate(arguments))
        )
        function, wanted = adapter.function(call.function), call.outputs

        def replay(given: Given) -> list[AnyArray]:
            like = given[first]
            outputs = [each and adapter.empty(each[0], like, each[1]) for each in wanted]
            adapter.call(function, *pick([*given.values(), *outputs, *arguments]))
            return [output for output in outputs if output is not None]

        return replay
