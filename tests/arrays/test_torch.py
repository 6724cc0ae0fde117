"""`tvm_thrust.torch`, against the functions that it stands in for."""

import numpy as np
import pytest
import reference
import tvm_thrust

torch = pytest.importorskip("torch", reason="needs torch")
ours = tvm_thrust.torch


def operators_in(work):
    from torch.fx.experimental.proxy_tensor import make_fx

    return {str(node.target) for node in make_fx(work)().graph.nodes}


def assert_same_ranking(name, result, expected, x, dim, keywords):
    """PyTorch leaves the order of equal values open, so the indices need only find the values."""
    assert type(result) is type(expected)
    if name == "argsort":
        result, expected = [(x.gather(dim, indices), indices) for indices in (result, expected)]
    (values, indices), (wanted, wanted_indices) = result, expected
    assert (indices.shape, indices.dtype) == (wanted_indices.shape, wanted_indices.dtype)
    if x.ndim:
        torch.testing.assert_close(x.gather(dim, indices), values, rtol=0, atol=0)
        assert indices.sort(dim).values.diff(dim=dim).all()
    if keywords.get("stable"):
        assert torch.equal(indices, wanted_indices)
    if not keywords.get("sorted", True):
        values, wanted = values.sort(dim).values, wanted.sort(dim).values
    torch.testing.assert_close(values, wanted, rtol=0, atol=0)


def opinfo(name):
    pytest.importorskip("expecttest", reason="needs expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    return next(info for info in op_db if info.name == name)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["sort", "argsort", "topk", "cat", "cumsum"])
def test_pytorchs_own_samples(device, name, record_property):
    info, count = opinfo(name), 0
    for dtype in info.supported_dtypes(device.name):
        samples = list(info.reference_inputs(device.name, dtype))
        samples += [sample.noncontiguous() for sample in samples]
        if dtype in info.supported_backward_dtypes(device.name):
            samples += info.reference_inputs(device.name, dtype, requires_grad=True)
        for sample in samples:
            x, arguments, keywords = sample.input, sample.args, sample.kwargs
            result = getattr(ours, name)(x, *arguments, **keywords)
            expected = getattr(torch, name)(x, *arguments, **keywords)
            count += 1
            if name == "cat":
                torch.testing.assert_close(result, expected, rtol=0, atol=0)
            elif name == "cumsum":
                close = {"rtol": 0.02, "atol": 0.25} if dtype.itemsize == 2 else {}
                torch.testing.assert_close(
                    result, expected, **close if dtype.is_floating_point else {}
                )
            else:
                order = (
                    ("k", "dim", "largest", "sorted") if name == "topk" else ("dim", "descending")
                )
                named = dict(zip(order, arguments, strict=False)) | keywords
                assert_same_ranking(name, result, expected, x, named.get("dim", -1), named)
    record_property("samples", count)
    assert count


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["kthvalue", "median", "searchsorted", "bucketize"])
def test_pytorchs_own_samples_of_selection_and_search(device, name):
    info, count = opinfo(name), 0
    for dtype in info.supported_dtypes(device.name):
        for sample in info.reference_inputs(device.name, dtype):
            for each in (sample, sample.noncontiguous()):
                x, arguments, keywords = each.input, each.args, each.kwargs
                result = getattr(ours, name)(x, *arguments, **keywords)
                expected = getattr(torch, name)(x, *arguments, **keywords)
                assert type(result) is type(expected)
                if isinstance(result, tuple):  # Of equal values, any index will do.
                    (result, indices), (expected, wanted) = result, expected
                    assert (indices.shape, indices.dtype) == (wanted.shape, wanted.dtype)
                    dim = (*arguments[name == "kthvalue" :], keywords.get("dim", -1))[0]
                    if x.ndim:
                        taken = x.gather(dim, indices.view_as(x.narrow(dim, 0, 1)))
                        assert torch.equal(taken.view_as(result), result)
                torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=True)
                count += 1
    assert count


@pytest.mark.parametrize("row", [[3, 1, 3, 9, 3, 0], [3, np.nan, 1, np.nan, 2, 0]])
def test_a_median_with_ties_or_nan(device, row):
    x = torch.tensor(row, dtype=torch.float32, device=device.name, requires_grad=True)
    for function in (lambda f: f(x), lambda f: f(x.detach()), lambda f: f(x, 0).values):
        torch.testing.assert_close(function(ours.median), function(torch.median), equal_nan=True)
    torch.testing.assert_close(*(torch.autograd.grad(f(x), x) for f in (ours.median, torch.median)))
    assert "tvm_thrust.kthvalue.v1" in operators_in(lambda: ours.median(x))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["cat", "kthvalue", "bucketize"])
def test_pytorchs_own_errors(device, name):
    cases = list(opinfo(name).error_inputs(device.name))
    assert cases
    for case in cases:
        sample = case.sample_input
        with pytest.raises(case.error_type, match=case.error_regex or None):
            getattr(ours, name)(sample.input, *sample.args, **sample.kwargs)
    with pytest.raises(RuntimeError, match="out of range"):
        ours.topk(torch.ones(3, device=device.name), 4)
    with pytest.raises(IndexError):
        ours.sort(torch.ones(3, device=device.name), 1)


CALLS = {
    "sort": lambda t, x: t.sort(x, dim=0, descending=True, stable=True).values,
    "topk": lambda t, x: t.topk(x, 2, largest=False).values,
    "concat": lambda t, x: t.cat([x, x[:, :2] * 2, x.detach().float()], 1)[:, :7],
    "cumsum": lambda t, x: t.cumsum(x, -1),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_kernels_are_ours(device, name):
    x = torch.randn(4, 5, device=device.name, requires_grad=True)
    assert f"tvm_thrust.{name}.v1" in operators_in(lambda: CALLS[name](ours, x))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_router_learns_through_topk(device, is_compiled):
    tokens, experts = (torch.randn(s, device=device.name) for s in ((16, 8), (6, 8)))
    router = torch.randn(8, 6, device=device.name, requires_grad=True)

    def loss(t):
        weights, chosen = t.topk(tokens @ router, 2)
        mixed = (weights.softmax(-1)[..., None] * experts[chosen]).sum(1)
        return t.cumsum(t.cat([mixed, weights], 1), 0).square().mean()

    torch.compiler.reset()
    run = torch.compile(loss, fullgraph=True, backend="aot_eager") if is_compiled else loss
    (gradient,), (expected,) = (torch.autograd.grad(y, router) for y in (run(ours), loss(torch)))
    assert gradient.any()
    torch.testing.assert_close(gradient, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "call",
    [
        lambda t, x: t.sort(x[0, 0]),
        lambda t, x: t.sort(x, axis=0),
        lambda t, x: t.topk(x, k=2, out=(x.new_empty(0), x.new_empty(0, dtype=torch.int64))),
        lambda t, x: t.sort(x, out=(x, x.new_empty(4, 3, dtype=torch.int64).T)),
        lambda t, x: t.cat([x.to(torch.uint8), x.to(torch.int8), x > 3]),
        lambda t, x: t.cat([x.new_empty(0), x.half()], 1),
        lambda t, x: t.cat([x, x], out=x.new_empty(0, dtype=torch.float64)),
        lambda t, x: t.cat(
            [x.expand(2, 2, 3, 4).contiguous(memory_format=torch.channels_last)] * 2
        ),
        lambda t, x: t.cumsum(x / 2, 0, dtype=torch.int8),
        lambda t, x: t.cumsum(x.to(torch.uint8) + 200, 1),
        lambda t, x: t.cumsum(x * 1j, 1),
        lambda t, x: t.cumsum(torch._neg_view(x), 1),
        lambda t, x: t.cumsum(x, 1, out=x),
        lambda t, x: t.cumsum(x.int(), 1, out=x.new_empty(0)),
    ],
)
def test_pytorchs_rules(device, call):
    x = torch.tensor([[3.0, 9, 0, 5], [7, 1, 8, 2], [4, 11, 10, 6]], device=device.name)
    mine, theirs = x.clone(), x.clone()
    result, expected = call(ours, mine), call(torch, theirs)
    assert type(result) is type(expected)
    torch.testing.assert_close((result, mine), (expected, theirs), check_stride=True)


def test_autocast(device):
    x = torch.ones(3, 4, dtype=torch.bfloat16, device=device.name)
    with torch.autocast(device.name, torch.bfloat16):
        for call in (lambda t: t.cumsum(x, 0), lambda t: t.cat([x, x.float()])):
            torch.testing.assert_close(call(ours), call(torch))


def test_a_subclass_keeps_its_class():
    class Tagged(torch.Tensor):
        pass

    assert type(ours.sort(torch.ones(3).as_subclass(Tagged)).values) is Tagged


def scene(device, count):
    boxes = reference.crowded_boxes(count, 20)
    boxes = np.concatenate(
        [np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])], 1
    )
    scores = np.random.default_rng(0).permutation(count).astype("float32") - 50
    return boxes, scores, [torch.from_numpy(x).to(device.name) for x in (boxes, scores)]


@pytest.mark.parametrize("count", [0, 1, 700])
def test_nms(device, count):
    boxes, scores, tensors = scene(device, count)
    assert ours.nms(*tensors, 0.5).tolist() == list(reference.nms(boxes, scores, 0.5))
    ids = np.arange(count) % 3
    members = [np.flatnonzero(ids == i) for i in range(3)]
    kept = [m[i] for m in members for i in reference.nms(boxes[m], scores[m], 0.5)]
    for dtype in (torch.int64, torch.uint8, torch.float32):
        result = ours.batched_nms(*tensors, torch.tensor(ids, dtype=dtype, device=device.name), 0.5)
        assert result.dtype is torch.int64
        assert result.tolist() == sorted(kept, key=lambda i: -scores[i])


def test_nms_of_odd_boxes_by_torchvisions_rules(device):
    """A box with swapped corners overlaps nothing, and no score is too low to be kept."""
    boxes = torch.tensor([[0, 0, 4, 4], [4, 4, 0, 0], [0, 0, 4, 4.1], [9, 9, 10, 10]])
    scores = torch.tensor([3, 2, 1, -np.inf])
    assert ours.nms(boxes.to(device.name), scores.to(device.name), 0.5).tolist() == [0, 1, 3]


@pytest.mark.needs("torchvision")
@pytest.mark.parametrize("threshold", [-1.0, 0.0, 0.3, 1.0])
def test_nms_against_torchvision(device, threshold):
    from torchvision import ops

    boxes, scores = scene(device, 3000)[2]
    boxes[::7] = boxes[::7].flip(1)
    boxes[::11, 2:] = boxes[::11, :2]
    assert torch.equal(ours.nms(boxes, scores, threshold), ops.nms(boxes, scores, threshold))


def test_nms_in_a_compiled_graph(device):
    boxes, scores = scene(device, 100)[2]
    operator = torch.ops.tvm_thrust.torchvision_nms.v1
    torch.library.opcheck(operator, (boxes, scores, None, 0.5))
    run = torch.compile(lambda *a: a[0][ours.nms(*a, 0.5)], fullgraph=True, backend="aot_eager")
    assert torch.equal(run(boxes, scores), boxes[ours.nms(boxes, scores, 0.5)])
