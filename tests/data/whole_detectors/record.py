"""Exports torchvision's detectors to this folder, each with a tiny backbone and random weights.

They take an image of any size. One of torchvision's mean colour has no detections.
"""

from collections import OrderedDict
from pathlib import Path

import torch
from torch import nn
from torchvision import ops
from torchvision.models import detection
from torchvision.models.detection import (
    anchor_utils,
    faster_rcnn,
    keypoint_rcnn,
    mask_rcnn,
    ssdlite,
)

LEVELS, CLASSES = ["0", "1"], 4
SIZES = {"min_size": 64, "max_size": 96}
LIMITS = {"topk_candidates": 50, "detections_per_img": 10, "score_thresh": 0.05}


class Backbone(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.out_channels, self.pyramid = width, ops.FeaturePyramidNetwork([8, 8], width)
        self.fine, self.coarse = nn.Conv2d(3, 8, 4, 4), nn.Conv2d(8, 8, 3, 2, 1)

    def forward(self, image):
        fine = self.fine(image).relu()
        return self.pyramid(OrderedDict(zip(LEVELS, (fine, self.coarse(fine).relu()), strict=True)))


def anchors(*ratios):
    return anchor_utils.AnchorGenerator([[16], [32]], [ratios] * 2)


def two_stage(kind, **heads):
    model = kind(
        Backbone(),
        **SIZES,
        rpn_anchor_generator=anchors(0.5, 1, 2),
        rpn_pre_nms_top_n_test=100,
        rpn_post_nms_top_n_test=30,
        box_roi_pool=ops.MultiScaleRoIAlign(LEVELS, 3, 2),
        box_head=faster_rcnn.TwoMLPHead(72, 16),
        box_predictor=faster_rcnn.FastRCNNPredictor(16, CLASSES),
        box_detections_per_img=10,
        **heads,
    )
    return randomized(model, model.roi_heads.box_predictor.cls_score, [3.0, 0, 0, 0])


def randomized(model, classifier, bias):
    for name, parameter in model.named_parameters():
        if parameter.ndim > 1:
            nn.init.kaiming_normal_(parameter, a=1.2)
        elif name.endswith("bias"):
            parameter.zero_()
    for layer in classifier.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
            layer.weight *= 8
            layer.bias.view(-1, CLASSES).copy_(torch.tensor(bias))
    return model.eval()


def make(name):
    torch.manual_seed(0)
    pool = ops.MultiScaleRoIAlign(LEVELS, 4, 2)
    if name == "faster_rcnn":
        return two_stage(detection.FasterRCNN)
    if name == "mask_rcnn":
        head, last = mask_rcnn.MaskRCNNHeads(8, [8], 1), mask_rcnn.MaskRCNNPredictor(8, 8, CLASSES)
        return two_stage(
            detection.MaskRCNN, mask_roi_pool=pool, mask_head=head, mask_predictor=last
        )
    if name == "keypoint_rcnn":
        head, last = (
            keypoint_rcnn.KeypointRCNNHeads(8, [8]),
            keypoint_rcnn.KeypointRCNNPredictor(8, 17),
        )
        parts = {"keypoint_roi_pool": pool, "keypoint_head": head, "keypoint_predictor": last}
        return two_stage(detection.KeypointRCNN, **parts)
    if name == "ssdlite":
        boxes = anchor_utils.DefaultBoxGenerator([[2], [2]])
        head = ssdlite.SSDLiteHead(
            [8, 8], boxes.num_anchors_per_location(), CLASSES, nn.BatchNorm2d
        )
        model = detection.ssd.SSD(Backbone(), boxes, (64, 64), CLASSES, head=head, **LIMITS)
        return randomized(model, head.classification_head, [3.0, 0, 0, 0])
    if name == "retinanet":
        model = detection.RetinaNet(
            Backbone(), CLASSES, **SIZES, **LIMITS, anchor_generator=anchors(1, 2)
        )
    else:
        head = detection.fcos.FCOSHead(32, 1, CLASSES, num_convs=0)
        model = detection.FCOS(
            Backbone(32), CLASSES, **SIZES, **LIMITS, anchor_generator=anchors(1), head=head
        )
    return randomized(
        model,
        model.head.classification_head.cls_logits,
        [-3.0 if name == "retinanet" else -6.0] * CLASSES,
    )


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for name in ("faster_rcnn", "mask_rcnn", "keypoint_rcnn", "retinanet", "fcos", "ssdlite"):
        torch.onnx.export(
            make(name),
            ([torch.rand(3, 60, 80)],),
            Path(__file__).with_name(f"{name}.onnx"),
            dynamo=False,
            opset_version=11 if name == "mask_rcnn" else 17,
            input_names=["image"],
            dynamic_axes={"image": {1: "height", 2: "width"}},
        )
