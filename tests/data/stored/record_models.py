"""Records the packed calls that a release's compiled models make: record_models.py NAME

Run it with that release on the path. It compiles one small model for each kind of call, runs it on
the CPU, and writes NAME.json with the arguments and NAME.npz with the tensors that they refer to.
"""

import ctypes
import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import tvm
import tvm_thrust.relax
import tvm_thrust.te
from tvm import relax
from tvm.relax import op
from tvm_thrust._native import PREFIX, library

sys.path.insert(0, str(Path(__file__).parents[2] / "support"))
from programs import program

calls, tensors, given, kept = [], {}, set(), []


def array_of(tensor):
    """TE passes a bare pointer, which cannot be exported through DLPack."""
    dtype, shape = np.dtype(str(tensor.dtype)), tuple(tensor.shape)
    memory = ctypes.string_at(tensor.data_ptr(), int(np.prod(shape)) * dtype.itemsize)
    return np.frombuffer(memory, dtype).reshape(shape)


def is_given(argument):
    return hasattr(argument, "__dlpack__") and array_of(argument).tobytes() in given


def describe(argument, is_input):
    if not hasattr(argument, "__dlpack__"):
        return argument
    array = array_of(argument)
    if array.dtype == np.uint8:
        return {"workspace": array.size}
    key = hashlib.sha256(repr((array.shape, array.dtype, array.tobytes())).encode()).hexdigest()[:8]
    tensors[key] = array
    return {"input" if is_input else "output": key}


def spy_on(name):
    function = tvm.get_global_func(name)

    def spy(*arguments):
        are_inputs = [is_given(x) or name.endswith("require_extent") for x in arguments]
        result = function(*arguments)
        calls.append([name.removeprefix(PREFIX), *map(describe, arguments, are_inputs)])
        return result

    tvm.register_global_func(name, spy, override=True)


def on_cpu(arrays, constants=()):
    # Fresh memory must not pass for an input, so the models' tensors are never freed.
    given.clear(), given.update(array.tobytes() for array in (*arrays, *constants))
    kept.extend(placed := [tvm.runtime.tensor(array) for array in arrays])
    return placed


def run(module, *arrays, constants=()):
    built = tvm.compile(module, "llvm", relax_pipeline=relax.get_pipeline("thrust", concat=True))
    relax.VirtualMachine(built, tvm.cpu(), "naive")["main"](*on_cpu(arrays, constants))


def run_relax(body, *arrays):
    run(program(lambda _, *xs: body(*xs), *arrays), *arrays)


def run_te(body, *arrays):
    inputs = [tvm.te.placeholder(array.shape, array.dtype.name) for array in arrays]
    outputs = list(body(*inputs))
    results = [tvm.runtime.tensor(np.full([*map(int, y.shape)], 77, str(y.dtype))) for y in outputs]
    tvm.compile(tvm.te.create_prim_func(inputs + outputs), "llvm")(*on_cpu(arrays), *results)


rng = np.random.default_rng(0)
# Long enough for a workspace on CUDA, and periodic so that it compresses.
LONG = np.float32(np.arange(2 * 4200).reshape(2, 4200) * 37 % 101) / 16
SHORT = np.float32(rng.integers(-9, 9, (4, 6)))
CORNERS = np.float32(rng.integers(0, 12, (2, 20, 2)))
BOXES, SCORES = np.concatenate([CORNERS, CORNERS + 8], 2), rng.random((2, 3, 20), "float32")
TABLE = np.concatenate([CORNERS[..., :1] % 2, SCORES[:, 0, :, None], BOXES], 2)
COUNTS, IDS = np.int32([6, 0, 3, 5]), np.arange(20) % 3


def record_the_first_operators():
    for x, axis in ((LONG, 1), (SHORT, 0)):
        run_relax(lambda x, axis=axis: op.sort(x, axis, True), x)
        run_relax(lambda x, axis=axis: op.argsort(x, axis), x)
        for k, wanted in ((3, "both"), (3, "values"), (3, "indices"), (0, "both")):
            run_relax(lambda x, options=(k, axis, wanted): op.topk(x, *options), x)
        run_relax(lambda x, axis=axis: op.cumsum(x, axis, "int64", axis == 0), np.int32(x))
    run_relax(lambda x: op.cumsum(x, 1), np.int8(SHORT * 14))
    run_relax(lambda x, y: op.concat([x, y], 1), SHORT, SHORT[:, :2].copy())
    limits = np.array(4), np.array(0.4, "float32"), np.array(0.2, "float32")
    for style in ("onnx", "tensorflow"):
        nms = op.vision.all_class_non_max_suppression
        run_relax(lambda *xs, nms=nms, style=style: nms(*xs, style), BOXES, SCORES, *limits)
    run_relax(lambda x: op.vision.get_valid_counts(x, 0.3), TABLE)
    places = np.int32([20, 12]), np.tile(np.arange(20, dtype="int32"), (2, 1))
    run_relax(lambda *xs: op.vision.non_max_suppression(*xs, iou_threshold=0.4), TABLE, *places)
    run_te(lambda x: tvm_thrust.te.sort(x, 0), SHORT)
    run_te(tvm_thrust.te.sort_nms, SHORT, COUNTS)
    run_te(lambda x, y: [tvm_thrust.te.concat([x, y])], SHORT, SHORT[:1])
    run_te(lambda x: [tvm.topi.gpu.sort_thrust(x)], SHORT)


def record_the_later_operators():
    import onnx
    import torch
    from tvm.relax.frontend.onnx import from_onnx as by_tvm
    from tvm_thrust import frontend, math
    from tvm_thrust import torch as stand_ins

    ours, uniform, top_p = tvm_thrust.relax, np.float32([0.3, 0.8]), np.float32([0.9, 0.5])
    run_relax(lambda x, u, p: ours.sample(x, u, top_k=50, top_p=p), LONG, uniform, top_p)
    run_relax(lambda x, rows: ours.sample(x, seed=7, offset=3, rows=rows), LONG, np.int32([1, 0]))
    run_relax(lambda x: ours.probabilities(x, temperature=0.7, min_p=0.2), LONG)
    draws = np.float32([[0.3], [0.8]]), np.int64([[1], [0]])
    run_relax(op.multinomial_from_uniform, LONG / LONG.sum(1, keepdims=True), *draws)
    run_relax(lambda *xs: tuple(ours.detect(*xs, 0.4, 0.2, 9)), BOXES, SCORES)
    run_relax(op.nonzero, SHORT // 8)
    run_relax(lambda x: op.unique(x, True, True, True, True), SHORT)

    # TVM's importer needs an NMS that keeps everything, or the plugin's check of its length raises.
    for importer, limit, iou in ((frontend.from_onnx, 3, 0.5), (by_tvm, 20, 1.0)):
        text = f"""<ir_version: 8, opset_import: ["": 17]>
            g (float[2, 20, 4] b, float[2, 3, 20] s) => (int64[N] y)
            <int64[1] m = {{{limit}}}, float[1] i = {{{iou}}}, float t = {{0}},
             int64[1] all = {{-1}}>
            {{ n = NonMaxSuppression(b, s, m, i, t) y = Reshape(n, all) }}"""
        constants = np.array(limit), np.float32(iou), np.float32(0)
        run(importer(onnx.parser.parse_model(text)), BOXES, SCORES, constants=constants)

    def run_torch(body, *arrays):
        model = type("Model", (torch.nn.Module,), {"forward": lambda _, xs: body(*xs)})()
        exported = torch.export.export(model, (tuple(map(torch.from_numpy, arrays)),))
        run(frontend.from_exported_program(exported), *arrays)

    def counted(x, counts):
        best = (tvm_thrust.topk(x, 4, valid_count=counts, pad=pad) for pad in (False, True))
        return *best, tvm_thrust.sort(x, -1, True, counts), tvm_thrust.argsort(x, -1, False, counts)

    def boxed(boxes, scores, ids):
        kept = (tvm_thrust.nms(boxes, scores, 0.4, class_ids=classes) for classes in (None, ids))
        return (
            *kept,
            stand_ins.nms(boxes, scores, 0.4),
            stand_ins.batched_nms(boxes, scores, ids, 0.4),
        )

    def tensor_math(x, row):
        reduced = (reduce(x, 1) for reduce in (math.sum, math.mean, math.prod))
        moved = math.transpose(x, (1, 0)), math.add_rowwise(x, row), math.axpy(2.0, x, x)
        products = math.gemm(x, x, transpose_b=True), math.gemv(x, row)
        return *reduced, *moved, *products, math.renorm(x, 2.0, 0, 5.0)

    run_torch(counted, SHORT, COUNTS)
    run_torch(boxed, BOXES[0], SCORES[0, 0], IDS)
    run_torch(tensor_math, SHORT, SHORT[1] + 1)


if __name__ == "__main__":
    for name in library.names():
        spy_on(name)
    record_the_first_operators()
    if hasattr(tvm_thrust.relax, "sample"):
        record_the_later_operators()
    stem = Path(__file__).parent / sys.argv[1]
    lines = [json.dumps(call) for call in calls if call[0] != "workspace_size"]
    stem.with_suffix(".json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
    np.savez_compressed(stem.with_suffix(".npz"), **tensors)
