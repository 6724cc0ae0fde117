"""Builds README.md and these pages as a site: sphinx-build -W -c docs . build/site"""

project = "tvm-thrust"
root_doc = "docs/index"
include_patterns = ["*.md", "docs/*.md"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "description"
autodoc_mock_imports = ["tvm_thrust._hooks.relay"]  # It needs a Relay-era TVM.
