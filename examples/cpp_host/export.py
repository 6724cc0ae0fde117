"""Compiles a top-3 of five floats, and exports it to the given path for main.cc to run."""

import sys

import tvm
from tvm import relax

scores = relax.Var("scores", relax.TensorType([5], "float32"))
builder = relax.BlockBuilder()
with builder.function("main", [scores]):
    builder.emit_func_output(relax.op.topk(scores, 3, ret_type="indices"))
target = tvm.target.Target({"kind": "llvm", "libs": ["thrust"]})
tvm.compile(builder.get(), target).export_library(sys.argv[1])
