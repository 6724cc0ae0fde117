import itertools

import numpy as np
import pytest
import tvm_ffi
from devices import CPU, packed, tuned
from processes import run_python
from reference import FLOATS, INTEGERS, assert_same_bits, make
from tvm_thrust import math

TOLERANCE = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 1e-5, "float64": 1e-12}
SHAPES = [
    (1, 1, 1),
    (3, 0, 2),
    (5, 7, 3),
    (2, 70_001, 1),
    (1, 40_000, 24),
    (300, 8, 1),
    (2, 9, 4104),
    (8, 19, 1067),
    (3, 130, 43),
]


def call(device, name, shape, dtype, *arguments, skew=0):
    """Put the arrays on the device, and append the output."""
    out = device.poisoned(shape, dtype)
    placed = [device.put(a, skew) if isinstance(a, np.ndarray) else a for a in arguments]
    packed(f"math.{name}")(*placed, out)
    return out.numpy()


def assert_close(actual, expected, scale=1.0):
    tolerance = TOLERANCE[actual.dtype.name]
    np.testing.assert_allclose(actual.astype("f8"), expected, tolerance, tolerance * scale)


@pytest.mark.tiers
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", SHAPES)
def test_float_reductions(device, shape, dtype):
    x = make("normal", shape, dtype)
    for axis in range(3):
        near_one = (1 + x.astype("f8") / (1 + shape[axis])).astype(dtype)
        for name, data in (("sum", x), ("mean", x), ("prod", near_one)):
            expected = getattr(np, name)(data.astype("f8"), axis)
            actual = call(device, name, expected.shape, dtype, data, axis)
            assert_close(actual, expected, scale=1 + np.sqrt(shape[axis]))
            assert_same_bits(call(device, name, expected.shape, dtype, data, axis), actual)


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
@pytest.mark.parametrize("shape", [*SHAPES[2:5], *SHAPES[-2:]])
def test_integer_reductions_wrap(device, shape, dtype):
    x = make("bits", shape, dtype) | np.ones((), dtype)
    for name, axis in itertools.product(("sum", "prod"), range(3)):
        expected = getattr(np, name)(x, axis, keepdims=True)
        assert_same_bits(call(device, name, expected.shape, expected.dtype, x, axis), expected)


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
@pytest.mark.parametrize("extra", [-8, 0, 1])
def test_long_axes_of_few_columns(device, dtype, extra):
    """CUDA joins such rows, if they are many and a multiple of a pack."""
    x = np.random.default_rng(0).integers(-1, 2, (2, (1 << 18) + extra, 3)).astype(dtype)
    expected = x.sum(1, "int64").astype(x[:, :1].sum(1).dtype)
    assert_same_bits(call(device, "sum", (2, 3), expected.dtype, x, 1), expected)
    if "float" in dtype:
        assert_close(call(device, "mean", (2, 3), dtype, x, 1), x.mean(1, "float64"))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("vector_bytes", [16, 32, 64])
@pytest.mark.parametrize("lines", [1, 8, 9, 200])
def test_float32_adds_in_float64_with_each_width_of_vector(lines, vector_bytes):
    """Whole numbers this large add exactly in float64, in any order, and not in float32."""
    rng = np.random.default_rng(0)
    for width in (7, 8, 31, 32, 63, 64, 105, 128, 129, 512, 513, 1024 + 105):
        x = rng.integers(-(1 << 30), 1 << 30, (2, lines, width)).astype("float32")
        x[0, :, 1] = -0.0
        x[1, -1, 2:4] = np.inf, -np.inf
        x[1, :, 4] = 1e-45
        with tuned(cpu_vector_bytes=vector_bytes):
            actual = call(CPU, "sum", (2, width), "float32", x, 1, skew=1)
        assert_same_bits(actual, x.sum(1, "float64", initial=0).astype("float32"))


def test_halves_accumulate_in_float32(device):
    assert call(device, "sum", (), "float16", np.ones(20_000, "float16"), 0, skew=1) == 20_000


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [0.5, 1, 2, 3.5, np.inf])
def test_renorm(device, dtype, p):
    for shape in ((6, 5, 16), (7, 3), (9, 24)):
        x = make("normal", shape, dtype)
        for axis in range(len(shape)):
            slices = np.moveaxis(x.astype("f8"), axis, 0).reshape(shape[axis], -1)
            norms = np.linalg.norm(slices, p, 1)
            limit = float(np.mean(norms))
            factors = np.where(norms > limit, limit / (norms + 1e-7), 1)
            expected = x.astype("f8") * factors.reshape(-1, *[1] * (len(shape) - 1 - axis))
            assert_close(call(device, "renorm", shape, dtype, x, float(p), axis, limit), expected)


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
@pytest.mark.parametrize("shape", [(131, 67), (3, 2000, 2), (70, 4, 64), (2, 3, 5, 7, 3, 4)])
def test_transpose(device, shape, dtype):
    x = make("bits", shape, dtype)
    for axes in list(itertools.permutations(range(len(shape))))[:: 1 if len(shape) < 6 else 29]:
        expected = x.transpose(axes)
        assert_same_bits(call(device, "transpose", expected.shape, dtype, x, *axes), expected)


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", *FLOATS])
@pytest.mark.parametrize(
    ("shape", "skew"), [((33, 48), 0), ((7, 13), 0), ((9, 16), 1), ((0, 3), 0)]
)
def test_elementwise(device, shape, dtype, skew):
    x, y = (make("normal", shape, "int8", seed).astype(dtype) for seed in (0, 1))
    vector = np.arange(shape[1]).astype(dtype)
    assert_same_bits(call(device, "add_rowwise", shape, dtype, x, vector, skew=skew), x + vector)
    assert_same_bits(call(device, "axpy", shape, dtype, 2, x, y, skew=skew), x + x + y)
    out = device.poisoned(shape, dtype, skew)
    packed("math.fill")(out, 7)
    assert_same_bits(out.numpy(), np.full(shape, 7, dtype))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("transposes", list(itertools.product([False, True], repeat=2)))
def test_gemm_with_leading_dimensions_and_batches(blas, device, dtype, transposes):
    a, b, c = (make("normal", (3, 20, 24), dtype, seed) for seed in range(3))
    m, n, k = 5, 7, 16
    shapes = [
        (3, *size[:: -1 if t else 1]) for size, t in zip([(m, k), (k, n)], transposes, strict=True)
    ]
    out = device.put(c)
    views = [
        device.put(a).view(shapes[0], (480, 24, 1)),
        device.put(b).view(shapes[1][1:], (24, 1)),
    ]
    packed("math.gemm")(*views, out.view((3, m, n), (480, 24, 1)), *transposes, 0.5, -2.0)

    left = (a.swapaxes(1, 2) if transposes[0] else a)[:, :m, :k].astype("f8")
    right = (b[0].T if transposes[1] else b[0])[:k, :n].astype("f8")
    expected = c.astype("f8")
    expected[:, :m, :n] = 0.5 * left @ right - 2 * expected[:, :m, :n]
    assert_close(out.numpy(), expected, scale=4)


@pytest.mark.parametrize("k", [0, 1, 9])
def test_gemv_ignores_the_output_when_beta_is_zero(blas, device, k):
    a, x = make("normal", (k, 6), "float32"), make("normal", (k,), "float32")
    out = device.put(np.full(6, np.nan, "float32"))
    packed("math.gemv")(device.put(a), device.put(x), out, True)
    assert_close(out.numpy(), a.T @ x)


@pytest.mark.needs("scipy_openblas32")
@pytest.mark.parametrize(
    "shapes", [[(4,), (4,)], [(4,), (2, 4, 3)], [(2, 3, 4), (4,)], [(2, 1, 3, 4), (5, 4, 2)]]
)
def test_matmul_follows_numpy(shapes):
    a, b = (make("normal", shape, "float64")[..., ::-1] for shape in shapes)
    assert math.matmul(a, b).shape == (a @ b).shape
    assert_close(math.matmul(a, b), a @ b)


def test_fill_writes_in_place_and_checks_its_value():
    x = np.zeros((3, 4), "uint64")
    assert math.fill(x, 2**64 - 1) is x
    math.fill(x[:, ::2], np.int8(5))
    assert x.tolist() == [[5, 2**64 - 1] * 2] * 3
    with pytest.raises(ValueError, match="expected one that uint64 holds"):
        math.fill(x, -1)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        math.fill(x, 1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: math.mean(x.astype(int), 0), TypeError, "x has dtype int64"),
        (lambda x: math.fill(x.tolist(), 1), TypeError, "x is a list"),
        (lambda x: math.renorm(x, 0, 0, 1), ValueError, "p is 0"),
        (lambda x: math.renorm(x, 2, 0, -1), ValueError, "maxnorm is -1"),
        (lambda x: math.renorm(x[0], 2, 0, 1), ValueError, "at least 2 dimensions"),
        (lambda x: math.transpose(x, (0, 0)), ValueError, "each of the 2 axes once"),
        (lambda x: math.add_rowwise(x, x[:, 0]), ValueError, r"vector has shape \(2,\)"),
        (lambda x: math.matmul(x, x), ValueError, "expected m x k, k x n and m x n"),
        (lambda x: math.gemm(x, x.T, beta=1), ValueError, "nothing to add"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((2, 3)))


def test_a_missing_blas_says_what_to_install():
    code = """
        import numpy as np, tvm_thrust.math
        assert "scipy_openblas.so" not in open("/proc/self/maps").read()
        try:
            tvm_thrust.math.matmul(np.eye(2), np.eye(2))
        except RuntimeError as error:
            print(error)
    """
    assert "pip install scipy-openblas32" in run_python(code, TVM_THRUST_OPENBLAS="/nonexistent.so")


def test_a_broken_blas_says_why(tmp_path):
    (tmp_path / "blas.so").write_text("not a library")
    code = """
        import numpy as np, tvm_thrust.math
        try:
            tvm_thrust.math.matmul(np.eye(2), np.eye(2))
        except RuntimeError as error:
            print(error)
    """
    message = run_python(code, TVM_THRUST_OPENBLAS=str(tmp_path / "blas.so"))
    assert "did not load" in message and "file too short" in message and "pip" not in message


@pytest.mark.parametrize("dtype", ["int32", "float32"])
@pytest.mark.parametrize(("m", "k", "n"), [(32, 128, 16), (8, 12, 4)])
@pytest.mark.parametrize("transposes", list(itertools.product([False, True], repeat=2)))
def test_int8_as_in_tvms_own_cublas(blas, device, transposes, m, k, n, dtype):
    a, b = make("bits", (m, k), "int8"), make("bits", (k, n), "int8")
    stored = [device.put(x.T if flip else x) for x, flip in zip((a, b), transposes, strict=True)]
    out = device.poisoned((m, n), dtype)
    tvm_ffi.get_global_func("tvm.contrib.cublas.matmul")(*stored, out, *transposes)
    np.testing.assert_array_equal(out.numpy(), a.astype("int64") @ b)


@pytest.mark.needs("torch")
def test_agrees_with_pytorch(blas, device):
    import torch

    x = torch.randn(37, 64, generator=torch.manual_seed(0)).to(device.name)
    for ours, theirs in [
        (math.sum(x.T, 0), x.T.sum(0)),
        (math.prod(x, 0, keepdims=True), x.prod(0, keepdim=True)),
        (math.mean(x, -1), x.mean(-1)),
        (math.renorm(x, 2, 0, 8.0), torch.renorm(x, 2, 0, 8.0)),
        (math.transpose(x), x.T),
        (math.fill(x.clone(), 3), torch.full_like(x, 3)),
        (math.add_rowwise(x, x[0]), x + x[0]),
        (math.axpy(0.5, x, -x), -0.5 * x),
        (math.matmul(x, x.T), x @ x.T),
        (math.gemm(x, x, x.T @ x, 2, -1, transpose_a=True), x.T @ x),
        (math.gemv(x, x[0], x[:, 0], beta=1), x @ x[0] + x[:, 0]),
    ]:
        torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("order", list(itertools.permutations(range(4))))
@pytest.mark.parametrize("cut", [np.s_[:], np.s_[..., :8], np.s_[::-1, :, :, ::2], np.s_[:, :1]])
def test_sums_of_views(device, order, cut):
    base = make("normal", (3, 70, 5, 12), "int32")
    seen = base[cut].transpose(order)
    offset = (seen.ctypes.data - base.ctypes.data) // 4
    view = device.put(base).view(seen.shape, [step // 4 for step in seen.strides], offset)
    for axis in range(4):
        out = device.poisoned(seen.sum(axis).shape, "int64")
        packed("math.sum")(view, axis, out)
        assert_same_bits(out.numpy(), seen.sum(axis))


@pytest.mark.needs("scipy_openblas32")
def test_a_product_under_a_memory_cap_raises():
    """At every cap, before and after OpenBLAS has loaded. It would end the process."""
    code = """
        import resource, numpy as np
        from tvm_thrust import math
        a, c = np.ones((300, 300), "float32"), np.zeros((300, 300), "float32")
        outcomes = []
        for mebibytes in [*range(4, 300, 8), 0, 300]:
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + (mebibytes << 20), -1))
            try:
                outcomes.append(math.gemm(a, a, c)[0, 0] == 300)
            except MemoryError:
                outcomes.append(None)
        print(outcomes[0], outcomes[-3], outcomes[-2], outcomes[-1], False in outcomes)
    """
    assert run_python(code, OPENBLAS_NUM_THREADS="2") == "None True None True False\n"
