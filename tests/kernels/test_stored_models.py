"""Models that earlier releases compiled still run: their recorded calls give the same results."""

import json

import numpy as np
import pytest
from devices import packed
from processes import ROOT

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
    for output, expected in outputs:
        np.testing.assert_allclose(output.numpy(), expected, rtol=1e-6 * (expected.dtype.kind == "f"))
