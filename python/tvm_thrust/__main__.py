"""Shows the build, the devices and the packed functions, then checks each operation."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tvm_ffi

import tvm_thrust

from ._hooks.loading import why_hooks_are_off
from ._native import function, gpus, library


def _run(name: str, on_gpu: bool, *arguments: Any) -> None:
    """Call a packed function on NumPy arrays, by way of the GPU if asked."""
    if on_gpu:
        library.gpu_caller()(function(name), *arguments)
    else:
        function(name)(*arguments)


def _checks(on_gpu: bool) -> dict[str, Callable[[], bool]]:
    x = np.random.default_rng(0).standard_normal((4, 50_000)).astype(np.float32).round(2)
    order = np.argsort(-x, kind="stable")

    def ranks(name: str, expected: Any, *counts: Any) -> bool:
        values, indices = np.empty(expected.shape, x.dtype), np.empty_like(expected)
        _run(name, on_gpu, x, *counts, values, indices, False)
        same_values = np.array_equal(values, np.take_along_axis(x, expected, -1))
        return same_values and np.array_equal(indices, expected)

    def sort_nms() -> bool:
        expected = np.tile(np.arange(x.shape[1]), (4, 1))
        expected[:, :900] = np.argsort(-x[:, :900], kind="stable")
        return ranks("sort_nms", expected, np.full(4, 900))

    def concat() -> bool:
        out = np.empty((4, 2 * x.shape[1]), x.dtype)
        _run("concat", on_gpu, x, -x, out, 1)
        return np.array_equal(out, np.concatenate([x, -x], 1))

    def scan() -> bool:
        out = np.empty(x.shape, np.int64)
        _run("sum_scan", on_gpu, x > 0, out)
        return np.array_equal(out, np.cumsum(x > 0, -1))

    def nms() -> bool:
        boxes = np.array([[[0, 0, 4, 4], [0, 1, 4, 4], [5, 5, 8, 8]]], np.float32)
        indices, count = np.empty((1, 1, 3), np.int64), np.empty((1, 1), np.int64)
        _run("nms", on_gpu, boxes, np.array([[[0.8, 0.9, 0.7]]]), indices, count, 0.5, 0.0)
        return bool(indices.ravel().tolist() == [1, 2, -1] and count.item() == 2)

    def sample() -> bool:
        tokens = np.empty(4, np.int64)
        _run("sample", on_gpu, x, np.inf, 3, 1.0, 0.0, False, -1, 0.5, None, 0, None, tokens)
        return np.array_equal(tokens, np.sort(order[:, :3])[:, 1])

    def logprobs() -> bool:
        scores = x - np.log(np.exp(x, dtype=np.float64).sum(-1, keepdims=True))
        chosen, values = np.empty(4, np.float32), np.empty((4, 3), np.float32)
        rank, indices = np.empty(4, np.int64), np.empty((4, 3), np.int64)
        inputs = x, np.zeros(4, np.int64), 1.0, 0, 1.0, 0.0, None, None
        _run("logprobs", on_gpu, *inputs, chosen, rank, values, indices)
        return np.allclose(chosen, scores[:, 0]) and np.array_equal(indices, order[:, :3])

    def detect() -> bool:
        boxes = np.array([[[0, 0, 4, 4], [0, 1, 4, 4], [5, 5, 8, 8]]], np.float32)
        scores = np.array([[[0.8, 0.9, 0.1], [0.7, 0.2, 0.3]]], np.float32)
        classes, indices = np.empty((2, 1, 3), np.int64)
        floats = np.empty((1, 3, 4), np.float32), np.empty((1, 3), np.float32)
        outputs = *floats, classes, indices, np.empty(1, np.int64)
        _run("detect", on_gpu, boxes, scores, 0.5, 0.0, -1, False, False, *outputs)
        return bool(classes.tolist() == [[0, 1, 1]] and indices.tolist() == [[1, 0, 2]])

    def nonzero() -> bool:
        expected = np.argwhere(x > 2)
        indices, count = np.empty(expected.shape, np.int64), np.empty(1, np.int64)
        _run("nonzero", on_gpu, x > 2, indices, count)
        return np.array_equal(indices, expected) and count.item() == len(expected)

    def unique() -> bool:
        values, count = np.empty(x.shape[1], x.dtype), np.empty(1, np.int64)
        first, inverse, counts = np.empty((3, x.shape[1]), np.int64)
        _run("unique", on_gpu, x[0], values, first, inverse, counts, count)
        return np.array_equal(values[: count.item()], np.unique(x[0]))

    def segments() -> bool:
        offsets, indices = np.array([0, 3, 900, 50_000]), np.empty(x.shape[1], np.int64)
        _run("sort", on_gpu, x[0], None, indices, True, None, None, None, offsets)
        return np.array_equal(indices, np.lexsort((x[0], np.repeat(range(3), np.diff(offsets)))))

    def kthvalue() -> bool:
        values = np.empty(4, x.dtype)
        _run("kthvalue", on_gpu, x, 25_000, 1, values, None)
        return np.array_equal(values, np.sort(x)[:, 24_999])

    def searchsorted() -> bool:
        edges, places = np.sort(x[0]), np.empty(x.shape, np.int64)
        _run("searchsorted", on_gpu, edges, x, False, places)
        return np.array_equal(places, np.searchsorted(edges, x))

    return {
        "sort": lambda: ranks("sort", order),
        "sort_nms": sort_nms,
        "topk": lambda: ranks("topk", order[:, :50].copy()),
        "segments": segments,
        "kthvalue": kthvalue,
        "searchsorted": searchsorted,
        "concat": concat,
        "sum_scan": scan,
        "nms": nms,
        "detect": detect,
        "nonzero": nonzero,
        "unique": unique,
        "sample": sample,
        "logprobs": logprobs,
    }


def _describe_gpus(has_cuda: bool) -> str:
    lines = [
        f"cuda:{i} {gpu.name}"
        if gpu.is_usable
        else f"cuda:{i} {gpu.name}, which this build has no code for: "
        f"reinstall with CUDAARCHS={gpu.capability}"
        for i, gpu in enumerate(gpus())
    ]
    if lines:
        return "\n         ".join(lines)
    if not has_cuda and os.path.exists("/dev/nvidiactl"):
        return "present, but this build cannot use it: reinstall with TVM_THRUST_CUDA=wheels"
    return "none"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tvm_thrust", description=__doc__)
    parser.add_argument("--library-path", action="store_true", help="print only that")
    parser.add_argument("--cmake-dir", action="store_true", help="print only the CMake package's")
    options = parser.parse_args()
    if options.library_path or options.cmake_dir:
        path = Path(tvm_thrust.library_path())
        print(path.parent / "cmake" / "tvm_thrust" if options.cmake_dir else path)
        return 0

    cuda, on_gpu = library.cuda_build(), any(gpu.is_usable for gpu in gpus()[:1])
    print(f"tvm-thrust {tvm_thrust.__version__} on tvm-ffi {tvm_ffi.__version__}")
    print(f"library: {tvm_thrust.library_path()}")
    print(f"build:   {f'CPU, and CUDA {cuda}' if cuda else 'CPU only'}")
    print(f"cpu:     {library.thread_count()} threads")
    print(f"gpu:     {_describe_gpus(bool(cuda))}")
    reason = why_hooks_are_off()
    print(f"hooks:   {f'not active: {reason}' if reason else 'active in TVM'}")
    groups: dict[str, list[str]] = {}
    for name in sorted(library.names()):
        if tvm_ffi.get_global_func(name, allow_missing=True) is not None:
            prefix, _, last = name.rpartition(".")
            groups.setdefault(prefix, []).append(last)
    print("registered:" if groups else "registered: nothing, since TVM_THRUST_DISABLE is set")
    for prefix, names in groups.items():
        print(f"  {prefix}: {' '.join(names)}")

    print(f"checks on {'cuda:0' if on_gpu else 'cpu'}:")
    passed = True
    for name, check in _checks(on_gpu).items():
        passed &= (is_right := check())
        print(f"  {name:13}{'ok' if is_right else 'WRONG'}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
