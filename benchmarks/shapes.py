"""The cases of shapes.json: ordinary shapes beside the workloads, with no stored peers."""

import json
from collections.abc import Iterator
from pathlib import Path

from . import timing, workloads

CASES = json.loads(Path(__file__).with_suffix(".json").read_text())


def run() -> Iterator[timing.Result]:
    return workloads.run(CASES)
