"""Exports torchvision's Mask R-CNN to ONNX, compiles it, and draws the boxes and masks it finds.

Needs ``pip install torch torchvision onnx``, and scikit-image for the default photograph.
Compiling takes a few minutes.
"""

import argparse
import io

import onnx
import torch
import tvm
import tvm_thrust
from torchvision import utils
from torchvision.io import decode_image, write_png
from torchvision.models import detection
from tvm_thrust.frontend import from_onnx

WEIGHTS = detection.MaskRCNN_ResNet50_FPN_Weights.COCO_V1


def export(model: torch.nn.Module, image: torch.Tensor) -> onnx.ModelProto:
    """The result takes an image of any size."""
    file = io.BytesIO()
    torch.onnx.export(
        model,
        ([image],),
        file,
        dynamo=False,  # The newer exporter cannot trace Mask R-CNN.
        input_names=["image"],
        dynamic_axes={"image": {1: "height", 2: "width"}},
    )
    return onnx.load_from_string(file.getvalue())


def detect(model: onnx.ModelProto, image: torch.Tensor) -> list[torch.Tensor]:
    """Return the boxes, labels, scores and masks."""
    target, device = ("cuda", tvm.cuda()) if tvm_thrust.cuda_available() else ("llvm", tvm.cpu())
    machine = tvm.relax.VirtualMachine(tvm.compile(from_onnx(model), target), device)
    found = machine["main"](tvm.runtime.tensor(image.numpy(), device))
    return [torch.from_numpy(tensor.numpy()) for tensor in found]


def draw(pixels: torch.Tensor, found: list[torch.Tensor], min_score: float) -> torch.Tensor:
    boxes, labels, scores, masks = (tensor[found[2] > min_score] for tensor in found)
    names = WEIGHTS.meta["categories"]
    captions = [f"{names[i]} {score:.2f}" for i, score in zip(labels, scores, strict=True)]
    for caption, box in zip(captions, boxes, strict=True):
        print(caption, box.round().tolist())
    masked = utils.draw_segmentation_masks(pixels, masks[:, 0] > 0.5, alpha=0.5)
    return utils.draw_bounding_boxes(masked, boxes, captions, colors="lime")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photograph", nargs="?", help="default: scikit-image's cup of coffee")
    parser.add_argument("--out", default="detections.png")
    parser.add_argument("--min-score", type=float, default=0.5)
    options = parser.parse_args()
    if options.photograph:
        pixels = decode_image(options.photograph, mode="RGB")
    else:
        import skimage.data

        pixels = torch.from_numpy(skimage.data.coffee()).permute(2, 0, 1)

    model, image = detection.maskrcnn_resnet50_fpn(weights=WEIGHTS).eval(), pixels / 255
    found = detect(export(model, image), image)
    write_png(draw(pixels, found, options.min_score), options.out)
    print(f"saved {options.out}")


if __name__ == "__main__":
    main()
