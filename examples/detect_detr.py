"""Turns DETR's raw outputs into detections with a compiled top-k and per-class NMS.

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
from tvm.relax import op

MODEL = "facebook/detr-resnet-50"
CANDIDATES = 50


def run_detr(image: Image.Image) -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
    """Return each query's class probabilities, its corners in pixels, and the classes' names."""
    model = DetrForObjectDetection.from_pretrained(MODEL).requires_grad_(False)
    scale = min(800 / min(image.size), 1333 / max(image.size))
    pixels = np.asarray(image.resize([round(side * scale) for side in image.size])) / 255
    pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    output = model(torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None])
    centre, side = np.split(output.pred_boxes[0].numpy(), 2, axis=1)
    corners = np.hstack([centre - side / 2, centre + side / 2]) * np.float32(2 * image.size)
    return output.logits[0].softmax(-1)[:, :-1].contiguous().numpy(), corners, model.config.id2label


def postprocessor(queries: int, classes: int, min_score: float) -> tvm.IRModule:
    """Keeps the most confident queries, then suppresses overlaps within each class."""
    scores = relax.Var("scores", relax.TensorType([queries, classes], "float32"))
    corners = relax.Var("corners", relax.TensorType([queries, 4], "float32"))
    builder = relax.BlockBuilder()
    with builder.function("main", [scores, corners]):
        with builder.dataflow():
            best = builder.emit(op.topk(op.max(scores, 1), CANDIDATES, ret_type="indices"))
            kept = op.vision.all_class_non_max_suppression(
                op.expand_dims(op.take(corners, best, 0, "clip"), 0),
                op.expand_dims(op.permute_dims(op.take(scores, best, 0, "clip")), 0),
                relax.const(CANDIDATES, "int64"),
                relax.const(0.5, "float32"),
                relax.const(min_score, "float32"),
            )
            result = builder.emit_output(relax.Tuple([best, builder.emit(kept)[0]]))
        builder.emit_func_output(result)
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
    scores, corners, names = run_detr(image)

    kind, device = ("cuda", tvm.cuda()) if tvm_thrust.cuda_available() else ("llvm", tvm.cpu())
    target = tvm.target.Target({"kind": kind, "libs": ["thrust"]})
    executable = tvm.compile(postprocessor(*scores.shape, options.min_score), target)
    inputs = [tvm.runtime.tensor(array, device) for array in (scores, corners)]
    best, kept = (out.numpy() for out in relax.VirtualMachine(executable, device)["main"](*inputs))

    pen, font = ImageDraw.Draw(image), ImageFont.load_default(16)
    for _, label, candidate in kept:
        query = best[candidate]
        caption = f"{names[label]} {scores[query, label]:.2f}"
        pen.rectangle(corners[query].tolist(), outline="lime", width=2)
        pen.text(np.maximum(corners[query, :2], 0) + 4, caption, "lime", font)
        print(caption, corners[query].round().tolist())
    image.save(options.out)
    print(f"saved {options.out}")


if __name__ == "__main__":
    main()
