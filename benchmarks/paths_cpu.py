"""Each special path of the CPU, beside the same call without it."""

from collections.abc import Iterator

from . import paths, timing


def run() -> Iterator[timing.Result]:
    yield from (paths.measure("cpu", *each) for each in paths.CPU)
