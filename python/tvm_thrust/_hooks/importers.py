"""Has TVM's own importers note what they lose of the operators that we lower.

They run before any target is known, and what they emit looks like a program that meant it. So the
function gets an attribute that says what was lost, and our lowering refuses it. Nothing else about
the module changes. `tvm_thrust.frontend` converts these operators itself, and so gets no note.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from tvm import IRModule, relax

from .._tvm.targets import LOST
from . import fit
from .imports import on_import

Importer = Any
"""One of TVM's importers, whose classes cannot be named without importing ONNX or PyTorch."""

Judge = Callable[..., Iterator[str]]
"""Takes an importer, a method's result and that method's arguments, and says what was lost."""


def _watch(owner: type, method: str, judge: Judge) -> None:
    convert = getattr(owner, method)

    @functools.wraps(convert)
    def watched(self: Importer, *arguments: object, **options: object) -> object:
        result = convert(self, *arguments, **options)
        with fit.or_step_aside():
            self.__dict__.setdefault(LOST, []).extend(judge(self, result, *arguments, **options))
        return result

    setattr(owner, method, watched)


def _note_losses(owner: type, method: str) -> None:
    import_model = getattr(owner, method)

    @functools.wraps(import_model)
    def noted(self: Importer, *arguments: object, **options: object) -> IRModule:
        module = import_model(self, *arguments, **options)
        if losses := self.__dict__.pop(LOST, None):
            module["main"] = module["main"].with_attr(LOST, "; ".join(dict.fromkeys(losses)))
        return module

    setattr(owner, method, noted)


def _comes_from(value: relax.Expr, sources: list[relax.Var], builder: relax.BlockBuilder) -> bool:
    seen, unvisited = set[relax.Var](), [value]
    while unvisited:
        found = set(relax.analysis.free_vars(unvisited.pop())) - seen
        seen |= found
        unvisited += [bound for bound in map(builder.lookup_binding, found) if bound is not None]
    return not seen.isdisjoint(sources)


def _lost_of_nms(importer: Importer, options: list[relax.Expr | None]) -> Iterator[str]:
    names = "max_output_boxes_per_class", "iou_threshold", "score_threshold"
    for name, given in itertools.zip_longest(names, options):
        is_weight = isinstance(given, relax.Var) and given.name in importer._params
        if given is None and name != names[0]:  # Only that default is ONNX's.
            yield f"it makes up NonMaxSuppression's omitted {name}"
        elif isinstance(given, relax.Var | relax.Call | relax.TupleGetItem) and not is_weight:
            yield f"it ignores NonMaxSuppression's {name}, which is not a constant"


def _lost_of_onnx(
    importer: Importer,
    result: relax.Expr,
    op_name: str,
    inputs: list[relax.Expr],
    attrs: dict[str, object],
    opset: int,
) -> Iterator[str]:
    padded = importer.__dict__.setdefault("tvm_thrust.padded", [])
    # These turn a length into a constant. `_tvm.padded` checks those that put it into a type.
    reads_a_length = op_name in ("Shape", "Size", "Hardmax") or attrs.get("select_last_index")
    if op_name == "NonMaxSuppression":
        padded.append(result)
        yield from _lost_of_nms(importer, list(inputs)[2:])
    elif op_name == "TopK" and result.attrs.k == 0:
        yield "it takes TopK with k = 0 for the whole row"
    elif reads_a_length and padded and _comes_from(inputs[0], padded, importer.bb):
        yield f"it computes {op_name} from the padded length of NonMaxSuppression's result"


def _lost_of_cumsum(importer: Importer, result: relax.Var, node: Any) -> Iterator[str]:
    dtype = str(result.ty.dtype)
    if node.kwargs.get("dtype") is None and "float" not in dtype and dtype != "int64":
        yield f"it does not widen a cumsum of {dtype} to int64"


def _lost_of_topk(importer: Importer, result: relax.Var, _node: object) -> Iterator[str]:
    if importer.block_builder.lookup_binding(result).attrs.k == 0:
        yield "it takes topk with k = 0 for the whole row"


@fit.or_step_aside()
def _hook_onnx(module: ModuleType) -> None:
    _watch(module.ONNXGraphImporter, "_convert_operator", _lost_of_onnx)
    _note_losses(module.ONNXGraphImporter, "from_onnx")


@fit.or_step_aside()
def _hook_torch(package: ModuleType) -> None:
    base = package.base_fx_graph_translator.BaseFXGraphImporter
    _watch(base, "_cumsum", _lost_of_cumsum)
    _watch(base, "_topk", _lost_of_topk)
    exported = package.exported_program_translator.ExportedProgramImporter
    _note_losses(exported, "from_exported_program")
    _note_losses(package.fx_translator.TorchFXImporter, "from_fx")


def install() -> None:
    on_import("tvm.relax.frontend.onnx.onnx_frontend", _hook_onnx)
    on_import("tvm.relax.frontend.torch", _hook_torch)
