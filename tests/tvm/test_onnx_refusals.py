"""What the ONNX importer must not take on trust: domains, attributes, shapes and indices."""

import numpy as np
import pytest

pytest.importorskip("tvm", reason="needs tvm")
pytest.importorskip("onnxruntime", reason="needs onnxruntime")

import tvm
from onnx_models import assert_agrees, imported, model_of
from programs import compile_for, machine_for
from tvm_thrust.frontend import from_onnx

i8, X = np.int64, np.arange(6, dtype="float32").reshape(2, 3)
IMAGE = X.reshape(1, 1, 2, 3)

# fmt: off
REFUSED = {
    "operator com.microsoft.Unique": ("y, i, c = com.microsoft.Unique(x)", 21, {}),
    "operator own.Neg": ("y = own.Neg(A)", 21, {"A": X}),
    "operator own.Shape": ("y = own.Shape(x)", 21, {}),
    "attribute unheard_of": ("y = Relu<unheard_of = 1>(x)", 21, {}),
    "attribute axis": ("y = Add<broadcast = 1, axis = 0>(A, B)", 6, {"A": X[:, :2], "B": X[0, :2]}),
    "attribute mode": ('y = com.microsoft.Gelu<mode = "tanh">(x)', 21, {}),
    "output 1": ("a, y = MaxPool<kernel_shape = [1, 1]>(x)", 21, {}),
    "training mode": ("y = Dropout(x, A, B)", 21, {"A": X[0, 1] / 2, "B": np.True_}),
    "wrong shape|broadcast": ("y = LRN<size = 2>(x)", 21, {}),
    "float8": ("y = Cast<to = 17>(x)", 21, {}),
    "axis 4 is out of range": ("y = Softmax<axis = 4>(x)", 21, {}),
    "index is out of bounds": ("y = Gather<axis = 3>(x, A)", 21, {"A": i8([3])}),
    "does not fit": ("y = Reshape(x, A)", 21, {"A": i8([4, -1])}),
    "shapes do not match": ("y = Squeeze(x, A)", 21, {"A": i8([2])}),
}
# fmt: on


@pytest.mark.parametrize("reason", REFUSED)
def test_a_refusal_names_the_node_and_the_reason(reason):
    nodes, opset, constants = REFUSED[reason]
    model = model_of(nodes, {"x": IMAGE} | constants, opset)
    model.graph.node[0].name = "culprit"
    with pytest.raises(tvm.error.OpNotImplemented, match=f"node 'culprit'.*({reason})"):
        from_onnx(model)


def test_a_local_function_is_its_body_whatever_its_name(device):
    functions = """
        <domain: "own", opset_import: ["": 21]>
        Relu <slope: float = 0.5> (a) => (b) { n = Neg(a)  b = LeakyRelu<alpha: float = @slope>(n) }
        <domain: "own", opset_import: ["": 21, "own": 1]>
        Twice <by> (a) => (b) { n = own.Relu<slope: float = @by>(a)  b = Add(n, n) }"""
    nodes = "y0 = own.Relu(x)  y1 = own.Twice<by = 3.0>(x)  y2 = Relu(x)"
    model = model_of(nodes, {"x": X}, functions=functions)
    assert_agrees(imported(device, model), model, {"x": X - 2})


def test_a_size_that_turns_out_zero_copies_an_extent(device):
    nodes = "n = Shape(z)  s = Concat<axis = 0>(n, A)  y = Reshape(x, s)"
    inputs = {"x": X, "z": X[0], "A": i8([-1])}
    model = model_of(nodes, inputs, dynamic="xz")
    run = imported(device, model)
    for size in (0, 1, 3):
        assert_agrees(run, model, inputs | {"z": X[0, :size]})
    with pytest.raises(ValueError, match=r"Reshape.*does not fit"):
        run(inputs | {"z": np.zeros(4, "f4")})


@pytest.mark.parametrize("axis", ["<axis = 1>", ""])
def test_compress_ignores_the_rest_of_a_long_condition(device, axis):
    model = model_of(f"y = Compress{axis}(x, c)", {"x": X, "c": X[0] > 0}, dynamic="c")
    run = imported(device, model)
    for length in (2, 50):
        assert_agrees(run, model, {"x": X, "c": np.arange(length) % 3 > 0})


@pytest.mark.parametrize(
    ("nodes", "i", "others"),
    [
        ("y = Gather(x, i)", i8([-2, 1]), {}),
        ("y = GatherElements(x, i)", np.int32([[-2, 1]]), {}),
        ("y = GatherND(x, i)", i8([[-2, 2]]), {}),
        ("y = ScatterElements(x, i, u)", i8([[-2, 1, 0]]), {"u": -X[:1]}),
        ("y = ScatterND(x, i, u)", i8([[-2]]), {"u": -X[1:]}),
        (
            "y = RoiAlign(x, b, i)",
            i8([0]),
            {"x": X.reshape(2, 1, 1, 3), "b": np.ones((1, 4), "f4")},
        ),
    ],
)
def test_an_index_out_of_bounds_raises(device, nodes, i, others):
    inputs = {"x": X, "i": i} | others
    model = model_of(nodes, inputs, dynamic="x")
    run = imported(device, model)
    for stray in (2, -3, 2**30):
        with pytest.raises(IndexError, match="node 'y': an index is out of bounds"):
            run(inputs | {"i": np.where(i == i.flat[0], stray, i)})
    assert_agrees(run, model, inputs)


@pytest.mark.parametrize(
    ("nodes", "z", "bad"),
    [
        ("y = MatMul(x, z)", X.T.copy(), X),
        ("y = Expand(x, z)", i8([2, 3]), i8([2, 5])),
        ("y0, y1 = Split(x, z)", i8([2, 0]), i8([3, -1])),
        ("y = Div(z, z)", i8([2, 3]), i8([2, 0])),
        ("n = Shape(z)  y = Div(n, n)", X, X[:0]),
    ],
)
def test_inputs_that_do_not_fit_raise(device, nodes, z, bad):
    model = model_of(nodes, {"x": X, "z": z}, dynamic="xz" if z.ndim > 1 else "x")
    run = imported(device, model)
    with pytest.raises((ValueError, IndexError), match="node 'y"):
        run({"x": X, "z": bad})
    assert_agrees(run, model, {"x": X, "z": z})


def test_the_least_integer_over_minus_one_wraps(device):
    inputs = {"x": i8([-(2**63)]), "z": i8([-1])}
    run = imported(device, model_of("y0 = Div(x, z)  y1 = Mod(x, z)", inputs))
    assert [y.item() for y in run(inputs)] == [-(2**63), 0]


def test_options_that_are_kept_as_parameters_cannot_be_changed_unnoticed(device):
    model = model_of("y = ReduceSum(x, A)", {"x": X, "A": i8([1])})
    module = from_onnx(model, keep_params_in_input=True)
    run = machine_for(compile_for(device, module), device)
    assert run(X, i8([1])).tolist() == [[3], [12]]
    with pytest.raises(IndexError, match="differs from its initializer"):
        run(X, i8([0]))
