"""Importers that give the plugin's operators their exact meaning.

They take the arguments of TVM's own, build on those, and change nothing in them. What they cannot
import is refused by name.
"""

import math
from typing import Any

__all__ = ["from_exported_program", "from_onnx"]


def from_onnx(
    model: Any,
    shape_dict: dict[str, list[Any]] | None = None,
    dtype_dict: str | dict[str, str] | None = "float32",
    opset: int | None = None,
    keep_params_in_input: bool = False,
    sanitize_input_names: bool = True,
) -> Any:
    """Import an ONNX model as a Relax module that calls the plugin."""
    from .._tvm.empty_grids import marked
    from .._tvm.reductions import with_safe_reductions
    from ._onnx.importer import Importer

    importer = Importer(shape_dict, dtype_dict, keep_params_in_input, sanitize_input_names)
    # ONNX leaves the mean of nothing undefined, and ONNX Runtime gives 0.
    return marked(with_safe_reductions(importer.from_model(model, opset), mean=0))


def from_exported_program(
    exported_program: Any,
    *,
    keep_params_as_input: bool = False,
    unwrap_unit_return_tuple: bool = False,
    no_bind_return_tuple: bool = False,
    custom_convert_map: dict[str, Any] | None = None,
    run_ep_decomposition: bool = True,
) -> Any:
    """Import the result of ``torch.export.export`` as a Relax module that calls the plugin."""
    from tvm.relax.frontend import torch as tvm_importer

    from .._tvm.empty_grids import marked
    from .._tvm.reductions import with_safe_reductions
    from ._torch import ours, plugin

    module = tvm_importer.from_exported_program(
        exported_program,
        keep_params_as_input=keep_params_as_input,
        unwrap_unit_return_tuple=unwrap_unit_return_tuple,
        no_bind_return_tuple=no_bind_return_tuple,
        custom_convert_map=ours.CONVERTERS | plugin.CONVERTERS | (custom_convert_map or {}),
        run_ep_decomposition=run_ep_decomposition,
    )
    return marked(with_safe_reductions(module, mean=math.nan))
