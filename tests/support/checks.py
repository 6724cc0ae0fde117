"""Runs one packed function on poisoned memory, and compares with the reference."""

import numpy as np
import reference
from devices import packed
from reference import assert_same_bits


def relax_workspace(device, data):
    return device.poisoned((8 * data.nbytes + 12 * data.size + (8 << 20),), "uint8")


def check_ranking(
    device,
    data,
    k=None,
    descending=False,
    counts=None,
    index_dtype="int32",
    outputs="both",
    workspace=None,
    skew=0,
):
    """Check `sort`, `sort_nms` or `topk`, whichever the arguments call for."""
    shape = data.shape if k is None else (*data.shape[:-1], k)
    source = device.put(data, skew)
    values = device.poisoned(shape, data.dtype, skew) if outputs != "indices" else None
    indices = device.poisoned(shape, index_dtype) if outputs != "values" else None
    on_device = None if counts is None else device.put(counts)
    if k is not None:
        packed("topk")(source, values, indices, not descending, workspace, on_device)
    elif counts is not None:
        packed("sort_nms")(source, on_device, values, indices, not descending, workspace)
    else:
        packed("sort")(source, values, indices, not descending, workspace)

    order = reference.argsort(data, descending, counts)[..., :k]
    if indices is not None:
        assert_same_bits(indices.numpy(), order.astype(index_dtype))
    if values is not None:
        assert_same_bits(values.numpy(), np.take_along_axis(data, order, -1))
    if workspace is not None:
        workspace.numpy()


def check_concat(device, arrays, axis, skew=0):
    expected = np.concatenate(arrays, axis)
    inputs = [device.put(array, skew * (i % 3)) for i, array in enumerate(arrays, 1)]
    out = device.poisoned(expected.shape, expected.dtype, skew)
    packed("concat")(*inputs, out, axis)
    assert_same_bits(out.numpy(), expected)


def run_nms(device, boxes, scores, iou, score=-np.inf, limit=None, labels=None, workspace=None):
    limit = scores.shape[-1] if limit is None else limit
    indices = device.poisoned((*scores.shape[:2], limit), "int32")
    count = device.poisoned(scores.shape[:2], "int64")
    inputs = [device.put(array) for array in (boxes, scores, labels) if array is not None]
    name = "nms" if labels is None else "nms_by_class"
    packed(name)(*inputs, indices, count, float(iou), float(score), workspace)
    return indices.numpy(), count.numpy()


def check_nms(device, boxes, scores, iou, score=-np.inf, limit=None, labels=None, workspace=None):
    indices, count = run_nms(device, boxes, scores, iou, score, limit, labels, workspace)
    for image, cls in np.ndindex(scores.shape[:2]):
        row_labels = None if labels is None else labels[image]
        kept = reference.nms(boxes[image], scores[image, cls], iou, score, limit, row_labels)
        assert count[image, cls] == len(kept)
        np.testing.assert_array_equal(indices[image, cls, : len(kept)], kept)
        assert (indices[image, cls, len(kept) :] == -1).all()
