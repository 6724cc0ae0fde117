import numpy as np
import pytest
import tvm_thrust
from devices import packed, traced, tuned
from reference import KEY_TYPES, argsort, assert_same_bits, make

SHAPES = [(), (0, 3), (1,), (5, 7, 3), (4096,), (4097,), (3, 30_000)]


def as_numbers(data):
    with np.errstate(invalid="ignore"):
        return data.astype("float32") if data.dtype.name == "bfloat16" else data


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", KEY_TYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_nonzero(device, shape, dtype):
    data = make("special", (int(np.prod(shape)),), dtype).reshape(shape)
    expected = np.argwhere(as_numbers(data))
    for size in (0, len(expected) // 2, data.size + 2):
        indices, count = device.poisoned((size, data.ndim), "int64"), device.poisoned((), "int64")
        packed("nonzero")(device.put(data), indices, count)
        assert count.numpy() == len(expected)
        np.testing.assert_array_equal(indices.numpy()[: len(expected)], expected[:size])
        assert (indices.numpy()[len(expected) :] == -1).all()


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", KEY_TYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_unique(device, shape, dtype):
    flat = make("special", (int(np.prod(shape)),), dtype)
    values = device.poisoned(flat.shape, dtype)
    others = [device.poisoned(own, "int64") for own in (flat.shape, shape, flat.shape, ())]
    packed("unique")(device.put(flat.reshape(shape)), values, *others)
    indices, inverse, counts, count = (other.numpy() for other in others)
    _, numbers, sizes = np.unique(as_numbers(flat), return_inverse=True, return_counts=True)
    firsts, padding = argsort(flat)[np.cumsum(sizes) - sizes], (0, flat.size - len(sizes))
    assert count == len(sizes)
    assert_same_bits(values.numpy(), np.append(flat[firsts], np.zeros(padding[1], dtype)))
    np.testing.assert_array_equal(indices, np.pad(firsts, padding, constant_values=-1))
    np.testing.assert_array_equal(inverse, numbers.reshape(shape))
    np.testing.assert_array_equal(counts, np.pad(sizes, padding))


@pytest.mark.tiers
@pytest.mark.parametrize("windows", [1, 3, 256, 2048, 4096])
@pytest.mark.parametrize("length", [1, 4095, 4096, 4097, 70_001])
def test_the_inverse_by_windows(device, length, windows):
    data = make("normal", (length,), "int16")
    outputs = [device.poisoned(data.shape, dtype) for dtype in ("int16", *["int64"] * 3)]
    count = device.poisoned((), "int64")
    with tuned(scatter_direct_length=0, scatter_windows=windows):
        events = traced(lambda: packed("unique")(device.put(data), *outputs, count))
    is_direct = windows > 2048 and length > 1
    assert device.name == "cpu" or ("scatter" if is_direct else "scatter-by-windows") in events
    np.testing.assert_array_equal(outputs[2].numpy(), np.unique(data, return_inverse=True)[1])


def test_segments_of_several_tiles(device):
    data = (np.random.default_rng(0).random(4096 * 2048 + 5) ** 2 * 9e5).astype("int32")
    outputs = [device.poisoned(data.shape, dtype) for dtype in ("int32", *["int64"] * 3)]
    count, indices = device.poisoned((), "int64"), device.poisoned((data.size, 1), "int64")
    events = traced(lambda: packed("unique")(device.put(data), *outputs, count))
    assert device.name == "cpu" or "scatter-by-windows" in events
    for out, right in zip(outputs, np.unique(data, True, True, True), strict=True):
        np.testing.assert_array_equal(out.numpy()[: len(right)], right)
    packed("nonzero")(device.put(data % 3), indices, count)
    np.testing.assert_array_equal(indices.numpy()[: count.numpy()], np.argwhere(data % 3))


def test_from_python_on_a_view():
    x = np.int32([[0, 7], [7, 2], [0, 0]]).T
    indices, count = tvm_thrust.nonzero(x, 4)
    assert count == 3 and indices.tolist() == [[0, 1], [1, 0], [1, 1], [-1, -1]]
    found = tvm_thrust.unique(x)
    assert found.values[: found.count].tolist() == [0, 2, 7] and found.indices[:3].tolist() == [
        0,
        4,
        1,
    ]
    assert (found.values[found.inverse] == x).all()
    with pytest.raises(ValueError, match="size is -1"):
        tvm_thrust.nonzero(x, -1)


@pytest.mark.needs("tvm")
@pytest.mark.parametrize("dynamic", [False, True])
def test_relax_operators(compiled, dynamic):
    from programs import program
    from tvm.relax import op

    x = np.float32([[0, 7, 3], [7, 2, 0]])
    run = compiled(program(lambda _, x: op.nonzero(x), x, dynamic=dynamic), ["nonzero"])
    np.testing.assert_array_equal(run(x), np.nonzero(x))
    assert run(0 * x).shape == (2, 0)
    module = program(lambda _, x: op.unique(x, True, True, True, True), x, dynamic=dynamic)
    np.testing.assert_equal(
        compiled(module, ["unique"])(x), list(np.unique(x.ravel(), True, True, True))
    )


@pytest.mark.needs("tvm")
def test_concat_of_unknown_extents(compiled):
    from tvm import relax

    x, builder = relax.Var("x", relax.TensorType(ndim=1, dtype="int32")), relax.BlockBuilder()
    with builder.function("main", [x]):
        builder.emit_func_output(relax.op.concat([builder.emit(relax.op.unique(x)), x]))
    run = compiled(builder.get(), ["unique", "concat_axis"])
    assert run(np.int32([4, 1, 4, 9])).tolist() == [1, 4, 9, 4, 1, 4, 9]
