"""Exported PyTorch programs through `tvm_thrust.frontend`, against eager PyTorch."""

import numpy as np
import pytest
from devices import CUDA
from reference import crowded_boxes, nms

pytest.importorskip("tvm", reason="needs tvm")

from programs import compile_for, machine_for
from tvm_thrust.frontend import from_exported_program


def exported(device, function, *arrays):
    import torch

    class Model(torch.nn.Module):
        def forward(self, *inputs):
            return function(*inputs)

    program = torch.export.export(Model(), tuple(map(torch.from_numpy, arrays)))
    module = from_exported_program(program)
    if device is not CUDA:
        compile_for(CUDA, module)
    return machine_for(compile_for(device, module), device)(*arrays)


TORCH_CASES = {
    "sort": lambda x: x.sort(dim=0, descending=True, stable=True),
    "argsort": lambda x: [x.argsort(stable=True)],
    "topk": lambda x: [x.topk(2, 0, False).values, x.topk(0).indices],
    "cumsum": lambda x: [
        x.cumsum(1),
        (x > 5).cumsum(0),
        x.cumsum(0, dtype=x.dtype),
        x[0, 0].cumsum(0),
    ],
    "nonzero": lambda x: [(x > 5).nonzero(), (x > 254).nonzero()],
    "unique": lambda x: x.unique(return_inverse=True, return_counts=True),
    "unique rows": lambda x: x[:, :2].unique(return_inverse=True, return_counts=True, dim=0),
    "median": lambda x: [x.median(), x.median(1, True).values, x.median(0).values],
}


@pytest.mark.needs("torch")
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("case", TORCH_CASES)
def test_pytorch_programs(device, case, dtype):
    import torch

    x = np.array([[250, 10, 7, 7], [3, 0, 9, 3], [250, 10, 1, 8]], dtype)
    if dtype == "float32":
        x[1, 2] = np.nan
    expected = TORCH_CASES[case](torch.from_numpy(x))
    results = exported(device, lambda x: tuple(TORCH_CASES[case](x)), x)
    for result, output in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, output.numpy(), strict=True)


@pytest.mark.needs("torch")
@pytest.mark.parametrize("least", [0, 9])
def test_pytorch_reductions_over_nothing(device, least):
    import torch

    def reductions(x):
        found = (x > least).nonzero()
        return found.sum(), found.prod(), found.float().mean(), found.any(), found.all(0), x.mean()

    x = np.float32([[0, 2], [3, 4]])
    results = exported(device, reductions, x)
    for result, output in zip(results, reductions(torch.from_numpy(x)), strict=True):
        np.testing.assert_allclose(result, output.numpy(), 1e-6, strict=True)


@pytest.mark.needs("torch")
def test_torchvision_nms(device):
    import importlib.util

    import torch

    if importlib.util.find_spec("torchvision"):
        importlib.import_module("torchvision")
    elif not hasattr(torch.ops.torchvision, "nms"):
        # Exporting needs only the operator's schema.
        torch.library.define(
            "torchvision::nms", "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor"
        )
        torch.library.register_fake(
            "torchvision::nms",
            lambda dets, *_: dets.new_empty(
                torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64
            ),
        )
    boxes, scores = crowded_boxes(300, 20), np.linspace(-1, 1, 300, dtype="float32")

    def kept_and_boxes(boxes, scores):
        kept = torch.ops.torchvision.nms(boxes, scores, 0.5)
        return kept, boxes[kept]

    kept, kept_boxes = exported(device, kept_and_boxes, boxes, scores)
    np.testing.assert_array_equal(kept, nms(boxes, scores, 0.5))
    np.testing.assert_array_equal(kept_boxes, boxes[kept])
