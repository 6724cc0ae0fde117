"""Whether this TVM is as the hooks expect. They reach into it, and its next release may differ."""

import contextlib
import warnings
from collections.abc import Iterator

import tvm

problem: str | None = None
"""Why compiling is left to TVM, if it is."""


@contextlib.contextmanager
def or_step_aside() -> Iterator[None]:
    """Turn a failure into one warning, since it must not stop an import or a build of TVM's."""
    global problem
    try:
        yield
    except Exception as error:
        if problem is None:
            problem = f"TVM {tvm.__version__} is not as it expects ({error})"
            warnings.warn(
                f"tvm-thrust leaves compiling to TVM, since {problem}. Its packed functions and "
                "array API still work; a newer tvm-thrust may know this TVM.",
                stacklevel=3,
            )
