"""Timers. Each returns the median of 11 timings, in microseconds per call."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

TIMINGS = 11
Case = Result = dict[str, Any]
Measured = tuple[str, int, dict[str, float]]
"""A description, the bytes that must move, and the times."""


def rotation(
    tensors: Sequence[torch.Tensor], copy: Callable = torch.clone
) -> list[Sequence[torch.Tensor]]:
    """Up to 8 copies and 256 MB of the inputs, so that the cache does not flatter a call."""
    count = min(8, max(1, (256 << 20) // max(1, sum(t.nbytes for t in tensors))))
    return [tensors] + [[copy(t) for t in tensors] for _ in range(count - 1)]


def _between_events(work: Callable[[], object]) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    work()
    stop.record()
    stop.synchronize()
    return start.elapsed_time(stop) * 1000


def eager(call: Callable[..., object], inputs: Sequence[Sequence[Any]]) -> float:
    """For calls that cannot be captured. Includes their launch cost."""

    def work() -> None:
        for arguments in inputs:
            call(*arguments)

    work()
    return statistics.median(_between_events(work) for _ in range(TIMINGS)) / len(inputs)


def replayed(call: Callable[..., object], inputs: Sequence[Sequence[Any]]) -> float:
    """By replaying a CUDA graph, with enough calls in it to hide the cost of starting it.

    A call that takes over 20 ms is timed just once.
    """
    call(*inputs[0])
    estimate = _between_events(lambda: call(*inputs[-1]))
    if estimate > 20_000:
        return estimate
    calls = (
        32 if estimate < 100 else 8 if estimate < 1000 else len(inputs) if estimate < 5000 else 1
    )
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        graph.capture_begin()
        for i in range(calls):
            call(*inputs[i % len(inputs)])
        graph.capture_end()
    graph.replay()
    timings = [_between_events(graph.replay) for _ in range(TIMINGS)]
    del graph
    if torch.cuda.memory_reserved() > 16 << 30:
        torch.cuda.empty_cache()
    return statistics.median(timings) / calls


def cold(call: Callable[..., object], arguments: Sequence[Any]) -> float:
    """One call, between two events, after enough other reading to empty the cache.

    The call is queued while that reading runs, so the host's time is left out.
    """
    other = torch.zeros(1 << 28, device="cuda")

    def timing() -> float:
        other.sum()
        return _between_events(lambda: call(*arguments))

    return statistics.median(timing() for _ in range(TIMINGS))


def warm_and_cold(
    calls: dict[str, Callable[..., object]], inputs: Sequence[Sequence[Any]]
) -> dict[str, float]:
    times = {name: replayed(call, inputs) for name, call in calls.items()}
    return times | {f"{name}, cold": cold(call, inputs[0]) for name, call in calls.items()}


def on_host(
    call: Callable[[], object],
    between: Callable[[], object] = lambda: None,
    most: int = 2000,
    timings: int = TIMINGS,
) -> float:
    """By the host's clock. `between` runs untimed before each timing."""

    def timing(calls: int) -> float:
        between()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) * 1e6 / calls

    timing(1)
    calls = max(1, min(most, int(10_000 / timing(1))))
    return statistics.median(timing(calls) for _ in range(timings))


def in_turns(calls: dict[str, Callable[[], object]], turns: int = TIMINGS) -> dict[str, float]:
    """The calls take turns, so that a slow spell of a shared machine does not fall on one."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(turns):
        for name, call in calls.items():
            time.sleep(0.05)  # Lets the last library's threads stop spinning.
            times[name].append(on_host(call, timings=1))
    return {name: statistics.median(us) for name, us in times.items()}
