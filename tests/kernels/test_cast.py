"""The packed function `cast`."""

import numpy as np
import pytest
from devices import packed
from reference import FLOATS, KEY_TYPES, make


def cast(device, x, dtype):
    out = device.poisoned(x.shape, dtype)
    packed("cast")(device.put(x), out)
    return out.numpy()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("source", KEY_TYPES)
def test_every_pair_of_types(device, source):
    x = make("bits", (3, 333), source)
    for target in KEY_TYPES:
        if source in FLOATS and "int" in target:
            low, high = np.iinfo(target).min, np.iinfo(target).max
            reals = np.nan_to_num(x.astype("float64")).ravel()
            expected = np.array([min(max(int(real), low), high) for real in reals], target)
        else:
            is_narrow = target in ("float16", "bfloat16")
            expected = (x.astype("float32") if is_narrow else x).astype(target)
        found = cast(device, x, target)
        if target in FLOATS:
            found, expected = found.astype("float64"), expected.astype("float64")
        np.testing.assert_array_equal(found.ravel(), expected.ravel(), target)


def test_rounding_and_empty_shapes(device):
    ties = 1 + np.float64([1, 3, 1.001]) * 2.0**-24
    assert cast(device, ties, "float32").tolist() == [1, 1 + 2.0**-22, 1 + 2.0**-23]
    assert cast(device, np.float32([-1.9, 1.9]), "int8").tolist() == [-1, 1]
    assert cast(device, np.zeros((0, 2)), "int32").shape == (0, 2)
    assert cast(device, np.array(7, "uint8"), "int64") == 7
