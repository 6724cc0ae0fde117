"""Builds and times the toolkit's CUB sorts."""

import ctypes
import functools
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import torch

from . import timing
from .ranking import Ranking


@functools.cache
def _library() -> ctypes.CDLL | None:
    source = Path(__file__).with_suffix(".cu")
    built = source.parent.parent / "build" / "cub_peer.so"
    if not built.exists():
        if shutil.which("nvcc") is None:
            return None
        print("compiling the CUB peers", flush=True)
        built.parent.mkdir(exist_ok=True)
        flags = ["-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC"]
        subprocess.run(["nvcc", *flags, source, "-o", built], check=True)
    return ctypes.CDLL(str(built))


def address(tensor: torch.Tensor) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def time_cub(case: Ranking) -> float | None:
    """The fastest of CUB's sorts that fit the case, or None without nvcc."""
    (x,) = case.inputs[0]
    if x.dtype != torch.float32 or (library := _library()) is None:
        return None
    rows, length = x.shape
    begins = torch.arange(rows, dtype=torch.int32, device="cuda") * length
    ends = begins + (length if case.counts is None else case.counts)
    iota = case.columns.int().repeat(rows)

    def sort(which: int, keys: torch.Tensor) -> None:
        status = library.cub_sort(
            which,
            address(case.workspace),
            ctypes.c_size_t(case.workspace.nbytes),
            *map(address, (keys, case.values, iota, case.indices)),
            x.numel(),
            rows,
            *map(address, (begins, ends)),
            ctypes.c_void_p(torch.cuda.current_stream().cuda_stream),
        )
        if status != 0:
            raise RuntimeError(f"CUB failed with status {status}")

    is_one_row = rows == 1 and case.counts is None
    for which in (0,) if is_one_row else (1, 2):
        case.indices.fill_(-1)
        sort(which, x)
        case.check(is_tail_written=False)
    if is_one_row:
        return timing.replayed(functools.partial(sort, 0), case.inputs)
    # DeviceSegmentedSort waits for the host, so it cannot be captured.
    segmented = timing.eager(functools.partial(sort, 2), case.inputs)
    return min(segmented, timing.replayed(functools.partial(sort, 1), case.inputs))


def sort_segments(
    x: torch.Tensor, offsets: torch.Tensor, values: torch.Tensor, indices: torch.Tensor
) -> Callable[[torch.Tensor], None] | None:
    """`DeviceSegmentedSort` for keys like `x`, or None without nvcc."""
    if (library := _library()) is None:
        return None
    iota, size = torch.arange(len(x), dtype=torch.int32, device="cuda"), ctypes.c_size_t()

    def sort(scratch: torch.Tensor | None, keys: torch.Tensor) -> None:
        status = library.cub_sort_segments(
            x.is_floating_point(),
            None if scratch is None else address(scratch),
            ctypes.byref(size),
            *map(address, (keys, values, iota, indices)),
            len(x),
            len(offsets) - 1,
            address(offsets),
            ctypes.c_void_p(torch.cuda.current_stream().cuda_stream),
        )
        if status != 0:
            raise RuntimeError(f"CUB failed with status {status}")

    sort(None, x)
    return functools.partial(sort, x.new_empty(size.value, dtype=torch.uint8))
