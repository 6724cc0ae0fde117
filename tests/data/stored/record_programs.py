"""Saves a PyTorch program that calls each of a release's operators: record_programs.py NAME

Run it with that release on the path. It writes the exported NAME.pt2, the traced NAME.pt, and
NAME.results.npz with what they return. The exported program holds their inputs.
"""

import io
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import torch
import tvm_thrust as tt
from tvm_thrust import math
from tvm_thrust import torch as stand_ins


class Everything(torch.nn.Module):
    def forward(self, x, counts, boxes, scores):
        return (
            *tt.sort(x, 0, True),
            tt.argsort(x, valid_count=counts, index_dtype="int32"),
            *tt.topk(x, 4, valid_count=counts, pad=False),
            tt.topk(x, 4, valid_count=counts, pad=True).indices,
            tt.concat([x, x], 1),
            tt.cumsum((x * 14).to(torch.int8), 1),
            *tt.nms(boxes, scores, 0.4, 0.1, 5),
            stand_ins.nms(boxes[0], scores[0, 0], 0.4),
            *tt.detect(boxes, scores, 0.4, 0.2, 9),
            *tt.nonzero(x // 8),
            *tt.unique(x),
            tt.sample(x, seed=7, offset=3, top_k=counts, top_p=0.9),
            tt.probabilities(x, temperature=0.7, min_p=0.2),
            *(reduce(x, 1) for reduce in (math.sum, math.mean, math.prod)),
            math.transpose(x, (1, 0)),
            math.add_rowwise(x, x[0]),
            math.axpy(2.0, x, x),
            math.gemm(x, x, transpose_b=True),
            math.gemv(x, x[0]),
            math.renorm(x, 2.0, 0, 5.0),
        )


if __name__ == "__main__":
    torch.manual_seed(0)
    corners = torch.randint(12, (1, 20, 2)).float()
    x, counts = torch.randint(-9, 9, (4, 6)).float(), torch.tensor([6, 0, 3, 5])
    inputs = x, counts, torch.cat([corners, corners + 8], 2), torch.rand(1, 3, 20)
    stem = Path(__file__).parent / sys.argv[1]
    exported = torch.export.export(Everything(), inputs)
    for node in exported.graph.nodes:  # These would store the paths of the machine.
        node.meta.pop("stack_trace", None)
    torch.export.save(exported, stem.with_suffix(".pt2"))
    torch.jit.save(torch.jit.trace(Everything(), inputs), traced := io.BytesIO())
    with ZipFile(traced) as whole, ZipFile(stem.with_suffix(".pt"), "w") as kept:
        for name in (name for name in whole.namelist() if not name.endswith(".debug_pkl")):
            kept.writestr(name, whole.read(name))
    np.savez_compressed(stem.with_suffix(".results.npz"), *Everything()(*inputs))
