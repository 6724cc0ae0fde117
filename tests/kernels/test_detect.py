import itertools

import numpy as np
import pytest
import reference
import tvm_thrust
from devices import packed, traced
from reference import FLOATS, assert_same_bits, crowded_boxes, make


def scene(images, classes, count, per_class=False):
    boxes = crowded_boxes(images * count * (classes if per_class else 1), 12)
    scores = np.random.default_rng(0).random((images, classes, count), np.float32).round(2)
    return boxes.reshape(images, count, *[classes][:per_class], 4), scores


def expected(
    boxes, scores, iou, score, limit, per_class=None, agnostic=False, centred=False, best=False
):
    images, classes, count = scores.shape
    if boxes.ndim == 3:
        boxes = np.broadcast_to(boxes[:, :, None], (images, count, classes, 4))
    centre, half = boxes[..., :2], boxes[..., 2:] / 2
    corners = np.concatenate([centre - half, centre + half], -1) if centred else boxes
    result = [np.zeros((images, limit, 4), boxes.dtype), np.zeros((images, limit), scores.dtype)]
    result += [*np.full((2, images, limit), -1), np.zeros(images, "int64")]
    for b in range(images):
        pairs = reference.detect(
            corners[b], scores[b], iou, score, limit, per_class, agnostic, best
        )
        result[4][b] = len(pairs)
        for slot, (n, c) in enumerate(pairs):
            for out, value in zip(result, (boxes[b, n, c], scores[b, c, n], c, n), strict=False):
                out[b, slot] = value
    return result


def check(
    device,
    boxes,
    scores,
    iou,
    score,
    limit,
    per_class=None,
    agnostic=False,
    centred=False,
    best=False,
):
    wanted = expected(boxes, scores, iou, score, limit, per_class, agnostic, centred, best)
    by_box = device.put(scores.transpose(0, 2, 1))
    _, classes, count = scores.shape
    for stored in (device.put(scores), by_box.view(scores.shape, [classes * count, 1, classes])):
        outputs = [device.poisoned(out.shape, out.dtype) for out in wanted]
        rules = iou, score, -1 if per_class is None else per_class, agnostic, centred
        packed("detect")(device.put(boxes), stored, *rules, *outputs, None, best)
        for out, right in zip(outputs, wanted, strict=True):
            assert_same_bits(out.numpy(), right)


@pytest.mark.tiers
@pytest.mark.parametrize("agnostic", [False, True])
@pytest.mark.parametrize("per_class", [None, 0, 3, 150])
@pytest.mark.parametrize(("score", "limit"), [(-np.inf, 20), (0.6, 100), (0.01, 2500)])
def test_limits(device, score, limit, per_class, agnostic):
    check(device, *scene(2, 7, 2400), 0.7, score, limit, per_class, agnostic)


@pytest.mark.parametrize("agnostic", [False, True])
@pytest.mark.parametrize("centred", [False, True])
def test_a_box_for_each_class(device, centred, agnostic):
    for per_class, best in itertools.product((None, 7), (False, True)):
        check(device, *scene(3, 4, 200, True), 0.5, 0.2, 90, per_class, agnostic, centred, best)


@pytest.mark.tiers
@pytest.mark.parametrize("agnostic", [False, True])
@pytest.mark.parametrize(("classes", "count"), [(1, 7), (3, 1025), (5, 9), (81, 2051)])
def test_the_best_class(device, classes, count, agnostic):
    for score, per_class in ((-np.inf, None), (0.97, None), (0.3, 2)):
        check(device, *scene(2, classes, count), 0.7, score, 300, per_class, agnostic, best=True)


@pytest.mark.parametrize("iou", [0.5, 1.0])
def test_classes_of_a_box_that_cannot_suppress_itself(device, iou):
    boxes, scores = scene(2, 5, 60)
    boxes[:, ::3, 2], scores[:, 0, ::2] = boxes[:, ::3, 0], np.nan
    for dtype in FLOATS:
        check(device, boxes.astype(dtype), scores.astype(dtype), iou, -np.inf, 200, 30, True)


def test_a_limit_on_classes_does_not_wait_for_an_unlimited_nms(device):
    boxes, scores = map(device.put, scene(1, 40, 4000))
    found = [device.poisoned(shape, "float32") for shape in ((1, 100, 4), *[(1, 100)] * 3, (1,))]
    events = traced(lambda: packed("detect")(boxes, scores, 0.5, -1.0, 50, False, False, *found))
    assert "nms-tree" not in events and found[4].numpy() == 100


@pytest.mark.parametrize("dtype", FLOATS)
def test_types(device, dtype):
    boxes, scores = scene(2, 3, 300)
    check(device, boxes.astype(dtype), scores, 0.5, 0.1, 60)
    for per_class, best in ((None, False), (40, False), (None, True)):
        check(
            device,
            boxes,
            make("special", scores.shape, dtype),
            0.5,
            -np.inf,
            900,
            per_class,
            best=best,
        )


@pytest.mark.parametrize("shape", [(0, 2, 5), (2, 0, 5), (2, 3, 0), (1, 1, 1), (40, 2, 50)])
def test_little_or_nothing(device, shape):
    for score, limit, per_class in ((0.1, 0, None), (0.1, 40, 2), (2.0, 4, None), (2.0, 4, 1)):
        for best in (False, True):
            check(device, *scene(*shape), 0.5, score, limit, per_class, best=best)


def test_the_last_of_many_candidates_counts(device):
    boxes = np.tile(np.float32([0, 0, 1, 1]), (1, 30_000, 1))
    boxes[0, 0] += 5
    check(device, boxes, np.linspace(0, 1, 60_000, dtype="f4").reshape(1, 2, -1), 0.5, -1.0, 100)


def test_from_python():
    boxes, scores = scene(2, 3, 50)
    wide = np.concatenate([boxes, scores.transpose(0, 2, 1)], -1)  # As a YOLO head has them.
    views = wide[..., :4], wide[..., 4:].transpose(0, 2, 1)
    found = tvm_thrust.detect(*views, 0.5, max_per_class=9, box_format="center")
    np.testing.assert_equal(list(found), expected(boxes, scores, 0.5, -1, 100, 9, False, True))
    found = tvm_thrust.detect(*views, 0.5, best_class=True)
    np.testing.assert_equal(list(found), expected(boxes, scores, 0.5, -1, 100, best=True))
    assert tvm_thrust.detect(*views, 0.5, max_output=2**63 - 1).scores.shape == (2, 150)
    for option, message in (
        ({"box_format": "xywh"}, "box_format is 'xywh'"),
        ({"max_output": -1}, "max_output is -1"),
        ({"max_per_class": -1}, "max_per_class is -1"),
    ):
        with pytest.raises(ValueError, match=message):
            tvm_thrust.detect(boxes, scores, 0.5, **option)
    with pytest.raises(ValueError, match="boxes has shape"):
        tvm_thrust.detect(boxes, wide[..., 4:], 0.5)


@pytest.mark.needs("tvm")
@pytest.mark.parametrize("dynamic", [False, True])
def test_from_relax(compiled, dynamic):
    from programs import program

    def body(_, boxes, scores, floor):
        return tuple(tvm_thrust.relax.detect(boxes, scores, 0.5, floor, 30, max_per_class=12))

    inputs = *scene(2, 3, 50), np.array(0.3, "float32")
    run = compiled(program(body, *inputs, dynamic=dynamic), ["detect"])
    np.testing.assert_equal(run(*inputs), expected(*inputs[:2], 0.5, 0.3, 30, 12))
