"""What earlier releases compiled or saved still runs, and gives the same results."""

import json
import re

import numpy as np
import pytest
from devices import packed
from processes import ROOT
from tvm_thrust._native import library

STORED = ROOT / "tests/data/stored"
CALLS = [
    pytest.param(path.with_suffix(".npz"), name, arguments, id=f"{path.stem}-{i}-{name}")
    for path in sorted(STORED.glob("*.json"))
    for i, (name, *arguments) in enumerate(json.loads(path.read_text()))
]


@pytest.mark.parametrize(("tensors", "name", "arguments"), CALLS)
def test_a_recorded_call(request, device, tensors, name, arguments):
    if "math.gem" in str(arguments[0]):
        request.getfixturevalue("blas")
    arrays, outputs = np.load(tensors), []

    def placed(argument):
        match argument:
            case {"input": key}:
                return device.put(arrays[key])
            case {"workspace": size}:
                return device.poisoned([size], "uint8")
            case {"output": key}:
                outputs.append((device.poisoned(arrays[key].shape, arrays[key].dtype), arrays[key]))
                return outputs[-1][0]
        return argument

    given = list(map(placed, arguments))
    result = packed(name)(*given)
    if name == "require_extent":
        assert result.data_ptr() == given[0].address
    if re.fullmatch(
        r"topk_axis .* \$1 1", str(arguments[0])
    ):  # Padding once had the masked values.
        (_, values), (_, indices) = outputs
        values[indices == -1] = -np.inf
    for output, expected in outputs:
        np.testing.assert_allclose(
            output.numpy(), expected, rtol=1e-6 * (expected.dtype.kind == "f")
        )


def signatures(prefix):
    lines = (line for path in STORED.glob("*.txt") for line in path.read_text().splitlines())
    return [line for line in lines if line.startswith(prefix)]


@pytest.mark.parametrize("released", signatures("tvm.contrib."))
def test_a_packed_function_only_gains_optional_parameters(released):
    name, parameters = released.rstrip("])").split("(")
    with pytest.raises(TypeError) as caught:
        library.lookup(name)()
    current = re.search(r"expected \((.*?)\]*\)", str(caught.value))[1]
    assert current == parameters or current.startswith(f"{parameters}[")


@pytest.mark.needs("torch")
def test_a_pytorch_operator_only_gains_parameters_with_defaults():
    import torch
    import tvm_thrust.torch  # noqa: F401

    for released in map(torch._C.parse_schema, signatures("tvm_thrust::")):
        operator = getattr(torch.ops.tvm_thrust, released.name.split("::")[1])
        current, count = operator.v1._schema, len(released.arguments)
        assert len(current.returns) == len(released.returns)
        for now, then in zip(current.arguments[:count], released.arguments, strict=True):
            assert (now.name, now.real_type) == (then.name, then.real_type), released
        assert all(added.has_default_value() for added in current.arguments[count:])


@pytest.mark.needs("torch", "scipy_openblas32")
@pytest.mark.parametrize("path", sorted(STORED.glob("*.pt2")), ids=lambda path: path.stem)
def test_a_saved_pytorch_program(path):
    import torch
    import tvm_thrust.torch  # noqa: F401

    exported, expected = torch.export.load(path), np.load(path.with_suffix(".results.npz"))
    for program in (exported.module(), torch.jit.load(path.with_suffix(".pt"))):
        results = program(*exported.example_inputs[0])
        for result, wanted in zip(results, expected.values(), strict=True):
            assert result.numpy().dtype == wanted.dtype
            np.testing.assert_allclose(result, wanted, rtol=1e-6 * (wanted.dtype.kind == "f"))
