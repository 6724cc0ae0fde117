"""A project outside the checkout builds against the installed header and CMake package."""

import re
import shutil
import subprocess
import sys

import pytest
from processes import ROOT

pytestmark = pytest.mark.skipif(
    not (shutil.which("cmake") and shutil.which("nvcc")), reason="needs cmake and nvcc"
)


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Both halves are compiled, with or without a GPU."""
    folder = shutil.copytree(ROOT / "examples/sort_rows", tmp_path_factory.mktemp("cpp") / "own")
    package = output_of(sys.executable, "-m", "tvm_thrust", "--cmake-dir").strip()
    output_of("cmake", "-S", folder, "-B", folder / "build", f"-Dtvm_thrust_DIR={package}")
    output_of("cmake", "--build", folder / "build")
    return folder


def test_the_example_prints_what_its_comments_say(device, project):
    source = project / ("on_host.cc" if device.name == "cpu" else "on_device.cu")
    expected = re.findall(r"^ +print\(.*\); +// (.*)$", source.read_text(), re.MULTILINE)
    assert output_of(project / "build" / source.stem).splitlines() == expected
    assert len(expected) >= 3 and (project / "build/on_device").exists()
