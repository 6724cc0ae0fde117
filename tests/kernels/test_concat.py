import numpy as np
import pytest
from checks import check_concat
from devices import packed, tuned
from reference import assert_same_bits


def arrays_of(shapes, dtype):
    rng, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    return [
        rng.integers(0, 256, int(np.prod(shape)) * size, np.uint8).view(dtype).reshape(shape)
        for shape in shapes
    ]


@pytest.mark.tiers
@pytest.mark.parametrize("skew", [0, 1])
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64", "complex128"])
@pytest.mark.parametrize(
    ("rows", "widths"),
    [
        (1, [70001, 1, 0, 33, 50000]),
        (3, [9000, 2, 7001]),
        (5, [16384, 16]),
        (2, [3, 5]),
        (4099, [1, 1, 1, 1]),
        (301, [3, 127, 61]),
        (77, [64] * 26),
        (19, [7, 16] * 20),
    ],
)
def test_widths_and_alignments(device, rows, widths, dtype, skew):
    check_concat(device, arrays_of([(rows, width) for width in widths], dtype), 1, skew)


@pytest.mark.tiers
@pytest.mark.parametrize("count", [1, 32, 33, 1024, 1025, 2500])
@pytest.mark.parametrize("rows", [1, 9])
def test_input_counts(device, count, rows):
    arrays = arrays_of([(rows, 1 + i % 5) for i in range(count)], "int16")
    for tiny in (0, 4096):
        with tuned(concat_tiny_bytes=tiny):
            check_concat(device, arrays, -1)


@pytest.mark.tiers
@pytest.mark.parametrize("rows", [1, 3])
def test_large_inputs_among_tiny_ones(device, rows):
    widths = [4] * 40 + [8192, 1, 4096, 20_001] + [3] * 9 + [16_384]
    check_concat(device, arrays_of([(rows, width) for width in widths], "float32"), 1)


VIEWS = {
    "sliced": lambda x: x[:, :, 1:5],
    "stepped": lambda x: x[::-1, ::2, ::3],
    "channels-last": lambda x: x.transpose(2, 0, 1),
    "broadcast": lambda x: np.broadcast_to(x[:1, :, :1], x.shape),
    "five axes": lambda x: x.reshape(2, -1, 2, 3, 8)[..., :4].transpose(1, 0, 3, 2, 4),
}


@pytest.mark.tiers
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(("count", "shape"), [(130, (2, 6, 8)), (2, (70, 120, 40))])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_views(device, view, count, shape, dtype):
    (base,) = arrays_of([shape], dtype)
    seen, buffer = VIEWS[view](base), device.put(base)
    offset = (seen.ctypes.data - base.ctypes.data) // base.itemsize
    strided = buffer.view(seen.shape, [step // base.itemsize for step in seen.strides], offset)
    for axis in range(seen.ndim):
        dense = seen.take([0], axis)
        expected = np.concatenate([seen] * count + [dense], axis)
        out = device.poisoned(expected.shape, dtype)
        packed("concat_axis")(*[strided] * count, device.put(dense), axis, out)
        assert_same_bits(out.numpy(), expected)


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "complex64", "int8"])
def test_axes_and_types(device, axis, dtype):
    shapes = [np.where(np.arange(3) == axis % 3, n, (4, 5, 6)) for n in (2, 0, 3, 0)]
    check_concat(device, arrays_of(shapes, dtype), axis)


@pytest.mark.parametrize("shapes", [[(0, 3), (0, 2)], [(2, 0), (2, 0)]])
def test_empty_output(device, shapes):
    check_concat(device, arrays_of(shapes, "float32"), 1)


def test_large_enough_for_threads(device):
    check_concat(device, arrays_of([(3, 500_001), (3, 7)], "float32"), 1)
    check_concat(device, arrays_of([(200_001, 3), (200_001, 9)], "float32"), 1)


def test_one_input_is_copied(device):
    check_concat(device, [np.int32([[11], [-4], [9]])], 1)


def test_inputs_as_a_list(device):
    inputs = [device.put(np.int32([1, 2])), device.put(np.int32([3]))]
    out = device.poisoned((5,), "int32")
    packed("concat")([*inputs, inputs[0]], out, 0)
    assert out.numpy().tolist() == [1, 2, 3, 1, 2]
