"""Runs PyTorch's own samples of its operators through `from_exported_program`.

As a program, it sweeps all the operators or those named, each in a process of its own.
"""

import argparse
import collections
import functools
import gc
import json
import os
import random
import re
import signal
import sys
import warnings
from itertools import islice
from pathlib import Path

import torch
import tvm
from devices import CPU
from programs import build_for_cuda, compile_for
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree
from tvm_thrust.frontend import from_exported_program

# PyTorch leaves the values of these open.
OPERATORS = {op.full_name: op for op in op_db if "empty" not in op.name and "resize" not in op.name}
del OPERATORS["item"], OPERATORS["broadcast_shapes"]  # They give no tensor.
RARER_TYPES = [torch.float16, torch.bool, torch.uint8, torch.float64, torch.int64, torch.bfloat16]
UNSUPPORTED = ("operator is not supported", "no random numbers", "complex")


class Sample:
    def __init__(self, op, given):
        self.op, self.label = op, f"{op.full_name} {given.summary()}".replace('device="cpu", ', "")
        self.leaves, self.layout = pytree.tree_flatten(((given.input, *given.args), given.kwargs))
        self.tensors = [x.detach().contiguous() for x in self.leaves if torch.is_tensor(x)]

    def __call__(self, tensors):
        tensors = iter(tensors)
        leaves = [next(tensors).clone() if torch.is_tensor(x) else x for x in self.leaves]
        arguments, named = pytree.tree_unflatten(leaves, self.layout)
        results = pytree.tree_leaves(self.op(*arguments, **named))
        if self.op.name in ("topk", "kthvalue"):  # Of equal values, any index will do.
            results = results[:1]
        return [y for y in results if torch.is_tensor(y)]

    def awkward(self):
        """The inputs, with a NaN, a zero and negative numbers in the first."""
        first, *others = self.tensors
        first = first.clone()
        if first.is_floating_point() and first.numel() > 1:
            first.view(-1)[1::3] *= -1
            first.view(-1)[0], first.view(-1)[first.numel() // 2] = 0, torch.nan
        return [first, *others]


def samples_of(name, seed=0):
    """Three of float32, two of int32, and one of another type."""
    op, rng = OPERATORS[name], random.Random(f"{name} {seed}")
    supported = op.supported_dtypes("cpu")
    counts = {torch.float32: 3, torch.int32: 2, rng.choice(RARER_TYPES): 1}
    if "soft_margin" in name:  # PyTorch's overflows on the way to a small result.
        counts.pop(torch.float16, None)
    for dtype in (dtype for dtype in counts if dtype in supported):
        torch.manual_seed(seed)
        found = list(islice(op.sample_inputs("cpu", dtype), 100))
        for given in rng.sample(found, min(counts[dtype], len(found))):
            if all(x.layout == torch.strided for x in [given.input] if torch.is_tensor(x)):
                yield Sample(op, given)


def run(main, place, tensors):
    inputs = (tvm.runtime.from_dlpack(x.clone()).copyto(place) for x in tensors)
    return [torch.from_dlpack(y.copyto(tvm.cpu())) for y in main(*inputs)]


def difference(results, expected):
    """Rounding is measured against the largest result, since a sum may cancel."""
    for result, wanted in zip(results, expected, strict=True):
        close = {}
        if wanted.is_floating_point() and wanted.numel():
            part = max(2e-5, 4 * torch.finfo(wanted.dtype).eps)
            close = {
                "rtol": 5 * part,
                "atol": part * max(wanted.nan_to_num(0, 0, 0).abs().max(), 1),
            }
        try:
            torch.testing.assert_close(result, wanted, equal_nan=True, **close)
        except AssertionError as error:
            return str(error)
    return ""


def verdicts(samples, device=CPU, builds_cuda=False):
    """A verdict and a reason for each sample. They share a program, unless that fails."""

    class Model(torch.nn.Module):
        def forward(self, inputs):
            return [sample(tensors) for sample, tensors in zip(samples, inputs, strict=True)]

    verdict, rounds = "not exported", [[sample.tensors for sample in samples]]
    try:
        program = torch.export.export(Model(), (rounds[0],))
        verdict = "failed"
        module = from_exported_program(program)
        if builds_cuda:
            build_for_cuda(module)
        place = tvm.device(device.name)
        main = tvm.relax.VirtualMachine(compile_for(device, module), place)["main"]
        wrong = [""] * len(samples)
        rounds.append([s.awkward() if is_defined(s) else s.tensors for s in samples])
        for inputs in rounds:
            results = iter(run(main, place, pytree.tree_leaves(inputs)))
            for i, expected in enumerate(Model()(inputs)):
                found = difference(list(islice(results, len(expected))), expected)
                wrong[i] = wrong[i] or (found and f"round {inputs is rounds[1]:d}: {found}")
        return [["wrong" if why else "right", why] for why in wrong]
    except Exception as error:
        verdict = "refused" if isinstance(error, tvm.error.OpNotImplemented) else verdict
        why = str(error)[-400:]
    if len(samples) == 1:
        return [[verdict, why]]
    first = verdicts(samples[:1], device, builds_cuda)
    if first[0][0] == "not exported" or any(words in first[0][1] for words in UNSUPPORTED):
        return first  # The operator as a whole.
    return first + verdicts(samples[1:], device, builds_cuda)


def is_defined(sample):
    """Whether PyTorch has one answer for the awkward inputs. Sorted rows must stay sorted."""
    try:
        sample(sample.awkward())
    except Exception:
        return False
    # PyTorch's own back ends treat NaN in these differently.
    if re.search(
        r"multi_margin|dot_product|bicubic'.*padding|^unique .*'dim': '-?\d", sample.label
    ):
        return False
    return sample.op.name not in ("searchsorted", "int", "long", "short", "char", "byte")


def swept(name, seed, builds_cuda):
    samples = list(samples_of(name, seed))
    found = verdicts(samples, CPU, builds_cuda) if samples else []
    return [[*verdict, sample.label] for verdict, sample in zip(found, samples, strict=False)]


def in_child(name, *arguments):
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(120)
            os.write(writing, json.dumps(swept(name, *arguments)).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        text = pipe.read()
    _, status = os.waitpid(child, 0)
    return json.loads(text) if text else [["failed", f"exit status {status}", name]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, all that the cache has not passed")
    parser.add_argument("--cache", type=Path, help="a file that keeps the verdicts")
    parser.add_argument("--seed", type=int, default=0, help="picks the samples")
    parser.add_argument("--cuda", action="store_true", help="also compile for CUDA")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)  # Threads do not survive a fork.
    os.environ["TVM_NUM_THREADS"] = "1"
    utilities = torch._export.utils  # Each export would list all operators, several times.
    listed = utilities._collect_all_valid_cia_ops_for_namespace
    utilities._collect_all_valid_cia_ops_for_namespace = functools.cache(listed)
    swept("addmm", 0, False)  # The first export is slow, and the children inherit its work.
    gc.freeze()
    is_cached = options.cache and options.cache.exists()
    found = json.loads(options.cache.read_text()) if is_cached else {}

    def faults(name):
        return [entry for entry in found[name] if entry[0] in ("wrong", "failed")]

    found = {name: found[name] for name in found.keys() & OPERATORS}
    for name in options.names or [n for n in OPERATORS if n not in found or faults(n)]:
        found[name] = in_child(name, options.seed, options.cuda)
        for verdict, why, label in faults(name):
            print(f"{verdict}: {label}\n    {' '.join(why.split())}", flush=True)
        if options.cache:
            options.cache.write_text(json.dumps(found))
    print(dict(collections.Counter(entry[0] for entries in found.values() for entry in entries)))
    return any(map(faults, found))


if __name__ == "__main__":
    sys.exit(main())
