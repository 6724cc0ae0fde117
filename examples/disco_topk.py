"""An exact global top-k of a vocabulary that is sharded over Disco workers.

Each of the k best overall is among the k best of its own shard. Joining the shards' winners in
shard order keeps ties in vocabulary order, so a second top-k gives exactly the global answer.
"""

import importlib
import tempfile
from pathlib import Path

import numpy as np
import tvm
import tvm_thrust
from tvm import relax
from tvm.runtime.disco import ProcessSession

WORKERS, BATCH, SHARD, K = 2, 4, 25_000, 20


def export_local_topk(path: Path) -> None:
    logits = relax.Var("logits", relax.TensorType([BATCH, SHARD], "float32"))
    builder = relax.BlockBuilder()
    with builder.function("main", [logits]):
        builder.emit_func_output(relax.op.topk(logits, K, dtype="int64"))
    target = tvm.target.Target({"kind": "llvm", "libs": ["thrust"]})
    tvm.compile(builder.get(), target).export_library(str(path))


def main() -> None:
    # TVM's wheel binds Disco's functions before it has loaded the library that defines them.
    importlib.reload(importlib.import_module("tvm.runtime.disco._ffi_api"))
    logits = np.random.default_rng(0).standard_normal((BATCH, WORKERS * SHARD), np.float32).round(1)
    session = ProcessSession(num_workers=WORKERS)
    with tempfile.TemporaryDirectory() as folder:
        # Each worker imports tvm, which loads the plugin.
        export_local_topk(path := Path(folder) / "topk.so")
        module = session.load_vm_module(str(path), device=tvm.cpu())
        shards = session.empty((BATCH, SHARD), "float32", device=tvm.cpu())
        for worker, shard in enumerate(np.split(logits, WORKERS, axis=1)):
            shards.debug_copy_from(worker, np.ascontiguousarray(shard))
        pair = module["main"](shards)

        # With NCCL this would be `session.allgather`; CPU workers have no collectives.
        item = session.get_global_func("ffi.ArrayGetItem")
        values, tokens = (
            [item(pair, field).debug_get_from_remote(worker).numpy() for worker in range(WORKERS)]
            for field in range(2)
        )
    # Freeing the session stops its workers. After a `shutdown`, that would write to closed pipes.
    del module, shards, pair, item, session

    tokens = tvm_thrust.concat([local + i * SHARD for i, local in enumerate(tokens)], axis=1)
    winners = tvm_thrust.topk(tvm_thrust.concat(values, axis=1), K).indices
    best = np.take_along_axis(tokens, winners, axis=1)
    np.testing.assert_array_equal(best, np.argsort(-logits, kind="stable")[:, :K])
    print(f"the global top {K} is exact; each row's best token: {best[:, 0]}")


if __name__ == "__main__":
    main()
