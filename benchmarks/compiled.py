"""Compiled Relax programs, with and without ``libs=["thrust"]``."""

from collections.abc import Callable, Iterator

import numpy as np
import tvm
from tvm import relax
from tvm.relax import op

from . import timing

SHAPE = (64, 128_256)


def _top_p(emit: Callable, logits: relax.Var) -> relax.Expr:
    probabilities = emit(op.nn.softmax(logits))
    order = emit(op.argsort(probabilities, descending=True))
    return relax.Tuple([op.cumsum(op.gather_elements(probabilities, order, 1), 1), order])


def _top_k(_emit: Callable, logits: relax.Var) -> relax.Expr:
    return op.topk(logits, 50)


def run() -> Iterator[timing.Result]:
    gpu = tvm.cuda()
    logits = tvm.runtime.tensor(3 * np.random.default_rng(0).standard_normal(SHAPE, "f4"), gpu)
    for case, body in (("top-p sampler", _top_p), ("top-k, k = 50", _top_k)):
        builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType(SHAPE, "float32"))
        with builder.function("main", [x]):
            with builder.dataflow():
                result = builder.emit_output(body(builder.emit, x))
            builder.emit_func_output(result)

        times, answers = {}, []
        for name, libs in (("ours", ["thrust"]), ("TVM alone", [])):
            arch = "sm_" + gpu.compute_version.replace(".", "")
            target = tvm.target.Target({"kind": "cuda", "arch": arch, "libs": libs})
            machine = relax.VirtualMachine(tvm.compile(builder.get(), target), gpu)
            answers.append([tensor.numpy() for tensor in machine["main"](logits)])
            timer = machine.time_evaluator("main", gpu, number=20, repeat=timing.TIMINGS)
            times[name] = timer(logits).median * 1e6
        np.testing.assert_allclose(answers[0][0], answers[1][0], rtol=1e-4)
        np.testing.assert_array_equal(answers[0][1], answers[1][1])
        yield {"op": "compiled", "case": case, "us": times}
