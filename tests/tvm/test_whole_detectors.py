"""torchvision's detectors, from the image to their masks and keypoints, against ONNX Runtime."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from devices import CUDA

pytest.importorskip("tvm", reason="needs tvm")
onnx = pytest.importorskip("onnx", reason="needs onnx")
pytest.importorskip("onnxruntime", reason="needs onnxruntime")

from onnx_models import by_onnx_runtime, imported
from programs import build_for_cuda, compile_for, machine_for
from tvm_thrust.frontend import from_exported_program, from_onnx

MODELS = Path(__file__).parents[1] / "data/whole_detectors"
QUICK, SLOW = ["mask_rcnn", "ssdlite"], ["faster_rcnn", "keypoint_rcnn", "retinanet", "fcos"]
MEAN = np.float32([0.485, 0.456, 0.406])[:, None, None]


@pytest.mark.parametrize("name", QUICK + [pytest.param(n, marks=pytest.mark.large) for n in SLOW])
def test_whole_detectors(device, name):
    run = imported(device, model := onnx.load(MODELS / f"{name}.onnx"))
    rng = np.random.default_rng(0)
    images = [rng.random((3, *size), "float32") for size in ((60, 80), (75, 47))]
    for image, has_detections in zip([*images, np.tile(MEAN, (40, 50))], (1, 1, 0), strict=True):
        expected = by_onnx_runtime(model, {"image": image})
        assert bool(len(expected[0])) == has_detections
        for found, wanted in zip(run({"image": image}), expected, strict=True):
            np.testing.assert_allclose(found, wanted, 1e-3, 1e-3, strict=True)


@pytest.mark.parametrize("name", ["mask_rcnn", "keypoint_rcnn"])
def test_no_loop_waits_for_each_detection(name):
    module = from_onnx(onnx.load(MODELS / f"{name}.onnx"))
    assert not [x.name_hint for x in module.functions if x.name_hint.startswith("loop_")]


@pytest.mark.large
@pytest.mark.parametrize("name", QUICK + SLOW)
def test_whole_detectors_build_for_cuda(device, name):
    if device is not CUDA:
        assert (
            "tvm.contrib.thrust"
            in build_for_cuda(from_onnx(onnx.load(MODELS / f"{name}.onnx"))).as_text()
        )


@pytest.mark.needs("torch", "torchvision")
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", ["retinanet", "ssdlite"])
def test_one_stage_detectors_through_torch_export(device, name, monkeypatch):
    import torch
    import tvm_thrust.torch

    class Flat(torch.nn.Module):
        def forward(self, image):
            return tuple(self.detector([image])[0].values())

    with torch.no_grad():
        model, image = Flat(), torch.rand(3, 60, 80, generator=torch.Generator().manual_seed(0))
        model.detector = runpy.run_path(str(MODELS / "record.py"))["make"](name)
        expected = model(image)
        monkeypatch.setattr("torchvision.ops.boxes.batched_nms", tvm_thrust.torch.batched_nms)
        module = from_exported_program(torch.export.export(model, (image,)))
    results = machine_for(compile_for(device, module), device)(image.numpy())
    assert len(expected[0]) > 0
    for found, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(found, wanted.numpy(), 1e-3, 1e-3, strict=True)


@pytest.mark.large
@pytest.mark.needs("torch", "torchvision")
@pytest.mark.filterwarnings("ignore")
def test_the_example_draws_what_torchvision_finds(tmp_path, monkeypatch, capsys):
    import torch
    from torchvision import io

    with torch.no_grad():
        model = runpy.run_path(str(MODELS / "record.py"))["make"]("mask_rcnn")
        pixels = (255 * torch.rand(3, 120, 160)).byte()
        expected = list(model([pixels / 255])[0].values())
    photograph, out = str(tmp_path / "in.png"), str(tmp_path / "out.png")
    io.write_png(pixels, photograph)
    monkeypatch.setattr("torchvision.models.detection.maskrcnn_resnet50_fpn", lambda **_: model)
    monkeypatch.setattr("sys.argv", ["", photograph, "--out", out, "--min-score", "0"])
    example = runpy.run_path(str(MODELS.parents[2] / "examples/mask_rcnn.py"), run_name="__main__")
    assert len(capsys.readouterr().out.splitlines()) == len(expected[0]) + 1 > 1
    assert (io.decode_image(out) != example["draw"](pixels, expected, 0)).float().mean() < 0.01
