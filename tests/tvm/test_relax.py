import numpy as np
import pytest
import reference
from devices import CPU, CUDA
from reference import KEY_TYPES, assert_same_bits, make

tvm = pytest.importorskip("tvm", reason="needs TVM")
from programs import calls_in, compile_for, machine_for, program, target_for
from tvm import relax
from tvm.relax import op
from tvm_thrust._ops import ranking
from tvm_thrust.relax import DispatchThrust


def order_along(x, axis, descending):
    return np.moveaxis(reference.argsort(np.moveaxis(x, axis, -1), descending), -1, axis)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_sort_argsort_and_cumsum(compiled, axis, dynamic):
    x = make("normal", (5, 3000, 7), "int32")

    def body(_, x):
        return op.sort(x, axis, True), op.argsort(x, axis), op.cumsum(x, axis, "int64")

    calls = ["sort_axis_values", "sort_axis_indices", "sum_scan_axis"]
    run = compiled(program(body, x, dynamic=dynamic), calls)
    for data in [x, x[:4, :9, :2]] if dynamic else [x]:
        values, indices, sums = run(data)
        assert_same_bits(values, np.take_along_axis(data, order_along(data, axis, True), axis))
        assert_same_bits(indices, order_along(data, axis, False).astype("int32"))
        assert_same_bits(sums, np.cumsum(data, axis, "int64"))


@pytest.mark.parametrize("dtype", KEY_TYPES)
def test_every_type(compiled, dtype):
    x = make("special", (3, 20_000), dtype)
    values, indices = compiled(program(lambda _, x: op.topk(x, 9), x), ["topk_axis"])(x)
    order = reference.argsort(x, True)[:, :9]
    assert_same_bits(indices, order.astype("int32"))
    assert_same_bits(values, np.take_along_axis(x, order, -1))


@pytest.mark.parametrize(("k", "kept"), [(3, 3), (0, 11), (50, 11)])
@pytest.mark.parametrize("wanted", ["values", "indices"])
def test_topk_options(compiled, wanted, k, kept):
    x = make("few", (11, 4), "float32")
    module = program(lambda _, x: op.topk(x, k, 0, wanted, largest=False, dtype="int64"), x)
    order = order_along(x, 0, False)[:kept]
    result = compiled(module, [f"{'topk' if k else 'sort'}_axis_{wanted}"])(x)
    assert_same_bits(result, order if wanted == "indices" else np.take_along_axis(x, order, 0))


def test_an_index_type_that_we_lack_is_a_cast(compiled):
    x = make("normal", (4, 9), "float32")
    run = compiled(program(lambda _, x: op.argsort(x, dtype="uint8"), x), ["sort_axis_indices"])
    assert_same_bits(run(x), reference.argsort(x).astype("uint8"))


def test_flat_exclusive_cumsum(compiled):
    x = make("normal", (4, 9), "int64")
    run = compiled(program(lambda _, x: op.cumsum(x, exclusive=True), x), ["sum_scan_axis"])
    assert_same_bits(run(x), np.cumsum(x) - x.ravel())


def test_argsort_and_gather_are_one_sort(compiled):
    x = make("normal", (4, 100), "float32")

    def body(emit, x, y):
        order = emit(op.argsort(x, -1, True, "int64"))
        return op.gather_elements(x, order, 1), op.gather_elements(y, order, 1), order

    module = program(body, x, x)
    assert DispatchThrust()(module).script().count("gather_elements") == 1
    values, other, order = compiled(module, ["sort_axis"])(x, -x)
    assert_same_bits(order, reference.argsort(x, True))
    assert_same_bits(values, np.take_along_axis(x, order, 1))
    assert_same_bits(other, -values)


def test_a_gather_after_a_write_sees_it(device):
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType([5], "float32"))
    with builder.function("main", [x], pure=False):
        order = builder.emit(op.argsort(x, dtype="int64"))
        fill = relax.ExternFunc("tvm.contrib.thrust.math.fill")
        builder.emit(
            relax.Call(fill, [x, tvm.tirx.IntImm("int64", 7)], None, [relax.TupleType([])])
        )
        builder.emit_func_output(op.gather_elements(x, order, 0))
    run = machine_for(compile_for(device, builder.get()), device)
    assert run(np.float32([3, 1, 4, 1, 5])).tolist() == [7] * 5


def test_a_shape_known_only_by_its_rank(compiled):
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType(ndim=2, dtype="float32"))
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(op.sort(x, 0)))
    data = make("normal", (6, 3), "float32")
    assert_same_bits(compiled(builder.get(), ["sort_axis_values"])(data), np.sort(data, 0))


@pytest.mark.parametrize("dynamic", [False, True])
def test_concat_where_it_pays_or_on_request(compiled, dynamic):
    arrays = [make("normal", (9, 1 + i % 3), "float32", i) for i in range(16)]

    def joined(count, prepare=lambda x: x):
        return program(
            lambda _, *xs: op.concat([prepare(x) for x in xs], 1), *arrays[:count], dynamic=dynamic
        )

    assert_same_bits(compiled(joined(16), ["concat_axis"])(*arrays), np.concatenate(arrays, 1))
    for module in (joined(2), joined(16, op.negative)):
        tvm.ir.assert_structural_equal(DispatchThrust()(module), module)
    run = compiled(
        joined(2), ["concat_axis"], relax_pipeline=relax.get_pipeline("thrust", concat=True)
    )
    assert_same_bits(run(*arrays[:2]), np.concatenate(arrays[:2], 1))


def test_what_we_cannot_take_goes_to_tvm(compiled):
    x = np.float32([[1.5, 2, 3], [4, 5, 6]])
    module = program(lambda _, x: (op.cumsum(x, 0, "int32"), op.cumprod(x, 1)), x)
    sums, products = compiled(module, [])(x)
    assert sums.tolist() == [[1, 2, 3], [5, 7, 9]]
    assert_same_bits(products, np.cumprod(x, 1))


@pytest.mark.parametrize("place", [CPU, CUDA], ids=str)
def test_without_the_flag_nothing_changes(place):
    module = program(lambda _, x: (op.sort(x), op.cumsum(x, 1)), np.zeros((4, 9), "float32"))
    assert calls_in(compile_for(place, module, thrust=False)) == []
    named = compile_for(place, module, thrust=False, relax_pipeline="thrust")
    assert calls_in(named) == ["sort_axis_values", "sum_scan_axis"]


def test_a_pipeline_that_calls_dispatch_sort_scan_itself():
    from tvm.relax.backend.dispatch_sort_scan import DispatchSortScan

    module = program(lambda _, x: op.topk(x, 2), np.zeros((4, 9000), "float32"))
    with target_for(CUDA):
        assert "tvm.contrib.thrust.topk_axis" in DispatchSortScan()(module).script()


def test_memory_planning_reuses_the_workspace():
    x = np.zeros((4, 90_000), "float32")
    module = DispatchThrust()(program(lambda _, x: op.sort(op.cumsum(op.sort(x), 1)), x))
    for name in (
        "ToNonDataflow",
        "RemovePurityChecking",
        "CallTIRRewrite",
        "StaticPlanBlockMemory",
    ):
        module = getattr(relax.transform, name)()(module)
    size = ranking.scratch_bytes(*x.shape, 4)
    lines = [line for line in module.script().splitlines() if str(size) in line]
    assert sum("alloc_storage" in line for line in lines) == 1
    assert sum("memory.alloc_tensor" in line for line in lines) == 2


@pytest.mark.needs("torch")
def test_a_module_exported_from_pytorch(compiled):
    import torch
    from tvm.relax.frontend.torch import from_exported_program

    class Model(torch.nn.Module):
        def forward(self, x):
            values, order = torch.sort(x, dim=1, descending=True)
            best = torch.topk(torch.cat([x, -x], 1), 5)
            return values, order, best.values, best.indices, torch.cumsum(values, 0)

    x = torch.randperm(1200, generator=torch.manual_seed(0)).reshape(4, 300) + 1.0
    module = from_exported_program(torch.export.export(Model(), (x,)))
    results = compiled(module, ["sort_axis", "topk_axis", "sum_scan_axis"])(x.numpy())
    for result, expected in zip(results, Model()(x), strict=True):
        assert_same_bits(result, expected.numpy())


@pytest.mark.parametrize("dynamic", [False, True])
def test_median(compiled, dynamic):
    x = np.float32([[3, 9, 5, 7], [8, 1, 1, 2], [0, np.nan, 4, np.nan]])
    module = program(lambda _, x: op.median(x, 1), x, dynamic=dynamic)
    run = compiled(module, ["kthvalue", "topk_axis"])
    np.testing.assert_equal(run(x), [[5, 1, np.nan], [2, 2, 1]])
    x = x[:2].astype("int32")
    module = program(lambda _, x: op.median(x, keepdims=True), x, dynamic=dynamic)
    assert compiled(module, ["kthvalue"])(x).tolist() == [[3]]


@pytest.mark.parametrize("dynamic", [False, True])
def test_bucketize(compiled, dynamic):
    x, edges = np.float32([[0.5, 2, np.nan], [-np.inf, 7, 1]]), np.int32([1, 2, 2, 5])
    module = program(lambda _, x, e: op.bucketize(x, e, True, True), x, edges, dynamic=dynamic)
    places = compiled(module, ["searchsorted"])(x, edges)
    assert places.dtype == "int32" and places.tolist() == [[0, 3, 4], [0, 4, 1]]


@pytest.mark.parametrize("dynamic", [False, True])
def test_segments_selection_and_search(compiled, dynamic):
    from tvm_thrust import relax as ours

    def body(_, x, offsets):
        return (
            ours.argsort(x, offsets=offsets),
            ours.topk(x, 2, offsets=offsets).indices,
            ours.topk(x, 2, valid_start=3).indices,
            ours.kthvalue(x, 2, offsets=offsets).indices,
            ours.searchsorted([1, 4], x),
        )

    x, offsets = np.float32([5, 3, 9, 1, 1, 0]), np.int64([0, 2, 2, 5])
    run = compiled(program(body, x, offsets, dynamic=dynamic), ["by_plan"] * 4 + ["searchsorted"])
    expected = [
        [1, 0, 3, 4, 2, 5],
        [[0, 1], [-1, -1], [2, 3]],
        [3, 4],
        [0, -1, 4],
        [2, 1, 2, 0, 0, 0],
    ]
    assert [y.tolist() for y in run(x, offsets)] == expected


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("dtype", "most"), [("int8", 128), ("float16", 2049), ("bfloat16", 257)])
def test_an_index_type_must_hold_the_row(device, dtype, most, dynamic):
    def top(x):
        module = program(
            lambda _, x: op.topk(x, 2, ret_type="indices", dtype=dtype), x, dynamic=dynamic
        )
        return machine_for(compile_for(device, module), device)(x).tolist()

    assert top(np.arange(most, dtype="float32")) == [most - 1, most - 2]
    with pytest.raises(
        (ValueError, RuntimeError), match=f"{dtype} cannot index a row of over {most}"
    ):
        top(np.arange(most + 1, dtype="float32"))


@pytest.mark.parametrize("dynamic", [False, True])
def test_unique_along_an_axis(dynamic):
    """Slices of unknown size are left to TVM, whose kernel runs only on the CPU."""
    x = np.float32([[1, 1, 2], [3, 3, 4]])
    built = compile_for(CPU, program(lambda _, x: op.unique(x, axis=1), x, dynamic=dynamic))
    assert machine_for(built, CPU)(x).tolist() == [[1, 2], [3, 4]]
    assert ("unique" in calls_in(built)) != dynamic


def test_a_loop_on_the_host_over_gpu_memory_is_refused():
    x, boxes = np.ones((1, 2, 8, 8), "float32"), np.ones((3, 5), "float32")
    pooled = program(lambda _, x, b: relax.op.vision.roi_align(x, b, (2, 2), 1.0), x, boxes)
    put = program(lambda _, x, i: relax.op.index_put(x, [i], x), x[0, 0, 0], np.arange(8))
    for name, module in {"roi_align": pooled, "index_put": put}.items():
        with pytest.raises(ValueError, match=f"no GPU kernel for {name}"):
            compile_for(CUDA, module)
