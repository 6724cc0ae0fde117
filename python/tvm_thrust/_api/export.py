"""Exports a model that brings the plugin with it."""

import hashlib
import importlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from .._native import library_path


def export_library(model: Any, path: str | os.PathLike[str], **keywords: Any) -> None:
    """Export a compiled model to `path`, with a copy of the plugin beside it that it loads.

    The folder may be moved to any machine of this kind that has TVM's runtime. `model` is what
    ``tvm.compile`` returns, and `keywords` go to its own ``export_library``. It may also be the
    path of a library that another program exported, of which the folder then gets a copy.
    """
    path = Path(path).absolute()
    if path.suffix != ".so":
        raise ValueError(f"export_library: path is {path.name}, expected a name that ends in .so")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Files are replaced whole and at the end, since a running process may have them mapped.
    with tempfile.TemporaryDirectory(dir=path.parent) as work:
        needed = [Path(shutil.copy(library_path(), work)).name]
        if is_exported := isinstance(model, str | os.PathLike):
            needed.insert(0, _copy_under_unique_name(Path(model), Path(work)))
        linking = [f"-L{work}", "-Wl,--no-as-needed", *(f"-l:{name}" for name in needed)]
        keywords["options"] = [*(keywords.get("options") or []), *linking, "-Wl,-rpath,$ORIGIN"]
        output = str(Path(work, path.name))
        if is_exported:
            # A library with no code of its own, which offers the symbols of those that it needs.
            importlib.import_module("tvm.support.cc").create_shared(output, [], **keywords)
        else:
            model.export_library(output, **keywords)
        for name in (*needed, path.name):
            Path(work, name).replace(path.with_name(name))


def _copy_under_unique_name(library: Path, folder: Path) -> str:
    """The loader takes two libraries with one name for the same, wherever they lie."""
    digest = hashlib.sha256()
    with library.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return Path(shutil.copy(library, folder / f"{library.stem}-{digest.hexdigest()[:16]}.so")).name
