"""Bad arguments get a clear error, and leave every output as it was."""

import ctypes

import numpy as np
import pytest
import tvm_ffi
from checks import check_ranking
from devices import CPU, packed
from tvm_thrust._native import library


class Tensors:
    """Makes the arguments of one call, and remembers them."""

    def __init__(self, device):
        self.device, self.made = device, []
        self.data, self.values, self.indices = self(2, 6), self(2, 6), self(2, 6, dtype="int32")

    def __call__(self, *shape, dtype="float32"):
        self.made.append(self.device.poisoned(shape, dtype))
        return self.made[-1]

    def foreign(self, device_type=None, shape=(2, 6), offset=0, dtype="float32"):
        kind = device_type or self.device.dlpack_type
        return library.view(self.data.address + offset, dtype, kind, 0, shape, (shape[1], 1))


def nms(t, boxes=None, scores=None, iou=0.5):
    outputs = t(1, 2, 3, dtype="int32"), t(1, 2, dtype="int32")
    return boxes or t(1, 5, 4), scores or t(1, 2, 5), *outputs, iou, 0.0


V, T = ValueError, TypeError
# fmt: off
CASES = [
    ("sort", T, r"got 3 arguments, expected \(data, ", lambda t: (t.data, t.values, t.indices)),
    ("sort", T, "data is int, expected a tensor", lambda t: (3, t.values, t.indices, 1)),
    ("sort", T, "is_ascend is .*expected a bool", lambda t: (t.data, t.values, t.indices, "up")),
    ("sort", V, "both None", lambda t: (t.data, None, None, 1)),
    ("sort", V, r"values_out has shape \(2, 5\), expected \(2, 6\)",
     lambda t: (t.data, t(2, 5), t.indices, 1)),
    ("sort", T, "values_out has dtype int32, expected float32",
     lambda t: (t.data, t.indices, None, 1)),
    ("sort", T, "indices_out has dtype int16", lambda t: (t.data, None, t(2, 6, dtype="i2"), 1)),
    ("sort", T, "data has dtype complex64", lambda t: (t(2, 6, dtype="c8"), None, t.indices, 1)),
    ("sort", T, "whole number of bytes", lambda t: (t.foreign(dtype="int4"), None, t.indices, 1)),
    ("sort", V, "at least 1 dimension", lambda t: (t(), t(), None, 1)),
    ("sort", V, r"data has strides \(1, 2\)",
     lambda t: (t.data.view((2, 6), (1, 2)), t.values, None, 1)),
    ("sort", V, "values_out has strides",
     lambda t: (t.data, t(2, 7).view((2, 6), (7, 1)), None, 1)),
    ("sort", V, "data is misaligned", lambda t: (t.foreign(offset=1), t.values, None, 1)),
    ("sort", V, "values_out overlaps data", lambda t: (t.data, t.data, t.indices, 1)),
    ("sort", V, "overlaps workspace", lambda t: (t.data, t.values, None, 1, t.values)),
    ("sort", V, "expected cpu or cuda", lambda t: (t.foreign(4), t.values, None, 1)),
    ("sort", V, "at most 2147483647", lambda t: (t.foreign(shape=(1, 1 << 31)), t.values, None, 1)),
    ("topk", V, "exact only for rows of up to 16777216",
     lambda t: (t.foreign(shape=(1, (1 << 24) + 1)), None, t(1, 1), 1)),
    ("topk", V, "k = 4, expected at most the 3", lambda t: (t(3), t(4), None, 0)),
    ("topk", V, "indices_out has shape", lambda t: (t.data, t(2, 3), t(2, 4), 0)),
    ("sort_nms", T, "valid_count is None", lambda t: (t.data, None, t.values, None, 0)),
    ("sort_nms", T, "expected int32 or int64", lambda t: (t.data, t(2), t.values, None, 0)),
    ("sort_nms", V, r"valid_count has shape \(3,\), expected \(2,\)",
     lambda t: (t.data, t(3, dtype="i4"), t.values, None, 0)),
    ("sort_axis", V, "axis is 2, expected -2 to 1", lambda t: (t.data, 2, 1, t.values, None)),
    ("stable_sort_by_key", V, "expected 1 dim", lambda t: (t.data, t(2), t.values, t(2), 0)),
    ("sum_scan", T, "out has dtype int32", lambda t: (t.data, t.indices)),
    ("sum_scan", T, "out has dtype float16", lambda t: (t.data, t(2, 6, dtype="f2"))),
    ("sum_scan", V, "overlaps", lambda t: (t.data, t.values, 0, t.data)),
    ("concat", V, "inputs is empty", lambda t: ([], t.values, 0)),
    ("concat", V, r"input 1 has shape \(3, 2\)", lambda t: (t(2, 4), t(3, 2), t.values, 1)),
    ("concat", V, r"out has shape \(2, 6\), expected \(2, 8\)",
     lambda t: (t(2, 4), t(2, 4), t.values, 1)),
    ("concat", T, "input 0 has dtype int32", lambda t: (t.indices, t.values, 0)),
    ("concat", V, "out overlaps input 0", lambda t: (t.values, t.values, 0)),
    ("concat", V, "axis is -3", lambda t: (t.data, t.values, -3)),
    ("nms", V, r"boxes has shape \(1, 5, 3\)", lambda t: nms(t, boxes=t(1, 5, 3))),
    ("nms", V, "scores has shape", lambda t: nms(t, scores=t(1, 2, 4))),
    ("nms", T, "boxes has dtype int32", lambda t: nms(t, boxes=t(1, 5, 4, dtype="i4"))),
    ("nms", V, "iou_threshold is -?nan", lambda t: nms(t, iou=float("nan"))),
]
# fmt: on


@pytest.mark.parametrize(("name", "error", "message", "arguments"), CASES)
def test_refusal(device, name, error, message, arguments):
    tensors = Tensors(device)
    with pytest.raises(error, match=rf"tvm\.contrib\.thrust\.{name}: .*{message}"):
        packed(name)(*arguments(tensors))
    assert all(tensor.is_untouched() for tensor in tensors.made)
    check_ranking(device, np.float32([2, 1, 3]))


def test_mixed_devices():
    tensors = Tensors(CPU)
    message = "expected cpu like data" if library.cuda_build() else "built without CUDA"
    with pytest.raises(ValueError, match=f"values_out is on cuda:0, .*{message}"):
        packed("sort")(tensors.values, tensors.foreign(2), None, True)


def test_byte_offset_and_null_strides(device):
    """As TIR passes them: raw DLTensors, through the C interface."""

    class DLTensor(ctypes.Structure):
        _fields_ = (
            ("data", ctypes.c_uint64),
            ("device_ndim_dtype", ctypes.c_int32 * 4),
            ("shape", ctypes.POINTER(ctypes.c_int64)),
            ("strides", ctypes.c_void_p),
            ("byte_offset", ctypes.c_uint64),
        )

    data, out = device.put(np.int32([[3, 1, 2], [6, 5, 4]])), device.poisoned((2, 3), "int32")
    header, shape = (device.dlpack_type, 0, 2, 0x00012000), (ctypes.c_int64 * 2)(2, 3)
    raw = [DLTensor(tensor.address - 8, header, shape, None, 8) for tensor in (data, out)]
    tensor_code, int_code = 7, 1
    words = [tensor_code, ctypes.addressof(raw[0]), tensor_code, ctypes.addressof(raw[1])]
    arguments = (ctypes.c_uint64 * 8)(*words, 0, 0, int_code, 1)
    function = packed("sort")
    call = ctypes.CDLL(tvm_ffi.libinfo.find_libtvm_ffi()).TVMFFIFunctionCall
    assert call(ctypes.c_void_p(function.__chandle__()), arguments, 4, (ctypes.c_uint64 * 2)()) == 0
    assert out.numpy().tolist() == [[1, 2, 3], [4, 5, 6]]
