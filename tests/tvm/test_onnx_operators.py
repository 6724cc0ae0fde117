"""ONNX operators in the forms and on the values that the node cases miss."""

import re
import shutil

import numpy as np
import pytest
from devices import CUDA

pytest.importorskip("tvm", reason="needs tvm")
pytest.importorskip("onnxruntime", reason="needs onnxruntime")

from onnx_models import assert_agrees, by_onnx_runtime, by_reference, imported, model_of
from programs import build_for_cuda, compile_for, ptx_of
from tvm_thrust.frontend import from_onnx

inf, nan, f4, i8 = np.inf, np.nan, np.float32, np.int64


def normal(*shape, dtype="float32"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def each(*calls):
    """One output for each call."""
    return "\n".join(f"y{i} = {call}" for i, call in enumerate(calls))


def case(nodes, opset=21, reference=by_onnx_runtime, **inputs):
    return nodes, opset, reference, inputs


def resize(mode, **options):
    text = ", ".join(f"{key} = {value!r}" for key, value in {"mode": mode, **options}.items())
    return (
        "Resize<" + text.replace("'", '"').replace("at =", "coordinate_transformation_mode =") + ">"
    )


WIDE = f4([-inf, -1e30, -100, -9.5, -2.5, -1, -0.99, -0.5, -1e-6, -0.0, nan])
WIDE = np.concatenate([WIDE, -WIDE])
ROWS = f4([[-inf, -inf, -inf], [1, nan, 3], [2, 7, 7], [inf, inf, inf], [-4, -inf, -4]])
INTEGERS = np.int32([-(2**31), -7, -1, 0, 5, 2**31 - 1])
IMAGE, ALL = normal(2, 4, 7, 10), i8([])
BOXES = f4([[0, 0, 20, 21], [3.3, 1, 9, 30], [-9, -4, 5, 5], [8, 8, 2, 3], [5, 5, 5, 5]])
MATH = "Exp Log Sqrt Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Sigmoid Reciprocal"
STEPS = "Floor Ceil Round Abs Neg Sign IsNaN Relu LeakyRelu Elu Selu HardSigmoid Softplus Softsign"
REDUCTIONS = "Sum Mean Max Min Prod SumSquare L1 L2 LogSum LogSumExp"
COORDINATES = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric"

# fmt: off
QUICK = {
    "nan": case(
        each("Relu(x)", "Max(x, z)", "Min(z, x)", "Clip(x, A, B)", "Cast<to = 9>(x)",
             "IsInf<detect_negative = 0>(x)"),
        x=WIDE, z=WIDE[::-1].copy(), A=f4(-1), B=f4(2)),
    "infinite rows": case(
        each("ReduceMax(x, A)", "ReduceMin(x, A)", "ArgMax<axis = 1>(x)", "ArgMin<axis = -1>(x)"),
        reference=by_reference, x=ROWS, A=i8([1])),
    "integer division": case(
        each("Div(x, z)", "Mod(x, z)", "Mod<fmod = 1>(x, z)"),
        x=INTEGERS[1:, None], z=np.int32([-3, -1, 2])),
    "far from zero": case(
        each("LayerNormalization<axis = 1>(x, A)", "InstanceNormalization(x, B, B)"),
        reference=by_reference, x=(normal(2, 3, 8) + 1000).round(), A=normal(8), B=normal(3)),
    "long sums of halves": case(
        each("ReduceSum(x)", "ReduceMean<keepdims = 0>(x)", "MatMul(x, A)"),
        x=np.ones((1, 5000), "f2"), A=np.ones((5000, 1), "f2")),
    "pools": case(
        each('MaxPool<kernel_shape = [3, 2], strides = [2, 3], auto_pad = "SAME_LOWER">(x)',
             "AveragePool<kernel_shape = [3, 3], strides = [3, 3], pads = [1, 1, 1, 1], "
             "ceil_mode = 1, count_include_pad = 1>(x)"),
        x=IMAGE),
    "transposed convolution": case(
        each("ConvTranspose<group = 2, strides = [2, 3], output_shape = [14, 28]>(x, W, B)"),
        x=IMAGE, W=normal(4, 3, 3, 2), B=normal(6)),
    "resize by a scale": case(
        each(*(resize(mode) + "(x, , S)" for mode in ("nearest", "linear")),
             resize("cubic", antialias=1) + "(x, , S)"),
        x=IMAGE, S=f4([1, 1, 1.5, 0.45])),
    "roi align": case(
        each(*(f"RoiAlign<output_height = 3, output_width = 2, spatial_scale = 0.5{more}>(x, b, i)"
               for more in ("", ', mode = "max", sampling_ratio = 2'))),
        x=IMAGE, b=BOXES, i=i8([0, 1, 1, 0, 1])),
    "scatter of a corner": case(
        each('ScatterElements<reduction = "add">(x, i, u)', "GatherElements(x, i)"),
        x=normal(3, 4, 5), i=i8([[[-1, 0], [2, 2]], [[2, 1], [0, -3]]]), u=normal(2, 2, 2)),
    "pad and split": case(
        each("Pad(x, p, v)", 'Pad<mode = "reflect">(x, p)') + " y2, y3 = Split<axis = -1>(x, s)",
        x=normal(4, 7), p=i8([-1, 2, 1, -2]), v=np.array(9, "f4"), s=i8([2, 5])),
    "opset 9": case(
        each("Softmax(x)", "Upsample(x, S)", "Clip<min = 0.5>(x)", "Unsqueeze<axes = [5, 0]>(x)"),
        opset=9, x=IMAGE, S=f4([1, 1, 2, 1.5])),
}

SLOW = {
    "math": case(each(*(f"{name}(x)" for name in MATH.split())), reference=by_reference, x=WIDE),
    "math of halves": case(
        each(*(f"{name}(x)" for name in MATH.split())), x=normal(9, dtype="f2")),
    "math of doubles": case(
        each(*(f"{name}(x)" for name in MATH.split())), reference=by_reference,
        x=WIDE.astype("f8")),
    "steps": case(each(*(f"{name}(x)" for name in STEPS.split())), x=WIDE),
    "activations": case(
        each("Erf(x)", "Gelu(x)", 'Gelu<approximate = "tanh">(x)', "Mish(x)", "HardSwish(x)",
             "Celu(x)", "ThresholdedRelu(x)", "Shrink<bias = 1.0>(x)", "PRelu(x, x)",
             "com.microsoft.Gelu(x)", "com.microsoft.FastGelu(x, x)",
             "com.microsoft.BiasGelu(x, x)"),
        x=np.linspace(-100, 100, 801, dtype="f4")),
    "pairs": case(
        each(*(f"{name}(x, z)" for name in ("Add", "Sub", "Mul", "Div", "Pow", "Mod<fmod = 1>",
               "Equal", "Less", "GreaterOrEqual")), "Sub(x, x)", "Equal(x, x)", "Div(x, x)",
             "Mul(x, O)", "Div(O, x)", "Less(x, x)", "LessOrEqual(x, x)"),
        reference=by_reference, x=WIDE, z=WIDE[:, None], O=f4(0)),
    "not a comparison": case(
        "a = Less(x, z)  y0 = Not(a)  y1 = Where(y0, x, z)  b = Equal(x, x)  y2 = Not(b)",
        x=WIDE, z=WIDE[:, None]),
    "integers": case(
        each("Abs(x)", "Neg(x)", "Sign(x)", "Relu(x)", "Max(x, z)", "Pow(z, z)", "Pow(z, A)",
             "Cast<to = 2>(x)", "Cast<to = 10>(z)", "BitwiseNot(x)", "BitwiseXor(x, z)",
             "ReduceMean(x)", "ReduceL2(z)", "ReduceMax(x)", "Div(x, B)", "Mod(x, B)"),
        x=INTEGERS[1:5], z=np.int32([[3], [2], [7]]), A=f4(0.5), B=np.int32(2)),
    "large integers": case(
        each("Pow(x, A)", "Pow(x, z)", "Add(y0, x)", "Div(y0, x)"), reference=by_reference,
        x=i8([3, -7, 1]), A=i8(17), z=i8([33, 18, 0])),
    **{str(dtype): case(
        each("Div(x, z)", "Mod(x, z)", "Sub(x, z)", "Abs(x)", "Sign(x)", "Less(x, z)",
             "Clip(x, A)"),
        x=np.array([0, 7, top], dtype), z=np.array([[3], [top]], dtype), A=np.array(3, dtype))
       for dtype, top in (("uint8", 255), ("uint64", 2**64 - 1))},
    "casts": case(
        each(*(f"Cast<to = {to}>(x)" for to in (3, 5, 6, 7, 9, 10, 11)), "Cast<to = 1>(y4)",
             "Cast<to = 1>(y2)", "Cast<to = 1>(y5)")
        + " h = Cast<to = 16>(x) y10 = Cast<to = 7>(h)",
        x=f4([-100.9, -0.5, 0, 0.3, 1.5, 99.99])),
    "bools": case(
        each("Equal(x, z)", "Xor(x, z)", "Not(x)", "Concat<axis = 0>(x, x)", "Gather(x, I)",
             "ScatterElements(x, I, x)", "ReduceMax(x)", "ReduceMin(x)", "Cast<to = 7>(x)",
             "Expand(z, S)", "Transpose(z)", "Trilu(y0)"),
        x=np.array([True, False, False]), z=np.array([[True], [False]]), I=i8([2, 0, 1]),
        S=i8([2, 2])),
    **{f"reductions of {name}": case(
        each(*(f"Reduce{kind}<{options}>(x, A)" for kind in REDUCTIONS.split())),
        x=abs(normal(3, 4, 5)), A=axes)
       for name, options, axes in [("two axes", "keepdims = 0", i8([-1, 0])),
                                   ("all", "keepdims = 0", ALL),
                                   ("none", "noop_with_empty_axes = 1", ALL)]},
    "reductions of nothing": case(
        each(*(f"Reduce{kind}(x, A)" for kind in REDUCTIONS.split())), x=normal(3, 0), A=i8([1])),
    "a long sum": case(
        each("ReduceMean(x)"), reference=lambda *_: [f4([0.1])], x=np.full(2**22, 0.1, "f4")),
    "softmaxes": case(
        each(*(f"{name}<axis = {axis}>(x)" for name in ("Softmax", "LogSoftmax", "Hardmax")
               for axis in (0, -1)), "ArgMin<select_last_index = 1, keepdims = 0>(x)"),
        x=f4([[-inf, 2, 2], [1000, 2, -1000]])),
    "old softmaxes": case(each("LogSoftmax(x)", "Hardmax<axis = -2>(x)"), opset=11, x=IMAGE),
    "normalizations": case(
        each("BatchNormalization<epsilon = 0.1>(x, A, A, A, V)", "LpNormalization<p = 1>(x)",
             "GroupNormalization<num_groups = 2>(x, A, V)", "MeanVarianceNormalization(x)",
             "RMSNormalization<axis = 2>(x, B)", "LRN<size = 3, alpha = 0.5>(x)",
             "GlobalAveragePool(x)", "GlobalMaxPool(x)")
        + " y8, y9, y10 = LayerNormalization(x, B, B)",
        opset=23, x=IMAGE, A=normal(4), V=abs(normal(4)), B=normal(10)),
    "normalizations of halves": case(
        each("LayerNormalization(x, A, A)", "com.microsoft.SkipLayerNormalization(x, x, A, A)"),
        x=300 * normal(2, 3, 8, dtype="f2"), A=normal(8, dtype="f2")),
    "products": case(
        each("MatMul(x, v)", "MatMul(v, z)", "MatMul(v, v)", "MatMul(x, z)",
             "Gemm<transA = 1, alpha = 0.5, beta = 2.0>(m, m, v)",
             'Einsum<equation = "...ij, kjl">(x, z)', 'Einsum<equation = "ba">(m)',
             'Einsum<equation = "ij,ik,j->">(m, m, v)'),
        x=normal(2, 1, 3, 4), z=normal(5, 4, 6), v=normal(4), m=normal(3, 4)),
    "convolutions": case(
        each('Conv<auto_pad = "SAME_LOWER", strides = [2, 3], group = 2>(x, W, B)',
             'Conv<auto_pad = "SAME_UPPER", strides = [4, 4], group = 2>(x, W)',
             "Conv<pads = [0, 1, 2, 3], dilations = [2, 1], group = 2>(x, W)",
             'ConvTranspose<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, W)',
             'ConvTranspose<auto_pad = "SAME_LOWER", strides = [2, 1]>(x, W)',
             "ConvTranspose<pads = [3, 0, 1, 2], output_padding = [1, 0], strides = [2, 1], "
             "dilations = [1, 2], group = 4>(x, W)"),
        x=IMAGE, W=normal(4, 2, 2, 3), B=normal(4)),
    "convolutions of other ranks": case(
        each("Conv<pads = [2, 0], group = 2>(x, W)", "ConvTranspose<strides = [2]>(x, W)",
             "Conv<pads = [0, 1, 2, 1, 0, 0]>(z, V)", "ConvTranspose<strides = [1, 2, 3]>(z, V)"),
        x=normal(2, 4, 9), W=normal(4, 2, 3), z=normal(1, 2, 3, 4, 5), V=normal(2, 2, 2, 2, 3)),
    "more pools": case(
        each(*(f"{name}<kernel_shape = [2, 3], {options}>(x)"
               for name in ("MaxPool", "AveragePool", "LpPool")
               for options in ("strides = [3, 2], ceil_mode = 1, pads = [1, 0, 0, 2]",
                               'strides = [2, 2], auto_pad = "SAME_UPPER"',
                               'strides = [2, 2], auto_pad = "VALID"',
                               "dilations = [2, 3], pads = [1, 1, 1, 1]"))),
        x=IMAGE),
    **{f"resize {at} by {how}": case(
        each(*(resize(mode, at=at, **more) + inputs for mode, more in [
            ("nearest", {}), ("nearest", {"nearest_mode": "floor"}),
            ("nearest", {"nearest_mode": "round_prefer_ceil"}), ("linear", {}),
            ("cubic", {"exclude_outside": 1}), ("linear", {"antialias": 1})])),
        x=IMAGE, **given)
       for at in COORDINATES.split()
       for how, inputs, given in [("scales", "(x, , S)", {"S": f4([1, 1, 0.63, 2.5])}),
                                  ("sizes", "(x, , , S)", {"S": i8([2, 4, 1, 14])})]},
    "resize at run time": case(
        each(resize("linear") + "(x, , s)", resize("nearest") + "(x, , , n)"),
        x=IMAGE[0, 0], s=f4([0.6, 2.5]), n=i8([9, 4])),
    "crop and resize": case(
        each(resize("linear", at="tf_crop_and_resize", extrapolation_value=9.0, axes=[3, 2])
             + "(x, r, , S)"),
        x=IMAGE, r=f4([0.2, -0.1, 1.3, 0.7]), S=i8([5, 6])),
    "old resize": case(
        each("Resize(x, S)", 'Resize<mode = "linear">(x, S)'),
        opset=10, x=IMAGE, S=f4([1, 1, 0.6, 2.5])),
    "old roi align": case(
        each("RoiAlign<output_height = 2, sampling_ratio = 2>(x, b, i)"),
        opset=11, x=IMAGE, b=BOXES, i=i8([0, 1, 1, 0, 1])),
    "grid sample": case(
        each(*(f'GridSample<mode = "{mode}", padding_mode = "{pad}", align_corners = {a}>(x, g)'
               for mode in ("linear", "nearest")
               for pad, a in (("zeros", 0), ("border", 1), ("reflection", 0)))),
        x=IMAGE, g=2 * normal(2, 5, 6, 2)),
    "pads": case(
        each(*(f'Pad<mode = "{mode}">(x, P, , A)' for mode in ("edge", "wrap", "reflect"))),
        x=IMAGE, P=i8([3, 0, 1, 4]), A=i8([-1, 2])),
    "quantization": case(
        each("QuantizeLinear(x, A, Z)", "QuantizeLinear<axis = 0>(x, B)",
             "DequantizeLinear(y0, A, Z)") + " y3, y4, y5 = DynamicQuantizeLinear(x)"
        " y6 = MatMulInteger(y3, y1, y5)",
        x=f4([[-300, -2.5, -0.5], [0.5, 1.5, 2.5], [0, 7, 300]]), A=f4(1), Z=np.int8(-3),
        B=f4([1, 0.5, 2])),
    "one hot and range": case(
        each("OneHot<axis = 0>(x, D, V)", "Range(a, b, c)", "Range(d, E, F)"),
        x=i8([[-1, 3], [-4, 0]]), D=i8(3), V=f4([2, 5]), a=np.array(9), b=np.array(1),
        c=np.array(-3), d=np.array(0.5, "f4"), E=f4(3), F=f4(0.7)),
    "sequences": case(
        "s = SplitToSequence(x, A)  t = SequenceInsert(s, z, B)  y0 = SequenceAt(t, B) "
        "y1 = ConcatFromSequence<axis = 0>(t)  y2 = SequenceLength(t)",
        x=normal(7), z=normal(3), A=i8(5), B=i8(-1)),
    "depth and space": case(
        each('DepthToSpace<blocksize = 2, mode = "CRD">(x)', "SpaceToDepth<blocksize = 2>(y0)",
             "Trilu<upper = 0>(x, k)", "Transpose<perm = [3, 0, 2, 1]>(x)"),
        x=IMAGE, k=np.array(-2)),
    "attention": case(
        each("Attention<is_causal = 1>(q, k, k)", "RotaryEmbedding(q, C, C, P)"),
        opset=23, q=normal(2, 4, 3, 8), k=normal(2, 2, 3, 8), C=normal(9, 4),
        P=i8([[0, 1, 2], [4, 5, 8]])),
    "fused bert": case(
        "y0, m = com.microsoft.EmbedLayerNormalization(i, k, W, W, W, B, B) "
        "y1 = com.microsoft.Attention<num_heads = 2>(y0, Q, C, k)",
        i=np.int32([[3, 0, 5], [1, 1, 2]]), k=np.int32([[1, 1, 0], [1, 0, 1]]), W=normal(6, 4),
        B=normal(4), Q=normal(4, 12), C=normal(12)),
    "older detectors": case(
        each("MaxRoiPool<pooled_shape = [2, 3], spatial_scale = 0.5>(z, b)",
             "MaxUnpool<kernel_shape = [2, 3], strides = [2, 2], pads = [0, 1, 0, 1]>(x, i)"),
        z=IMAGE, b=np.hstack([f4([[0], [1], [1], [0], [1]]), BOXES]), x=normal(1, 1, 2, 2),
        i=i8([[[[1, 2], [7, 11]]]])),
    "nothing": case(
        each("Relu(x)", "Add(x, x)", "Transpose(x)", "Softmax(x)", "Flatten<axis = 2>(x)",
             "Concat<axis = 0>(x, z)", "Conv(x, W)", "MaxPool<kernel_shape = [2, 2]>(x)",
             "Resize(x, , S)", "Gather(z, i)", "RoiAlign(z, b, i)", "Unsqueeze(x, A)",
             "Pad(x, P)", "ScatterElements(v, i, u)"),
        x=IMAGE[:0], z=IMAGE, W=normal(1, 4, 1, 1), S=f4([1, 1, 2, 2]), i=ALL, b=BOXES[:0],
        A=i8([0]), P=i8([1, 0, 0, 0, 0, 0, 0, 0]), v=normal(3), u=f4([])),
}
# fmt: on


def check(device, nodes, opset, reference, inputs, form):
    if form == "constant":
        for name in [name for name in inputs if not name.isupper()]:
            nodes = re.sub(rf"(?<=[( ]){name}(?=[,)])", name.upper() + "_", nodes)
        inputs = {name if name.isupper() else name.upper() + "_": x for name, x in inputs.items()}
    model = model_of(nodes, inputs, opset, dynamic=["x"] * (form == "dynamic"))
    assert_agrees(imported(device, model), model, inputs, reference)
    if device is not CUDA:
        build_for_cuda(from_onnx(model))


@pytest.mark.parametrize("name", QUICK)
def test_operators(device, name):
    check(device, *QUICK[name], "dynamic")


@pytest.mark.large
@pytest.mark.parametrize("form", ["static", "dynamic", "constant"])
@pytest.mark.parametrize("name", QUICK | SLOW)
def test_operators_in_each_form(device, name, form):
    check(device, *(QUICK | SLOW)[name], form)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_cuda_kernels_get_no_fast_math(device):
    x, z = f4([41, -2, 1e-40, 3e4, 0.3]), f4([41, 2, 1e-40, 1, 1e38])
    nodes = "q = Div(x, z) " + each("Floor(q)", "Pow(x, z)", "Sin(x)", "Tanh(x)", "Sign(x)")
    model = model_of(nodes, {"x": x, "z": z})
    assert_agrees(imported(device, model), model, {"x": x, "z": z})
    ptx = ptx_of(compile_for(CUDA, from_onnx(model)))
    assert "div.rn.f32" in ptx and not re.search(r"(div|sin|lg2|tanh)\.approx", ptx)
