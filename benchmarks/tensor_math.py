"""`tvm_thrust.math` at 64M elements, beside PyTorch. Both allocate their results."""

from collections.abc import Callable, Iterator

import torch
from tvm_thrust import math

from . import timing


def _case(name: str, ours: Callable, theirs: Callable, *inputs: torch.Tensor) -> timing.Result:
    expected = theirs(*inputs).clone()
    tolerance = 1e-2 if expected.dtype == torch.float16 else 1e-3
    atol = tolerance * float(expected.abs().max())
    torch.testing.assert_close(ours(*inputs), expected, rtol=tolerance, atol=atol)
    # Eager, with enough calls queued that the GPU never waits for the host.
    times = {
        "ours": timing.eager(ours, [inputs] * 16),
        "PyTorch": timing.eager(theirs, [inputs] * 16),
    }
    return {"op": "math", "case": f"{name}, {str(inputs[0].dtype)[6:]}", "us": times}


def _cases(dtype: torch.dtype) -> Iterator[timing.Result]:
    x, y = torch.randn(2, 8192, 8192, device="cuda", dtype=dtype)
    for name, data in (("sum", x), ("mean", x), ("prod", torch.where(x < 0, -1, 1).to(dtype))):
        for shape, axis in (((8192, 8192), 1), ((8192, 8192), 0), ((-1,), 0), ((-1, 16), 1)):
            view = data.view(shape)
            yield _case(
                f"{name} of {' x '.join(map(str, view.shape))} along {axis}",
                lambda x, name=name, axis=axis: getattr(math, name)(x, axis),
                lambda x, name=name, axis=axis: getattr(torch, name)(x, axis),
                view,
            )
    for axis in (0, 1):
        yield _case(
            f"renorm along {axis}",
            lambda x, axis=axis: math.renorm(x, 2, axis, 90),
            lambda x, axis=axis: torch.renorm(x, 2, axis, 90),
            x,
        )
    for shape, axes in (((8192, 8192), (1, 0)), ((64, 128, 128, 64), (0, 2, 1, 3))):
        yield _case(
            f"transpose to {axes}",
            lambda x, axes=axes: math.transpose(x, axes),
            lambda x, axes=axes: x.permute(axes).contiguous(),
            x.view(shape),
        )
    yield _case("fill", lambda x: math.fill(x, 3), lambda x: x.fill_(3), x.clone())
    yield _case("add_rowwise", math.add_rowwise, torch.add, x, y[0])
    yield _case("axpy", lambda x, y: math.axpy(2, x, y), lambda x, y: y.add(x, alpha=2), x, y)


def run() -> Iterator[timing.Result]:
    for dtype in (torch.float32, torch.float16):
        yield from _cases(dtype)
    for dtype in (torch.float16, torch.float32, torch.float64):
        a, b = torch.randn(2, 4096, 4096, device="cuda", dtype=dtype)
        yield _case("matmul of 4096 x 4096", math.matmul, torch.matmul, a, b)
        batches = [operand.view(16, 1024, 1024) for operand in (a, b)]
        yield _case("matmul of 16 x 1024 x 1024", math.matmul, torch.matmul, *batches)
        tall = torch.randn(8192, 8192, device="cuda", dtype=dtype)
        yield _case("gemv of 8192 x 8192", math.gemv, torch.mv, tall, tall[0])
