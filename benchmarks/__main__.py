"""Checks each answer, times it beside its peers, and writes benchmarks/results/<suite>.json."""

import argparse
import importlib
import json
from pathlib import Path

import tvm_thrust

from . import machine

GPU_SUITES = [
    "workloads",
    "shapes",
    "serving",
    "ragged",
    "sweep",
    "patterns",
    "real_data",
    "layouts",
    "detection",
    "detect_options",
    "detectors",
    "tiers",
    "paths",
    "overhead",
    "compiled",
    "tensor_math",
]
CPU_SUITES = ["cpu", "ragged_cpu", "paths_cpu"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        help=f"any of {', '.join(GPU_SUITES + CPU_SUITES)} (default: workloads on a GPU, else cpu)",
    )
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results")
    options = parser.parse_args()
    suites = options.suites or ["workloads" if tvm_thrust.cuda_available() else "cpu"]
    for suite in suites:
        if suite not in GPU_SUITES + CPU_SUITES:
            parser.error(f"unknown suite {suite}")
        if suite in GPU_SUITES and not tvm_thrust.cuda_available():
            parser.error(f"{suite} needs a GPU and a CUDA build")

    options.out.mkdir(parents=True, exist_ok=True)
    for suite in suites:
        lines = []
        for result in importlib.import_module(f"{__package__}.{suite}").run():
            result["us"] = {name: float(f"{us:.4g}") for name, us in result["us"].items()}
            times = "  ".join(f"{name} {us:g}" for name, us in result["us"].items())
            print(f"{result['op']:9} {result['case']:28} {times}", flush=True)
            lines.append(json.dumps(result))
        header = json.dumps(machine.describe(gpu=suite in GPU_SUITES))
        body = ",\n".join(lines)
        path = options.out / f"{suite}.json"
        path.write_text(f'{{"machine": {header}, "results": [\n{body}\n]}}\n')
        print(f"wrote {path}")


main()
