"""The workspace that each operation declares is small, and on CUDA it is enough."""

from types import SimpleNamespace

import numpy as np
import pytest
from devices import packed, traced
from reference import make
from tvm_thrust._ops import (
    compaction,
    detect,
    kthvalue,
    nms,
    nms_records,
    ranking,
    sample,
    scan,
    searchsorted,
)

MIB = 1 << 20


def planned(body, shape, dynamic):
    """The bytes of the workspace in a lowered Relax program, when its input has `shape`."""
    import tvm
    from programs import program
    from tvm_thrust.relax import DispatchThrust

    x = SimpleNamespace(shape=shape, dtype=np.dtype("float32"))
    main = DispatchThrust()(program(lambda _, x: body(tvm.relax.op, x), x, dynamic=dynamic))["main"]
    (size,) = main.body.blocks[0].bindings[0].var.ty.fields[-1].shape.values
    if not dynamic:
        return int(size)
    extents = dict(zip(map(str, main.params[0].ty.shape.values), shape, strict=True))
    return eval(str(size), {"T": SimpleNamespace(int64=int, min=min)} | extents)


@pytest.mark.needs("tvm")
@pytest.mark.parametrize("dynamic", [False, True])
def test_what_relax_plans(dynamic):
    shape = (128, 128_256)
    assert planned(lambda op, x: op.topk(x, 50), shape, dynamic) <= 8 * MIB
    assert planned(lambda op, x: op.cumsum(x, 1), shape, dynamic) <= MIB
    for shape in ((128, 128_256), (3, 2049), (1, 1 << 26)):
        assert planned(lambda op, x: op.argsort(x), shape, dynamic) <= 2.5 * 4 * np.prod(shape)


def allocations(device, call):
    """Make a declared call with the workspace that it declares."""
    dtype = call.inputs[0].dtype
    outputs = [device.poisoned(shape, own or dtype) for shape, own in call.outputs]
    workspace = device.poisoned((call.workspace(),), "uint8", skew=1)
    arguments = *call.inputs, *outputs, *call.options, workspace, *call.extras
    events = traced(lambda: packed(call.function)(*arguments))
    device.synchronize()
    return events.count("allocation")


DTYPES = ["uint8", "float16", "float32", "float64"]
SHAPES = [(9, 2048), (1, 2049), (1, 9000), (70, 17_000), (1, 151_936), (40, 128_256), (1, 1 << 20)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_selecting_allocates_nothing(cuda, is_hopper, shape, dtype):
    if not is_hopper and shape[1] >= 1 << 20:
        pytest.skip("with less shared memory, so long a row is sorted")
    data = cuda.put(make("normal", shape, dtype))
    for k in (1, 50, 1024 if is_hopper else 256):
        assert allocations(cuda, ranking.TopK(data, k).call()) == 0, k


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_sorting_allocates_nothing(cuda, is_hopper, shape, dtype):
    if not is_hopper and shape[1] >= 1 << 20 and dtype == "float64":
        pytest.skip("with less shared memory this takes the radix tier, which exceeds its plan")
    data = cuda.put(make("normal", shape, dtype))
    for k in (None, 1025, 2048):
        assert (
            allocations(cuda, (ranking.Sort(data) if k is None else ranking.TopK(data, k)).call())
            == 0
        ), k
    if shape[0] == 1:
        assert allocations(cuda, compaction.Unique(data).call()) == 0


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_scan_nonzero_and_sampler_allocate_nothing(cuda, shape, dtype):
    data = cuda.put(make("normal", shape, dtype))
    assert allocations(cuda, scan.Cumsum(data, dtype="float64").call()) == 0
    assert allocations(cuda, compaction.Nonzero(data, 9).call()) == 0
    if "16" in dtype or "32" in dtype:
        assert allocations(cuda, sample.Probabilities(data, top_p=0.9).call()) == 0
        for n in (20, 2000):
            assert allocations(cuda, sample.Logprobs(data, n=n, top_p=0.9).call()) == 0


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("shape", [(1, 1 << 21), (100, 30_000)])
def test_looking_for_few_digits_allocates_nothing(cuda, is_hopper, shape, dtype):
    if not is_hopper and shape[0] == 1:
        pytest.skip("with less shared memory this takes the radix tier, which exceeds its plan")
    assert allocations(cuda, ranking.Sort(cuda.put(make("normal", shape, dtype))).call()) == 0


def test_rows_are_set_aside_only_if_the_workspace_has_room(cuda):
    """Earlier releases compiled models with room for the summaries alone."""
    data = cuda.put(make("normal", (40, 128_256), "float32"))
    call, out = sample.Sample(data, top_p=0.9, seed=1).call(), cuda.poisoned((40,), "int64")
    tokens = []
    for size, events in (
        (call.workspace(), ["summarised", "deferred"]),
        (40 * (251 * 80 + 48) + 3 * 128, ["summarised"]),
    ):
        arguments = call.arguments([out], cuda.poisoned((size,), "uint8"))
        assert traced(lambda given=arguments: packed("sample")(*given)) == events
        tokens.append(out.numpy().tolist())
    assert tokens[0] == tokens[1]


@pytest.mark.parametrize("count", [3, 3000])
@pytest.mark.parametrize("length", [9, 9000])
def test_samples_with_their_own_seeds_allocate_nothing(cuda, length, count):
    data, rows = cuda.put(make("normal", (2, length), "float32")), cuda.put(np.arange(count) % 2)
    assert allocations(cuda, sample.Sample(data, seed=rows, rows=rows).call()) == 0


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("segments", [0, 1, 70, 100_000])
@pytest.mark.parametrize("length", [1, 2048, 9000, 16_385, 1 << 20])
def test_segments_allocate_nothing(cuda, length, segments, dtype):
    data = cuda.poisoned((length,), dtype)
    offsets = cuda.put(np.linspace(0, length, segments + 1).astype("int64"))
    assert allocations(cuda, ranking.Sort(data, offsets=offsets).call()) == 0
    assert allocations(cuda, kthvalue.KthValue(data, offsets=offsets).call()) == 0


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("length", [1, 128, 129, 65_536, 65_537, 131_073, 300_000, 2_100_000])
def test_selection_and_search_allocate_nothing(cuda, length, rows, dtype):
    data = cuda.poisoned((rows, length), dtype)
    assert allocations(cuda, kthvalue.KthValue(data).call()) == 0
    assert allocations(cuda, searchsorted.SearchSorted(data, data).call()) == 0


def test_other_axes_allocate_nothing(cuda):
    data = cuda.put(make("normal", (3, 20_000, 5), "float32"))
    for axis in (0, 1):
        assert allocations(cuda, ranking.Sort(data, axis).call()) == 0
        assert (
            allocations(cuda, ranking.TopK(data, 2, axis, index_dtype="int32").call("indices")) == 0
        )
        assert allocations(cuda, scan.Cumsum(data, axis).call()) == 0


@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("length", [1, 30_000])
def test_detection_allocates_nothing(cuda, length, dtype):
    boxes, scores, table = (
        cuda.put(make("normal", shape, dtype))
        for shape in ((2, length, 4), (2, 3, length), (2, length, 6))
    )
    ids, counts = cuda.put(np.zeros((2, length), "int32")), cuda.put(np.int32([length, 1]))
    options = nms_records.Suppression(-1, 9, 0.5, 0.0, 0.0, False, 2, 1, 0)
    for call in (
        nms.NMS(boxes, scores, ids, 0.5, 2.0, length, "int32").call(),
        nms.listed_nms(boxes, scores, (9, 0.5, 0.0), length, per_image=True),
        nms.NMS(boxes, scores, None, 0.5, 2.0, 9, "int32").call(),
        detect.Detect(boxes, scores, 0.5, 2.0, max_output=100).call(),
        detect.Detect(boxes, scores, 0.5, 2.0, max_per_class=3, max_output=100).call(),
        detect.Detect(boxes, scores, 0.5, 2.0, max_per_class=2000, max_output=9000).call(),
        detect.Detect(boxes, scores, 0.5, 2.0, 3, class_agnostic=True, max_output=100).call(),
        detect.Detect(boxes, scores, 0.5, 2.0, max_output=100, best_class=True).call(),
        detect.Detect(boxes, scores, 0.5, 2.0, 3, max_output=100, best_class=True).call(),
        nms_records.valid_boxes(table, 0.0, 1, 0),
        nms_records.table_nms(table, counts, ids, options),
    ):
        assert allocations(cuda, call) == 0, call.function
