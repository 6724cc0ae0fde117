"""Runs code in a new interpreter, for what happens only once in a process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_command(*command, cwd=None, **environment):
    # tvm-ffi imports PyTorch wherever it can, which takes most of a short program's time.
    if not any("torch" in str(part) for part in command[1:]):
        paths = [str(ROOT / "tests/data/without_torch"), os.environ.get("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(code, **environment):
    return run_command(sys.executable, "-c", textwrap.dedent(code), **environment)
