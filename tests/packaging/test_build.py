"""What the build decides for an nvcc and the GPUs present. Scripts stand in for both."""

import os
import shutil
import subprocess

import pytest
from processes import ROOT

pytestmark = pytest.mark.skipif(shutil.which("cmake") is None, reason="needs cmake")


@pytest.mark.parametrize(
    ("release", "gpus", "succeeds", "says"),
    [
        ("12.0", "9.0", False, "nvcc 12.0 is too old"),
        ("12.1", "8.7", True, "[87]"),
        ("12.1", "12.0", True, "[90-virtual]"),
        ("12.10", "7.0 8.6 8.6 10.0", True, "[86;90-virtual]"),
        ("12.1", "7.0", False, "The GPU is sm_70"),
        ("12.1", "", True, "[75-virtual;90]"),
    ],
)
def test_the_choice_of_architectures(tmp_path, release, gpus, succeeds, says):
    known = " ".join(f"compute_{number}" for number in (70, 75, 80, 86, 87, 89, 90))
    tools = {
        "nvcc": f'if [ "$1" = --version ]; then echo release {release}; else echo {known}; fi',
        "nvidia-smi": f"echo {gpus}",
    }
    for name, body in tools.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "choose.cmake").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        macro(enable_language)
        endmacro()
        include("{ROOT}/cmake/Cuda.cmake")
        message("[${{CMAKE_CUDA_ARCHITECTURES}}]")""")
    done = subprocess.run(
        ["cmake", "-P", tmp_path / "choose.cmake"],
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode == 0) == succeeds
    assert says in done.stderr
