"""Turns DETR's raw outputs into detections with one compiled call of `detect`.

Needs ``pip install torch transformers timm pillow``, and scikit-image for the default photograph.
"""

import argparse

import numpy as np
import torch
import tvm
import tvm_thrust
from PIL import Image, ImageDraw, ImageFont
from transformers import DetrForObjectDetection
from tvm import relax
from tvm_thrust.relax import detect

MODEL = "facebook/detr-resnet-50"


def run_detr(image: Image.Image) -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
    """Return boxes as a centre and a size from 0 to 1, each class's scores, and their names."""
    model = DetrForObjectDetection.from_pretrained(MODEL).requires_grad_(False)
    scale = min(800 / min(image.size), 1333 / max(image.size))
    pixels = np.asarray(image.resize([round(side * scale) for side in image.size])) / 255
    pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    output = model(torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None])
    scores = output.logits.softmax(-1)[..., :-1].mT.contiguous()
    return output.pred_boxes.numpy(), scores.numpy(), model.config.id2label


def postprocessor(classes: int, queries: int, min_score: float) -> tvm.IRModule:
    boxes = relax.Var("boxes", relax.TensorType([1, queries, 4], "float32"))
    scores = relax.Var("scores", relax.TensorType([1, classes, queries], "float32"))
    builder = relax.BlockBuilder()
    with builder.function("main", [boxes, scores]):
        found = detect(boxes, scores, 0.5, min_score, max_output=50, box_format="center")
        builder.emit_func_output([found.boxes, found.scores, found.classes, found.count])
    return builder.get()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photograph", nargs="?", help="default: scikit-image's cup of coffee")
    parser.add_argument("--out", default="detections.png")
    parser.add_argument("--min-score", type=float, default=0.5)
    options = parser.parse_args()
    if options.photograph:
        image = Image.open(options.photograph).convert("RGB")
    else:
        import skimage.data

        image = Image.fromarray(skimage.data.coffee())
    *outputs, names = run_detr(image)

    target, device = ("cuda", tvm.cuda()) if tvm_thrust.cuda_available() else ("llvm", tvm.cpu())
    executable = tvm.compile(postprocessor(*outputs[1].shape[1:], options.min_score), target)
    inputs = [tvm.runtime.tensor(array, device) for array in outputs]
    found = relax.VirtualMachine(executable, device)["main"](*inputs)
    boxes, scores, classes, count = (tensor.numpy()[0] for tensor in found)

    pen, font = ImageDraw.Draw(image), ImageFont.load_default(16)
    for i in range(count):
        centre, side = boxes[i].reshape(2, 2) * image.size
        corners = np.hstack([centre - side / 2, centre + side / 2])
        caption = f"{names[classes[i]]} {scores[i]:.2f}"
        pen.rectangle(corners.tolist(), outline="lime", width=2)
        pen.text(np.maximum(corners[:2], 0) + 4, caption, "lime", font)
        print(caption, corners.round().tolist())
    image.save(options.out)
    print(f"saved {options.out}")


if __name__ == "__main__":
    main()
