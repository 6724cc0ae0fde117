"""Each operation's record, which the array API, PyTorch, JAX, Relax and TE all read.

A record reads nothing of a tensor but `shape` and `dtype`, and an extent may be symbolic.
"""

import importlib
import pkgutil

# Importing a record's file lists it in `OPERATORS`, from which the bindings register it.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
