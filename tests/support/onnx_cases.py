"""Runs the node cases of the `onnx` package through `from_onnx`. Each must be right, or refused.

As a program, it runs them all in a child process, so that a crash is one more finding.
"""

import argparse
import collections
import functools
import hashlib
import re
import sys
import warnings
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import tvm
import tvm_ffi
from devices import CPU, CUDA
from programs import build_for_cuda, compile_for, machine_for
from tvm_thrust.frontend import from_onnx


@functools.cache
def node_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {case.name: case for case in collect_testcases(None)}


def arrays(values):
    return [onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in values]


def with_constants(model, inputs, chosen):
    """The model with the inputs of the `chosen` numbers as initializers, and the other inputs."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    for i in sorted(chosen, reverse=True):
        name = result.graph.input.pop(i).name
        result.graph.initializer.append(onnx.numpy_helper.from_array(np.array(inputs[i]), name))
    return result, [x for i, x in enumerate(inputs) if i not in chosen]


def forms(case):
    """As it is shipped, and with its short integer inputs constant, as exporters write them."""
    inputs = arrays(case.data_sets[0][0])
    options = [
        i
        for i, x in enumerate(inputs)
        if i and getattr(x, "dtype", None) == np.int64 and x.ndim <= 1 and x.size <= 10
    ]
    return [(case.model, inputs)] + [with_constants(case.model, inputs, options)] * bool(options)


def assert_close(found, expected, rtol=0):
    """Floats may differ by a few roundings."""
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, rtol)
        return
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    rounding = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 2e-5, "float64": 1e-7}
    if error := rounding.get(found.dtype.name):
        np.testing.assert_allclose(
            found.astype("f8"), expected.astype("f8"), 5 * error + rtol, error
        )
    else:
        np.testing.assert_array_equal(found, expected)


def check(module, inputs, expected, device, rtol=0):
    results = machine_for(compile_for(device, module), device)(*inputs)
    assert_close(results if len(expected) > 1 else [results], expected, rtol)


def verdict(name, on_gpu, builds_for_cuda, cache):
    case, refusals, device = node_cases()[name], [], CUDA if on_gpu else CPU
    expected = arrays(case.data_sets[0][1])
    for model, inputs in forms(case):
        try:
            module = from_onnx(model)
        except tvm.error.OpNotImplemented as refusal:
            refusals.append(str(refusal))
            continue
        seen = repr(
            (tvm_ffi.structural_hash(module, True), inputs, expected, on_gpu, builds_for_cuda)
        )
        record = cache and cache / hashlib.sha256((tvm.__version__ + seen).encode()).hexdigest()
        try:
            if not record or not record.exists():
                check(module, inputs, expected, device, case.rtol)
                if builds_for_cuda:
                    build_for_cuda(module)
        except Exception as error:
            return "FAULTY", " ".join(str(error).split())[:400]
        if record:
            record.touch()
    if len(refusals) == len(forms(case)):
        return "refused", " ".join(refusals[-1].split())[:400]
    return "right with constant options" if refusals else "right", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="for the names of the cases to run")
    parser.add_argument("--gpu", action="store_true", help="run on the GPU")
    parser.add_argument("--build-for-cuda", action="store_true", help="also compile for CUDA")
    parser.add_argument("--cache", type=Path, help="a folder, to skip programs that have passed")
    options = parser.parse_args()
    arguments = options.gpu, options.build_for_cuda, options.cache
    counts, child = collections.Counter(), ProcessPoolExecutor(1)
    for name in filter(re.compile(options.pattern).search, node_cases()):
        try:
            outcome, reason = child.submit(verdict, name, *arguments).result()
        except BrokenExecutor:
            outcome, reason, child = "FAULTY", "it crashed", ProcessPoolExecutor(1)
        counts[outcome] += 1
        print(outcome, name, reason, flush=True)
    print(dict(counts))
    return counts["FAULTY"] > 0


if __name__ == "__main__":
    sys.exit(main())
