"""TVM's importer, with a node loop and converters of our own.

PyTorch decomposes the program into the operators that we convert, and any other is refused. TVM's
converters are not used: many ignore an argument, a type or a NaN. Each result is then held against
the type and the shape that PyTorch recorded for it.
"""

import operator
from collections.abc import Callable, Collection, Iterable
from typing import Any

import sympy
import torch
import tvm
from torch.fx.node import map_arg
from tvm import relax
from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

from ..._arrays.torch.schema import from_schema
from ..._ops.core.operator import OPERATORS
from ..._tvm.adapter import RELAX, as_operand
from ..._tvm.emitter import Emitter
from .._indexing import Indexing, refusal, symbolic
from . import gathers, layers, scalars  # noqa: F401 (they register converters)
from .node import CONVERTERS, Node, Value, arguments_of, constant, is_tensor
from .sizes import Number, Symbols, applied

# PyTorch keeps these whole unless it is asked.
_DECOMPOSED = """
    _native_batch_norm_legit _native_batch_norm_legit_no_training native_group_norm
    native_layer_norm linalg_vector_norm logaddexp _native_batch_norm_legit_functional
    unfold addmv dist narrow_copy triu_indices tril_indices
"""
# PyTorch's parts for these are slow, inexact or not ours to convert.
_KEPT = {"var_mean", "floor_divide", "diagonal", "multilabel_margin_loss_forward", *layers.RESIZES}
_LARGEST_FOLDED = 2**16


def _grid_sample(x: torch.Tensor, grid: torch.Tensor, *options: object) -> torch.Tensor:
    """PyTorch's parts read the first pixel, at weight 0, for each one outside. It may be NaN."""
    parts = torch._decomp.decompositions.grid_sampler_2d
    is_first = (torch.arange(x.shape[2] * x.shape[3], device=x.device) == 0).view(x.shape[2:])
    weights = parts(is_first.to(x.dtype).expand_as(x[:, :1]), grid, *options)
    first = torch.where(weights != 0, weights * x[:, :, :1, :1], 0)
    return parts(x.masked_fill(is_first, 0), grid, *options) + first


def decomposed(program: torch.export.ExportedProgram, kept: Collection[str]) -> Any:
    """Without writes in place. `kept` names more operators to leave whole, with their overloads."""
    aten = torch.ops.aten
    table = torch.export.default_decompositions().materialize()
    table |= torch._decomp.get_decompositions([getattr(aten, name) for name in _DECOMPOSED.split()])
    table[aten.grid_sampler_2d.default] = _grid_sample
    chosen = {
        whole: parts
        for whole, parts in table.items()
        if whole.__name__ not in kept and whole.__name__.split(".")[0] not in _KEPT
    }
    try:
        return program.run_decompositions(chosen)
    except Exception as error:
        raise refusal("a program that PyTorch cannot decompose", error) from error


def assumptions(program: torch.export.ExportedProgram) -> list[sympy.Basic]:
    """What the export took for granted of the sizes, such as the way that a branch went.

    A saved program has these only as code. Running that on its symbols notes them as formulas.
    """
    names = program.graph_signature.user_inputs
    values = {fx.name: fx.meta.get("val") for fx in program.graph.find_nodes(op="placeholder")}
    inputs = [values.get(name, name) if isinstance(name, str) else name for name in names]
    if not program._guards_code or not hasattr(module := program.module(), "_guards_fn"):
        return []
    module._guards_fn(*inputs)
    return [guard.expr for guard in torch._guards.detect_fake_mode(inputs).shape_env.guards]


class Importer(ExportedProgramImporter):  # type: ignore[misc]
    def __init__(
        self,
        program: torch.export.ExportedProgram,
        assumed: list[sympy.Basic],
        custom: dict[str, Callable[..., Value]],
    ) -> None:
        super().__init__()
        self._program, self._assumed, self._custom = program, assumed, custom
        self._known: dict[torch.fx.Node, torch.Tensor] = {}
        for spec in program.graph_signature.output_specs:
            if spec.kind.name == "TOKEN":
                calls = program.graph.find_nodes(
                    op="call_function", target=torch.ops.higher_order.with_effects
                )
                raise refusal(str(calls[0].args[1]), "an operator with effects is not supported")
            if "MUTATION" in spec.kind.name:
                raise refusal(
                    f"a program that writes to {spec.target!r}",
                    "a Relax function changes no input or buffer. Write to a clone, and return it",
                )

    @staticmethod
    def _convert_pytorch_tensor_to_tvm(tensor: torch.Tensor) -> Any:
        return tvm.runtime.from_dlpack(tensor.detach().to_dense().cpu().contiguous())

    @staticmethod
    def _has_assert_async(graph_module: torch.fx.GraphModule) -> bool:
        """Ours are pure, so the function keeps its dataflow block."""
        return False

    def _check_unsupported_func_type(self, nodes: Iterable[torch.fx.Node]) -> None:
        """Nodes are refused one by one instead, with their names."""

    def _translate_fx_graph(
        self,
        module: torch.fx.GraphModule,
        nodes: Iterable[torch.fx.Node],
        inputs: dict[str, Value],
        *_: object,
    ) -> tuple[Value, ...]:
        emit = Emitter(self.block_builder)
        indexing, symbols = Indexing(emit), Symbols()
        *body, output = (Node(fx, emit, indexing, symbols) for fx in nodes)
        for node in body:
            try:
                self.env[node.fx] = self._import(node, module, inputs)
            except Exception as error:
                raise refusal(node.name, error) from error
        if inputs:
            self._require_ranges(indexing, symbols)
        results = map_arg(output.fx.args[0], self.env.__getitem__)
        indexing.finish()
        return tuple(map(self._result, results))

    def _result(self, value: Value) -> Value:
        if value is None:
            return relax.op.null_value()
        return value if is_tensor(value) else relax.prim_value(symbolic(value))

    def _require_ranges(self, indexing: Indexing, symbols: Symbols) -> None:
        """The graph holds only within these. PyTorch starts a range at 2, but allows less."""
        for formula, bounds in self._program.range_constraints.items():
            if isinstance(formula, sympy.Expr) and formula.free_symbols and symbols.knows(formula):
                message = f"the size {formula} is outside the range it was exported for, {bounds}"
                if bounds.lower > 2:
                    indexing.require(applied("ge", symbols[formula], int(bounds.lower)), message)
                if bounds.upper < 2**62:
                    indexing.require(applied("le", symbols[formula], int(bounds.upper)), message)
        for formula in filter(symbols.knows, self._assumed):
            is_small = [applied("le", symbols[size], 1) for size in formula.free_symbols]
            message = f"the program was exported for sizes with {formula}"
            indexing.require(applied("or_", symbols[formula], *is_small), message)

    def _import(self, node: Node, module: torch.fx.GraphModule, inputs: dict[str, Value]) -> Value:
        fx, expected = node.fx, node.fx.meta.get("val")
        if fx.op == "get_attr":
            return getattr(module, str(fx.target))
        if fx.op == "placeholder":
            name = self._program.graph_signature.inputs_to_lifted_tensor_constants.get(fx.name)
            if inputs and name:
                self._known[fx] = self._program.constants[name]
                return constant(self._known[fx])
            return node.conformed(inputs[fx.name] if inputs else self.env[fx], expected)
        return node.conformed(self._convert(node, expected), fx.meta.get("val"))

    def _convert(self, node: Node, expected: Any) -> Value:
        fx, target = node.fx, node.fx.target
        if target.__name__ in self._custom:
            return self._custom[target.__name__](fx, self)
        if target is torch.ops.higher_order.cond:
            return self._cond(fx)
        if target is operator.getitem:
            return operator.getitem(*self.retrieve_args(fx))
        if not isinstance(target, torch._ops.OpOverload):
            if not isinstance(expected, Number):
                raise NotImplementedError("the operator is not supported")
            return applied(target.__name__, *self.retrieve_args(fx))
        if torch.Tag.nondeterministic_seeded in target.tags:
            raise NotImplementedError("Relax has no random numbers. Was the model in eval mode?")
        if self._folds(fx, expected):
            given, named = map_arg((fx.args, fx.kwargs), self._known.__getitem__)
            self._known[fx] = target(*given, **named)
            return constant(self._known[fx])
        name = target._schema.name
        if name not in CONVERTERS and target.namespace == "tvm_thrust":
            record = OPERATORS[name.removeprefix("tvm_thrust::")]
            given = map(as_operand, arguments_of(fx, self.env).values())
            results = [y.value for y in RELAX.compute(from_schema(record, given))]
            return results[0] if record.results == 1 else results
        if name not in CONVERTERS:
            raise NotImplementedError("the operator is not supported")
        if (empty := node.without_elements()) is not None:
            return empty
        return CONVERTERS[name](node, **arguments_of(fx, self.env))

    def _folds(self, fx: torch.fx.Node, expected: Any) -> bool:
        """Small results of constants are constants, whose indices need no check when they run."""
        return (
            isinstance(expected, torch.Tensor)
            and str(fx.target).startswith("aten.")
            and not str(fx.target).startswith("aten.empty")
            and all(given in self._known for given in fx.all_input_nodes)
            and all(isinstance(extent, int) for extent in expected.shape)
            and 0 < expected.numel() <= _LARGEST_FOLDED
        )
