"""The CPU back end beside NumPy, PyTorch, TVM and ONNX Runtime.

Argsort and top-k are timed as packed calls into ready outputs, as TVM's are, and from Python.
"""

from collections.abc import Callable, Iterator

import numpy as np
import onnx
import onnxruntime
import torch
import tvm
import tvm_thrust

from . import layouts, timing
from .detection import make_scene
from .ranking import packed
from .sampling import make_sampling
from .workloads import CASES

SHAPES = [(65536, 16), (4096, 256), (1024, 1000), (64, 16384), (8, 128256)] + [
    (1, length) for length in (16, 256, 1000, 16384, 128256, 1 << 20, 1 << 22)
]


def _time(op: str, case: str, calls: dict[str, Callable[[], object]]) -> timing.Result:
    return {"op": op, "case": case, "us": timing.in_turns(calls)}


def _ranking(rows: int, length: int) -> Iterator[timing.Result]:
    x = np.random.default_rng(0).standard_normal((rows, length), np.float32)
    k = min(50, length // 4) if length > 256 else min(8, length // 4)
    order = np.argsort(x, kind="stable")
    np.testing.assert_array_equal(tvm_thrust.argsort(x), order)
    np.testing.assert_array_equal(tvm_thrust.topk(x, k, largest=False).indices, order[:, :k])

    as_torch, as_tvm = torch.from_numpy(x), tvm.runtime.tensor(x)
    indices = tvm.runtime.empty(x.shape, "int64")
    best = [tvm.runtime.empty((rows, k), dtype) for dtype in ("float32", "int64")]
    argsort, topk = (tvm.get_global_func(f"tvm.contrib.sort.{f}") for f in ("argsort", "topk"))
    our_sort, our_topk = packed("sort"), packed("topk")

    def numpy_topk() -> tuple[np.ndarray, np.ndarray]:
        some = np.argpartition(x, k - 1)[:, :k]
        chosen = np.take_along_axis(some, np.argsort(np.take_along_axis(x, some, 1)), 1)
        return np.take_along_axis(x, chosen, 1), chosen

    sorts = {
        "ours": lambda: our_sort(as_tvm, None, indices, True),
        "ours from Python": lambda: tvm_thrust.argsort(x),
        "NumPy": lambda: np.argsort(x),
        "PyTorch": lambda: torch.argsort(as_torch),
        "TVM": lambda: argsort(as_tvm, indices, -1, True),
    }
    yield _time("argsort", f"{rows} x {length}", sorts)
    topks = {
        "ours": lambda: our_topk(as_tvm, *best, True),
        "ours from Python": lambda: tvm_thrust.topk(x, k, largest=False),
        "NumPy": numpy_topk,
        "PyTorch": lambda: torch.topk(as_torch, k, largest=False),
        "TVM": lambda: topk(as_tvm, *best, k, -1, "both", True),
    }
    yield _time("topk", f"{rows} x {length}, k = {k}", topks)


def _concat(case: dict) -> timing.Result:
    shapes = [group["shape"] for group in case["inputs"] for _ in range(group["repeat"])]
    arrays = [torch.randn(shape).numpy().astype(case["dtype"]) for shape in shapes]
    calls = {
        "ours": lambda: tvm_thrust.concat(arrays, case["axis"]),
        "NumPy": lambda: np.concatenate(arrays, case["axis"]),
    }
    np.testing.assert_array_equal(calls["ours"](), calls["NumPy"]())
    return _time("concat", case["name"], calls)


def _nms(case: dict) -> timing.Result:
    boxes, scores = (tensor.numpy() for tensor in make_scene(case, "cpu"))
    iou, limit = case["iou_threshold"], case["max_output"]
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 11]>
        nms (float[B, N, 4] boxes, float[B, C, N] scores) => (int64[K, 3] kept)
            <int64[1] limit = {{{limit}}}, float[1] iou = {{{iou}}}>
        {{ kept = NonMaxSuppression(boxes, scores, limit, iou) }}""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    calls = {
        "ours": lambda: tvm_thrust.nms(boxes, scores, iou, max_output=limit).indices,
        "ONNX Runtime": lambda: session.run(None, {"boxes": boxes, "scores": scores})[0],
    }
    ours = calls["ours"]()
    np.testing.assert_array_equal(ours[ours >= 0], calls["ONNX Runtime"]()[:, 2])
    return _time("nms", case["name"], calls)


def _unlimited_nms(count: int) -> timing.Result:
    scene = {"batch": 1, "boxes": count, "objects": count // 2, "side": 100 * count**0.5}
    boxes, scores = (tensor.numpy() for tensor in make_scene(scene, "cpu"))
    calls = {"ours": lambda: tvm_thrust.nms(boxes, scores, 0.5)}
    return _time("unlimited", f"{count} boxes, spread out", calls)


def _nms_by_ids(count: int, ids: int) -> timing.Result:
    scene = {"batch": 1, "boxes": count, "objects": count // 8}
    boxes, scores = (tensor.numpy().squeeze() for tensor in make_scene(scene, "cpu"))
    labels = np.random.default_rng(0).integers(ids, size=count)
    groups = [(boxes[labels == i], scores[labels == i]) for i in range(ids)]
    calls = {
        "ours": lambda: tvm_thrust.nms(boxes, scores, 0.5, class_ids=labels).count,
        "our loop over the ids": lambda: sum(tvm_thrust.nms(*g, 0.5).count for g in groups),
    }
    assert len({int(call()) for call in calls.values()}) == 1
    return _time("unlimited", f"{count} boxes, {ids} ids", calls)


def _sample(case: dict) -> timing.Result:
    sampling = make_sampling(case, False, "cpu")
    sampling.check_both()
    (x,) = sampling.inputs[0]
    calls = {"ours": lambda: sampling.ours(x), "PyTorch": lambda: sampling.pytorch(x)}
    return _time("sample", case["name"], calls)


def _layout(case: layouts.Case) -> timing.Result:
    operation, (ours, xs) = layouts.OPERATIONS[case.op], layouts.prepare(case, "cpu")
    out, array = operation.pytorch(case.axis, *xs), xs[0].numpy()
    # The peers get ready outputs too, since touching new memory can cost more than the sums.
    calls = {
        "ours": lambda: ours(*xs),
        "NumPy": lambda: getattr(np, case.op)(array, case.axis, out=out.numpy()),
        "PyTorch": lambda: getattr(torch, case.op)(xs[0], case.axis, out=out),
    }
    return _time(case.op, str(case), calls)


def _values_only(rows: int, length: int) -> timing.Result:
    x = np.random.default_rng(0).standard_normal((rows, length), np.float32)
    out, sort = np.empty_like(x), packed("sort")

    def in_numpy() -> None:
        out[...] = x
        out.sort()

    calls = {"ours": lambda: sort(x, out, None, True), "NumPy": in_numpy}
    calls["ours"]()
    np.testing.assert_array_equal(out, np.sort(x))
    return _time("values", f"{rows} x {length}", calls)


def _presorted() -> Iterator[timing.Result]:
    rng = np.random.default_rng(0)
    keys = np.sort(rng.integers(1 << 40, size=1 << 21))
    kinds = {
        "ascending": keys,
        "descending": keys[::-1].copy(),
        "four runs": np.sort(rng.permutation(keys).reshape(4, -1)).ravel(),
        "a few appended": np.append(keys, rng.choice(keys, 100)),
    }
    for kind, x in kinds.items():
        calls = {
            "ours": lambda x=x: tvm_thrust.argsort(x),
            "NumPy": lambda x=x: np.argsort(x, kind="stable"),
        }
        np.testing.assert_array_equal(calls["ours"](), calls["NumPy"]())
        yield _time("presorted", f"2M int64, {kind}", calls)


def run() -> Iterator[timing.Result]:
    for shape in SHAPES:
        yield from _ranking(*shape)
    yield from (_values_only(*shape) for shape in SHAPES if shape[0] * shape[1] > 1e5)
    yield _values_only(1, 1 << 24)
    yield from _presorted()
    for op in ("cumsum", "sum"):
        for dtype in ("float32", "float64"):
            yield from (_layout(layouts.Case(op, *axis, dtype=dtype)) for axis in layouts.AXES)
    yield from map(_concat, CASES["concat"])
    yield from map(_nms, CASES["nms"])
    yield from map(_unlimited_nms, (10_000, 100_000, 1_000_000))
    yield _nms_by_ids(100_000, 80)
    yield from map(_sample, (case for case in CASES["sample"] if case["shape"][0] <= 64))
