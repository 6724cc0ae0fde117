"""Exports a model that brings the plugin with it."""

import hashlib
import importlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Protocol, cast

from .._native import library_path


class _Exportable(Protocol):
    def export_library(self, file_name: str, /) -> object: ...


def export_library(
    model: _Exportable | str | os.PathLike[str], path: str | os.PathLike[str], **keywords: object
) -> None:
    """Export a compiled model, with a copy of the plugin beside it that it loads by itself.

    The folder may be moved to any machine of this kind that has TVM's runtime. A process that loads
    several copies of the plugin runs all its models on the newest.

    Parameters
    ----------
    model
        What ``tvm.compile`` returns. Or the path of a library that another program exported, of
        which the folder then gets a copy.
    path
        The library to write, which ends in ``.so``. Its folder also gets ``libtvm_thrust.so``.
    **keywords
        Passed on to the model's own ``export_library``.

    Returns
    -------
    None

    Examples
    --------
    >>> import os, tempfile, tvm, tvm_thrust
    >>> from tvm import relax
    >>> x, builder = relax.Var("x", relax.TensorType([5], "float32")), relax.BlockBuilder()
    >>> with builder.function("main", [x]):
    ...     _ = builder.emit_func_output(relax.op.sort(x))
    >>> model = tvm.compile(builder.get(), "llvm", relax_pipeline="thrust")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tvm_thrust.export_library(model, f"{folder}/model.so")
    ...     print(sorted(os.listdir(folder)))
    ['libtvm_thrust.so', 'model.so']
    """
    path = Path(path).absolute()
    if path.suffix != ".so":
        raise ValueError(f"export_library: path is {path.name}, expected a name that ends in .so")
    path.parent.mkdir(parents=True, exist_ok=True)
    link = importlib.import_module("tvm.support.cc").create_shared
    # Files are replaced whole and at the end, since a running process may have them mapped.
    with tempfile.TemporaryDirectory(dir=path.parent) as work:
        plugin = Path(shutil.copy(library_path(), work)).name
        # Asked for the plugin by name, the loader would take any copy that it has loaded already.
        # So the model is linked to an empty stand-in, which makes it ask by path.
        stand_in, output = str(Path(work, "stand-in")), str(Path(work, path.name))
        link(stand_in, [], [f"-Wl,-soname,$ORIGIN/{plugin}"], keywords.get("cc"))
        given = cast(list[str], keywords.get("options") or [])
        keywords["options"] = options = [*given, "-Wl,--no-as-needed", stand_in]
        files = [plugin]
        if isinstance(model, str | os.PathLike):
            # A library with no code of its own, which offers the symbols of those that it needs.
            files.append(name := _copy_under_unique_name(Path(model), Path(work)))
            options[-1:-1] = f"-L{work}", f"-l:{name}", "-Wl,-rpath,$ORIGIN"
            link(output, [], **keywords)
        else:
            model.export_library(output, **keywords)
        for name in (*files, path.name):
            Path(work, name).replace(path.with_name(name))


def _copy_under_unique_name(library: Path, folder: Path) -> str:
    """The loader takes two libraries with one name for the same, wherever they lie."""
    digest = hashlib.sha256()
    with library.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return Path(shutil.copy(library, folder / f"{library.stem}-{digest.hexdigest()[:16]}.so")).name
