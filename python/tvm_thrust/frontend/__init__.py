"""Importers that give the plugin's operators their exact meaning.

They take the arguments of TVM's own, build on those, and change nothing in them. What they cannot
import is refused by name.
"""

import math
from typing import Any

__all__ = ["from_exported_program", "from_onnx"]


def _finished(module: Any, mean: float) -> Any:
    from .._tvm.run_time_sizes import with_safe_sizes
    from .._tvm.targets import IMPORTED

    return with_safe_sizes(module, mean).with_attr(IMPORTED, True)


def from_onnx(
    model: Any,
    shape_dict: dict[str, list[Any]] | None = None,
    dtype_dict: str | dict[str, str] | None = "float32",
    opset: int | None = None,
    keep_params_in_input: bool = False,
    sanitize_input_names: bool = True,
) -> Any:
    """Import an ONNX model as a Relax module that calls the plugin.

    Parameters
    ----------
    model
        An ``onnx.ModelProto``.
    shape_dict
        Shapes by input name, in place of those that the model declares.
    dtype_dict
        Element types by input name, likewise. A single name changes nothing.
    opset
        The version of the standard to read the model by. The default is the model's own.
    keep_params_in_input
        Whether the weights follow the inputs of ``main``, or become constants.
    sanitize_input_names
        Whether the inputs' names are made into identifiers.

    Returns
    -------
    tvm.IRModule
        Its ``main`` computes what the standard says. What cannot raises ``OpNotImplemented`` here.

    Examples
    --------
    >>> import onnx
    >>> model = onnx.parser.parse_model('''
    ...     <ir_version: 8, opset_import: ["": 17]>
    ...     best (float[5] x, int64[1] k) => (int64[K] i) { values, i = TopK(x, k) }''')
    >>> "thrust.topk" in from_onnx(model).script()
    True
    """
    from ._onnx.importer import Importer

    importer = Importer(shape_dict, dtype_dict, keep_params_in_input, sanitize_input_names)
    # ONNX leaves the mean of nothing undefined, and ONNX Runtime gives 0.
    return _finished(importer.from_model(model, opset), mean=0)


def from_exported_program(
    exported_program: Any,
    *,
    keep_params_as_input: bool = False,
    unwrap_unit_return_tuple: bool = False,
    no_bind_return_tuple: bool = False,
    custom_convert_map: dict[str, Any] | None = None,
    run_ep_decomposition: bool = True,
) -> Any:
    """Import the result of ``torch.export.export`` as a Relax module that calls the plugin.

    Parameters
    ----------
    exported_program
        A program that writes to none of its inputs or buffers.
    keep_params_as_input
        Whether the parameters follow the inputs of ``main``, or become constants.
    unwrap_unit_return_tuple
        Whether a single result is returned by itself, and not in a tuple.
    no_bind_return_tuple
        Whether the tuple of results is left without a variable of its own.
    custom_convert_map
        Converters by operator, such as ``"relu.default"``. Each gets the node and the importer.
    run_ep_decomposition
        If false, the operators in `custom_convert_map` are not decomposed. The others always are.

    Returns
    -------
    tvm.IRModule
        Its ``main`` computes what PyTorch does. What cannot raises ``OpNotImplemented`` here.

    Examples
    --------
    >>> import torch
    >>> class Best(torch.nn.Module):
    ...     def forward(self, x):
    ...         return x[x > 2].sort().values
    >>> module = from_exported_program(torch.export.export(Best(), (torch.rand(5),)))
    >>> "thrust.sort" in module.script()
    True
    """
    from tvm.relax.transform import DeadCodeElimination

    from ._torch.importer import Importer, assumptions, decomposed

    custom = custom_convert_map or {}
    assumed = assumptions(exported_program)
    program = decomposed(exported_program, kept=() if run_ep_decomposition else custom)
    module = Importer(program, assumed, custom).from_exported_program(
        program, keep_params_as_input, unwrap_unit_return_tuple, no_bind_return_tuple, None
    )
    return _finished(DeadCodeElimination()(module), mean=math.nan)
