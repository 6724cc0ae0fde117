"""A call that is like an earlier one takes a shorter way, and must give the same results."""

import conformance
import numpy as np
import pytest
import tvm_thrust as tt
from reference import assert_same_bits, make


@pytest.mark.parametrize("name", conformance.ARRAY_CASES)
def test_each_operation_on_new_data(library, blas, name):
    if library.name not in ("numpy", "torch"):
        pytest.skip("their calls are never replayed")
    function = conformance.function_of(name)
    first = [function(*map(library.put, conformance.inputs_of(name, seed))) for seed in range(4)]
    for seed, results in enumerate(first):
        tt._arrays._REPLAYS.clear()
        expected = conformance.expected_of(name, seed)
        conformance.assert_same([library.get(y, y) for y in results], expected)


def test_numbers_that_change_from_call_to_call(library):
    x = make("normal", (3, 500), "float32")
    held = library.put(x)
    for step, seed in enumerate([1, 2, 3, 4, -1, -1, -1, 2**64 - 2, 2**63, 2**63, 5]):
        options = {"seed": seed, "offset": step, "top_p": 1 - step / 20, "top_k": 400 - step}
        tokens = library.get(tt.sample(held, **options), held)
        assert_same_bits(tokens, tt.sample(x.tolist(), **options))


def test_arrays_that_only_look_alike():
    boxes, scores = np.float32([[0, 0, 4, 4], [0, 1, 4, 4], [5, 5, 8, 8]]), np.float32([1, 2, 3])
    for x in [scores] * 3 + [scores.astype(">f4"), scores[::-1].copy()[::-1]] * 3:
        assert tt.nms(boxes, x, 0.5).indices.tolist() == [2, 1, -1]
    zeros = np.float32([-0.0])
    signs = [np.signbit(tt.math.axpy(a, zeros + 1, zeros))[0] for a in (0.0, 0.0, 0.0, -0.0)]
    assert signs == [False, False, False, True]


@pytest.mark.needs("torch")
def test_a_gradient_after_calls_without_one():
    import torch

    x = torch.rand(5)
    assert not any(tt.topk(x, 2).values.requires_grad for _ in range(3))
    assert tt.topk(x.requires_grad_(), 2).values.requires_grad
