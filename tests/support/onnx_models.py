"""Small ONNX models from a line of text, compared with ONNX Runtime."""

import re

import numpy as np
import onnx
import onnxruntime
from onnx_cases import assert_close
from programs import compile_for, machine_for
from tvm_thrust.frontend import from_onnx

onnxruntime.set_default_logger_severity(4)


def model_of(nodes, inputs, opset=21, dynamic=(), functions=""):
    """Names that start with y are outputs, and those in capitals are initializers.

    The `dynamic` inputs have extents with no name, but for those of 1.
    """
    text = f"""<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "own": 1]>
        g () => () {{ {nodes} }} {functions}"""
    model = onnx.parser.parse_model(text)
    for name, x in inputs.items():
        if name.isupper():
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(x), name))
        else:
            shape = [None if name in dynamic and n != 1 else n for n in x.shape]
            dtype = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, dtype, shape))
    for name in dict.fromkeys(re.findall(r"\by\d*\b", nodes)):
        model.graph.output.append(onnx.helper.make_empty_tensor_value_info(name))
    return model


def by_onnx_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    return session.run(None, feeds)


def by_reference(model, feeds):
    with np.errstate(all="ignore"):
        return onnx.reference.ReferenceEvaluator(model).run(None, feeds)


def imported(device, model, **options):
    """A function from the inputs by name to the list of outputs."""
    run = machine_for(compile_for(device, from_onnx(model, **options)), device)

    def call(inputs):
        results = run(*(inputs[given.name] for given in model.graph.input))
        return results if len(model.graph.output) > 1 else [results]

    return call


def assert_agrees(run, model, inputs, reference=by_onnx_runtime):
    expected = reference(model, {given.name: inputs[given.name] for given in model.graph.input})
    for output, found, wanted in zip(model.graph.output, run(inputs), expected, strict=True):
        try:
            assert_close(found, wanted)
        except AssertionError as error:
            raise AssertionError(f"output {output.name}: {error}") from None
