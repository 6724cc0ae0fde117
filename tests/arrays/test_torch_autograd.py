"""What a backward pass keeps, and when one raises."""

import pytest
import tvm_thrust
from torch_graphs import compiled, torch

RANKINGS = {
    "sort": lambda x: tvm_thrust.sort(x),
    "topk": lambda x: tvm_thrust.topk(x, 2, valid_count=5),
    "torch.topk": lambda x: tvm_thrust.torch.topk(x, 2),
}


@pytest.mark.parametrize("name", RANKINGS)
def test_backward_saves_only_indices(device, name):
    x, saved = torch.randn(8, 1000, device=device.name, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.dtype), lambda t: t):
        RANKINGS[name](x)
    assert saved == [torch.int64]


@pytest.mark.parametrize("name", RANKINGS)
def test_the_input_and_the_values_may_be_written_to(device, name):
    def loss(gates):
        scores = gates * 1
        values, indices = RANKINGS[name](scores)
        scores.scatter_(1, indices, -torch.inf)
        return values.mul_(2)[:, -2:].sum()

    gates = torch.tensor([[3.0, 1, 2, 9, 0, -4]], device=device.name, requires_grad=True)
    for gradient in (torch.autograd.grad(loss(gates), gates)[0], torch.func.grad(loss)(gates)):
        assert gradient.tolist() == [[2, 0, 0, 2, 0, 0]]


def test_padding_passes_no_gradient(device):
    for length in (0, 3):
        x = torch.ones(1, length, device=device.name, requires_grad=True)
        tvm_thrust.topk(x, 4, valid_count=1).values.backward(x.new_ones(1, 4))
        assert x.grad.tolist() == [[1, 0, 0][:length]]


@pytest.mark.parametrize(
    "wrap", [lambda f: f, torch.vmap, compiled], ids=["eager", "vmap", "compile"]
)
def test_a_result_with_no_gradient_raises_only_if_the_loss_uses_it(device, wrap):
    x = torch.randn(3, 5, device=device.name, requires_grad=True)
    run = wrap(lambda x: (x.sum(), tvm_thrust.probabilities(x)))
    run(x)[0].sum().backward()
    assert (x.grad == 1).all()
    with pytest.raises(RuntimeError, match=r"probabilities has no gradient; use \.detach"):
        run(x)[1].sum().backward()


def test_indices_never_ask_for_a_gradient(device):
    x = torch.randn(3, 5, device=device.name, requires_grad=True)
    found = (
        tvm_thrust.argsort(x, index_dtype="float32"),
        tvm_thrust.sample(x),
        tvm_thrust.unique(x)[2],
    )
    assert not any(y.requires_grad for y in found)
