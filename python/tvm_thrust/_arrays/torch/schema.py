"""A record as the arguments of a PyTorch operator, and back."""

import dataclasses
from collections.abc import Iterable

import torch

from ..._ops.core.operator import Operator


def schema_of(record: type[Operator]) -> str:
    """A schema has no unions, so an array or a number becomes two optional arguments."""
    parameters = []
    for field in dataclasses.fields(record):  # type: ignore[arg-type]
        name, (array, _, number) = field.name, record.kinds[field.name].schema.partition("|")
        default = "" if field.default is dataclasses.MISSING else f"={field.default!r}"
        if number:
            parameters += [f"Tensor? {name}_tensor=None", f"{number}? {name}{default}"]
        else:
            parameters += [f"{array} {name}{default}"]
    results = ", ".join(["Tensor"] * record.results)
    return f"{record.name}.v1({', '.join(parameters)}) -> ({results})"


def to_schema(operator: Operator) -> list[object]:
    split: list[object] = []
    for name, kind in operator.kinds.items():
        given = getattr(operator, name)
        if "|" not in kind.schema:
            split.append(given)
        else:
            split += [given, None] if isinstance(given, torch.Tensor) else [None, given]
    return split


def from_schema(record: type[Operator], split: Iterable[object]) -> Operator:
    """PyTorch leaves out the last arguments where they have their defaults."""
    rest, named = list(split), {}
    for name, kind in record.kinds.items():
        width = 2 if "|" in kind.schema else 1
        own, rest = rest[:width], rest[width:]
        if own:
            named[name] = own[-1] if own[0] is None else own[0]
    return record(**named)
