"""Calls the plugin from TIR: a top-k of each row, then a loop over its result."""

import numpy as np
import tvm
from tvm.script import tirx as T


@T.prim_func
def margin(
    scores: T.Buffer((4, 1000), "float32"),
    best: T.Buffer((4, 2), "float32"),
    where: T.Buffer((4, 2), "int32"),
    gaps: T.Buffer((4,), "float32"),
):
    T.call_packed("tvm.contrib.thrust.topk", scores, best, where, 0)
    for row in range(4):
        gaps[row] = best[row, 0] - best[row, 1]


def main() -> None:
    scores = np.random.default_rng(0).random((4, 1000), np.float32)
    outputs = [((4, 2), "float32"), ((4, 2), "int32"), ((4,), "float32")]
    best, where, gaps = (tvm.runtime.empty(*output) for output in outputs)
    tvm.compile(margin, "llvm")(tvm.runtime.tensor(scores), best, where, gaps)
    np.testing.assert_array_equal(gaps.numpy(), np.diff(np.sort(scores))[:, -1])
    print(f"winners {where.numpy()[:, 0]} lead by {gaps.numpy()}")


if __name__ == "__main__":
    main()
