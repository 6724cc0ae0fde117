"""Runs the Python blocks of each page, in order, as one program."""

import re

import conformance
import pytest
from processes import ROOT, run_python

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    # A block that needs a Relay-era TVM is run by tests/relay instead.
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    return "\n".join(block for block in blocks if "tvm_thrust.relay" not in block)


def with_needs(page):
    imported = re.findall(r"^(?:import|from) (tvm|torch|jax|onnx)\b", code_of(page), re.MULTILINE)
    modules = {"scipy_openblas32", *imported, *["jax_tvm_ffi"] * ("jax" in imported)}
    return pytest.param(page, marks=pytest.mark.needs(*sorted(modules)), id=page.name)


@pytest.mark.parametrize("page", [with_needs(page) for page in PAGES if code_of(page)])
def test_code_prints_what_its_comments_say(page):
    expected = re.findall(r"^print\(.*\)  # (.*)$", code_of(page), re.MULTILINE)
    assert run_python(code_of(page)).splitlines() == expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
        assert (page.parent / link).exists(), link


def test_the_tables_of_what_works_are_those_that_are_tested():
    assert conformance.PAGE.read_text() == conformance.page_with_tables()
