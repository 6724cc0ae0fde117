"""The package as a reader meets it: docstrings, types and imports."""

import ast
import doctest
import graphlib
import importlib
import importlib.util
import inspect
import re
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import tvm_thrust
from processes import run_command

# The examples of `relay` need another TVM, and run in tests/relay.
NEEDS = {"": [], ".math": ["scipy_openblas32"], ".torch": ["torch"], ".te": ["tvm"]}
NEEDS |= {".relax": ["tvm"], ".frontend": ["tvm", "torch", "onnx"]}


@pytest.mark.parametrize(
    "suffix", [pytest.param(s, marks=pytest.mark.needs(*n), id=s) for s, n in NEEDS.items()]
)
def test_each_function_has_parameters_results_and_an_example_that_runs(suffix):
    module, runner = importlib.import_module(f"tvm_thrust{suffix}"), doctest.DocTestRunner()
    names = {"np": np, "tvm_thrust": tvm_thrust}
    names |= {name: importlib.import_module(name) for name in NEEDS[suffix]}
    for name in module.__all__:
        if inspect.isclass(function := getattr(module, name)):
            continue
        if name == "export_library" and not importlib.util.find_spec("tvm"):
            continue
        text = inspect.getdoc(function)
        described = re.findall(r"\w+", " ".join(re.findall(r"(?m)^[\w*, ]+$", text)))
        assert {*inspect.signature(function).parameters, "Returns"} <= {*described}, name
        example = doctest.DocTestParser().get_doctest(text, names | {name: function}, name, "", 0)
        failed, attempted = runner.run(example)
        assert attempted and not failed, name


@pytest.mark.needs("mypy", "torch")
def test_an_editor_knows_the_results_class_and_the_options(tmp_path):
    program = """
        import numpy as np
        import torch
        from typing_extensions import assert_type

        import tvm_thrust

        assert_type(tvm_thrust.topk(torch.zeros(5), 3).values, torch.Tensor)
        assert_type(tvm_thrust.sample(torch.zeros(5), top_p=0.9), torch.Tensor)
        on_host: np.ndarray = tvm_thrust.argsort([3, 1])
        tvm_thrust.topk(torch.zeros(5), 3, largets=False)  # type: ignore[call-arg]
        tvm_thrust.detect([], [], 0.5, box_format="centre")  # type: ignore[arg-type]
    """
    (tmp_path / "uses_torch.py").write_text(textwrap.dedent(program))
    # Reading all of PyTorch's own types would take a minute.
    stub = "class Tensor:\n    shape: tuple[int, ...]\n    dtype: object\n"
    stub += "def zeros(n: int) -> Tensor: ..."
    (tmp_path / "torch.pyi").write_text(stub)
    (tmp_path / "tvm_thrust").symlink_to(tvm_thrust.__path__[0])
    skipped = "[mypy-tvm.*,jax.*,cupy.*,onnx.*,torch.*.*,sympy.*]\nfollow_imports = skip\n"
    options = "warn_unused_ignores = True\nfollow_imports = silent\nignore_missing_imports = True"
    (tmp_path / "mypy.ini").write_text(f"[mypy]\n{options}\n{skipped}")
    assert "Success" in run_command(sys.executable, "-m", "mypy", "uses_torch.py", cwd=tmp_path)


def test_no_module_imports_itself_by_way_of_others():
    root = Path(tvm_thrust.__file__).parent
    paths = {
        ".".join(p.relative_to(root.parent).with_suffix("").parts): p for p in root.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__"): name for name in paths}
    graph = {}
    for module, name in modules.items():
        graph[module] = set()
        for node in ast.walk(ast.parse(paths[name].read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                relative = "." * node.level + (node.module or "")
                base = importlib.util.resolve_name(relative, name.rpartition(".")[0])
                for child in (f"{base}.{alias.name}" for alias in node.names):
                    graph[module].add(child if child in modules else base)
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(modules) > 50
