"""torchvision's six detectors at full size: checked against ONNX Runtime, and where the time goes.

The compiled models and expected results are kept in build/detectors, since they take minutes.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
import torchvision
import tvm
from tvm_thrust.frontend import from_onnx

from . import timing

FOLDER = Path(__file__).parents[1] / "build/detectors"
MODELS = {
    "Faster R-CNN": "fasterrcnn_resnet50_fpn",
    "Mask R-CNN": "maskrcnn_resnet50_fpn",
    "Keypoint R-CNN": "keypointrcnn_resnet50_fpn",
    "RetinaNet": "retinanet_resnet50_fpn",
    "FCOS": "fcos_resnet50_fpn",
    "SSDlite": "ssdlite320_mobilenet_v3_large",
}
onnxruntime.set_default_logger_severity(3)
IMAGE = np.random.default_rng(0).random((3, 480, 640), "float32")
STEPS = {
    "sort, NMS, concat": "thrust_contrib|cub::|[Ss]ort|[Tt]op[Kk]|nms|gather_keep|CatArray|concat",
    "RoiAlign": "roi_align",
    "convolutions": "conv(?!ert)|matmul|gemm|cudnn|xmma|cutlass",
    "other kernels": "",
}
"""A kernel counts for the first step that is found in its name."""


@torch.no_grad()
def make(model_name: str, device: str) -> torch.nn.Module:
    """With random weights, scaled so that scores neither saturate nor tie."""
    model = (
        torchvision.models.get_model(model_name, weights=None, weights_backbone=None)
        .eval()
        .to(device)
    )
    rng, hooks = np.random.default_rng(1), {}

    def scale(layer: torch.nn.Module, inputs: tuple) -> None:
        hooks.pop(layer).remove()
        layer.weight *= spreads[layer] / layer.forward(*inputs).std()
        if layer in offsets:
            layer.bias += offsets[layer]

    spreads, offsets = {}, {}
    for name, layer in model.named_modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d | torch.nn.Linear):
            values = np.resize(rng.standard_normal(4099, "float32"), layer.weight.shape)
            layer.weight.copy_(torch.from_numpy(values))
            if layer.bias is not None:
                layer.bias.zero_()
            is_box = re.search(r"bbox_(pred|reg)|regression_head\.module_list\.\d\.1", name)
            spreads[layer] = 0.3 if is_box else 1.0
            if name.endswith("classification_head.cls_logits"):
                offsets[layer] = -4.0 if model_name.startswith("fcos") else -5.5
            hooks[layer] = layer.register_forward_pre_hook(scale)
    model([torch.from_numpy(IMAGE).to(device)])
    return model


def build(model_name: str, architecture: str) -> Path:
    """Returns the library's path. ONNX Runtime's results lie beside it."""
    path = FOLDER / f"{model_name}.{architecture}.so"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        exported, images = FOLDER / f"{model_name}.onnx", [torch.from_numpy(IMAGE)]
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            torch.onnx.export(
                make(model_name, "cpu"), (images,), exported, dynamo=False, input_names=["image"]
            )
        session = onnxruntime.InferenceSession(exported, providers=["CPUExecutionProvider"])
        np.savez(exported.with_suffix(".npz"), *session.run(None, {"image": IMAGE}))
        target = tvm.target.Target({"kind": "cuda", "arch": architecture}, host="llvm")
        tvm.compile(from_onnx(onnx.load(exported)), target).export_library(str(path))
    return path


def count_matches(found: list[np.ndarray], expected: list[np.ndarray]) -> int:
    """Detections that agree in every output. Rounding can swap two that nearly tie."""
    count = 0
    for i, box in enumerate(expected[0]):
        count += any(
            all(np.allclose(a[j], b[i], 1e-3, 1e-2) for a, b in zip(found, expected, strict=True))
            for j in np.flatnonzero(np.abs(found[0] - box).max(1) < 1)
        )
    return count


def profile(call: Callable[[], object]) -> dict:
    def whole() -> None:
        call()
        torch.cuda.synchronize()

    times = {"whole": timing.on_host(whole, most=1, timings=5)} | dict.fromkeys(STEPS, 0.0)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        whole()
    events = [e for e in profiler.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    end = 0.0
    for event in sorted(events, key=lambda event: event.time_range.end):
        step = next(step for step, names in STEPS.items() if re.search(names, event.name))
        # One of our kernels may start early, and wait for the one before it.
        times[step] += event.time_range.end - max(event.time_range.start, end)
        end = event.time_range.end
    times["idle"] = max(times["whole"] - sum(times[step] for step in STEPS), 0)
    return {"waits": sum("DtoH" in event.name for event in events), "us": times}


def measure(name: str) -> Iterator[timing.Result]:
    gpu = tvm.cuda()
    path = build(MODELS[name], "sm_" + gpu.compute_version.replace(".", ""))
    main = tvm.relax.VirtualMachine(tvm.runtime.load_module(str(path)), gpu)["main"]
    image = tvm.runtime.tensor(IMAGE, gpu)
    expected = list(np.load(FOLDER / f"{MODELS[name]}.npz").values())
    matches = count_matches([tensor.numpy() for tensor in main(image)], expected)
    assert matches >= 0.9 * len(expected[0]) > 0, f"{name}: {matches} of {len(expected[0])} match"
    agreement = f"{matches} of {len(expected[0])}"
    yield {"op": name, "case": "ours", "matches": agreement} | profile(lambda: main(image))

    model, images = make(MODELS[name], "cuda"), [torch.from_numpy(IMAGE).cuda()]
    with torch.no_grad():
        yield {"op": name, "case": "torchvision"} | profile(lambda: model(images))


def run() -> Iterator[timing.Result]:
    for name in MODELS:
        yield from measure(name)
