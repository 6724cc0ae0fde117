"""Python's numbers in a program, such as sizes. The host works them out when the program runs."""

import functools
import operator
from collections.abc import Callable

import sympy
import torch
from tvm import tirx

from .._indexing import Size, simplified, symbolic

Number = int | float | torch.SymInt | torch.SymFloat | torch.SymBool


def _real(a: Size) -> Size:
    return a.astype("float64")


def _folded(combine: Callable[[Size, Size], Size]) -> Callable[..., Size]:
    return lambda *terms: functools.reduce(combine, terms)


def _power(a: Size, b: Size) -> Size:
    if isinstance(b, tirx.IntImm) and b.value > 0:
        return functools.reduce(operator.mul, [a] * b.value)
    return tirx.power(_real(a), _real(b))


_FUNCTIONS: dict[str, Callable[..., Size]] = {
    # By their names in a graph, and in SymPy.
    "add Add": _folded(operator.add),
    "sub": operator.sub,
    "mul Mul": _folded(operator.mul),
    "neg": operator.neg,
    "abs Abs": tirx.abs,
    "floordiv FloorDiv CleanDiv": operator.floordiv,
    "mod Mod PythonMod": operator.mod,
    "truediv IntTrueDiv FloatTrueDiv": lambda a, b: _real(a) / _real(b),
    "pow Pow PowByNatural FloatPow": _power,
    "sym_sqrt _sym_sqrt OpaqueUnaryFn_sqrt": lambda a: tirx.sqrt(_real(a)),
    "sym_min Min": _folded(tirx.min),
    "sym_max Max": _folded(tirx.max),
    "sym_sum": lambda terms: functools.reduce(operator.add, map(symbolic, terms)),
    "sym_float ToFloat": _real,
    "trunc sym_int TruncToInt": lambda a: a.astype("int64"),
    "floor FloorToInt": lambda a: tirx.floor(a).astype("int64"),
    "ceil CeilToInt": lambda a: tirx.ceil(a).astype("int64"),
    "round RoundToInt": lambda a: tirx.nearbyint(a).astype("int64"),
    "eq Equality": lambda a, b: tirx.all(a <= b, a >= b),
    "ne Unequality": lambda a, b: tirx.bitwise_xor(tirx.all(a <= b, a >= b), True),
    "lt StrictLessThan": operator.lt,
    "le LessThan": operator.le,
    "gt StrictGreaterThan": operator.gt,
    "ge GreaterThan": operator.ge,
    "and_ And": tirx.all,
    "or_ Or": tirx.any,
    "sym_not Not": lambda a: tirx.bitwise_xor(a, True),
    "sym_ite": tirx.Select,
}
FUNCTIONS = {name: run for names, run in _FUNCTIONS.items() for name in names.split()}


def applied(name: str, *arguments: Size) -> Size:
    if name not in FUNCTIONS:
        raise NotImplementedError(f"{name} of a size is not supported")
    return simplified(FUNCTIONS[name](*map(symbolic, arguments)))


def formula_of(number: Size) -> sympy.Basic:
    return sympy.sympify(number) if isinstance(number, int | float) else number.node.expr


class Symbols(dict[sympy.Basic, Size]):
    """What PyTorch's symbols stand for in one Relax function."""

    def knows(self, formula: sympy.Basic) -> bool:
        return formula in self or all(symbol in self for symbol in formula.free_symbols)

    def __missing__(self, formula: sympy.Basic) -> Size:
        if formula.is_Integer or formula.is_Float:
            return int(formula) if formula.is_Integer else float(formula)
        if formula in (sympy.true, sympy.false):
            return bool(formula)
        if formula.is_Symbol:
            raise NotImplementedError(f"nothing gives the size {formula}")
        return applied(type(formula).__name__, *(self[part] for part in formula.args))
