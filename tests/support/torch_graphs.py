"""Ways to record a function of PyTorch tensors. Importing this skips a test without PyTorch."""

import io

import pytest

torch = pytest.importorskip("torch", reason="needs torch")


def module_of(function):
    class Model(torch.nn.Module):
        def forward(self, *inputs):
            return function(*inputs)

    return Model()


def saved_and_loaded(function, inputs):
    file = io.BytesIO()
    torch.export.save(torch.export.export(module_of(function), inputs), file)
    return torch.export.load(file).module()


def made_by_fx(function, inputs):
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(function)(*inputs)


def compiled(function, inputs=None):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
