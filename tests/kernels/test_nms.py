import functools

import numpy as np
import pytest
import tvm_thrust
from checks import check_nms, run_nms
from devices import CPU, traced, tuned
from reference import FLOATS, crowded_boxes, make

TIERS = {
    "nms-one-block": {"nms_block_few_kept": 1 << 31},
    "nms-list": {"nms_block_few_kept": 0, "nms_tree_min_length": 1 << 31},
    "nms-tree": {"nms_block_few_kept": 0, "nms_tree_min_length": 0, "nms_tree_min_kept": 0},
}


@pytest.fixture(params=TIERS)
def tier(request, device):
    """Forces a CUDA tier. The CPU chooses from the number of candidates."""
    with tuned(**TIERS[request.param]):
        yield None if device is CPU else request.param


def scene(images, classes, count, objects=20):
    boxes = np.stack([crowded_boxes(count, objects, seed) for seed in range(images)])
    return boxes, np.random.default_rng(0).random((images, classes, count), np.float32)


def kept(device, boxes, scores, iou, **options):
    indices, count = run_nms(device, np.float32([boxes]), np.float32([[scores]]), iou, **options)
    assert (indices[0, 0, count[0, 0] :] == -1).all()
    return indices[0, 0, : count[0, 0]].tolist()


@pytest.mark.tiers
@pytest.mark.parametrize("count", [1, 8, 9, 31, 32, 33, 256, 257, 1024, 1025, 1281, 2049, 13000])
def test_boundary_counts(device, tier, count):
    boxes, scores = scene(2, 2, count, objects=count // 12 + 1)
    events = traced(lambda: check_nms(device, boxes, scores, 0.5))
    assert (tier or ("nms-tree" if count > 1024 else "nms-list")) in events
    check_nms(device, boxes, scores.round(1), 0.3, score=0.4, limit=40)


@pytest.mark.parametrize("iou", [0, 0.1, 0.5, 0.9])
def test_boxes_of_every_size_and_place(device, tier, iou):
    rng = np.random.default_rng(0)
    corner, side = rng.normal(0, 900, (1, 3000, 2)), np.exp(rng.normal(3, 2, (1, 3000, 2)))
    boxes = np.concatenate([corner, corner + side], -1).astype("float32")
    boxes[0, ::50, 2], boxes[0, ::77, 1] = np.inf, np.nan
    with np.errstate(invalid="ignore"):
        check_nms(device, boxes, rng.random((1, 1, 3000), np.float32), iou)


@pytest.mark.parametrize("place", [0, -4e9, 1e15])
def test_small_float64_boxes_far_from_the_origin(device, tier, place):
    boxes, scores = scene(1, 1, 3000, objects=900)
    check_nms(device, boxes.astype("float64") + place, scores, 0.5)


def test_crowds_in_the_order_of_their_scores(device, tier):
    boxes = np.concatenate([crowded_boxes(700, 1, seed) for seed in range(6)])[None]
    check_nms(device, boxes, -np.arange(4200.0)[None, None], 0.6)


def test_shapes_choose_the_cuda_tier(cuda):
    for rows, count, limit, expected in (
        (1, 200, 128, "nms-one-block"),
        (11, 200, 129, "nms-list"),
        (12, 2100, 2048, "nms-one-block"),
        (12, 2100, 2049, "nms-list"),
        (1, 12289, 2048, "nms-list"),
        (1, 12289, 2049, "nms-tree"),
    ):
        work = functools.partial(check_nms, cuda, *scene(1, rows, count), 0.5, limit=limit)
        assert expected in traced(work)


def test_the_largest_int64_means_no_limit():
    indices, count = tvm_thrust.nms(np.float32([[0, 0, 1, 1]] * 2), [1.0, 2.0], 0.5, 0, 2**63 - 1)
    assert (indices.tolist(), count) == ([1, -1], 1)


@pytest.mark.parametrize("box_type", FLOATS)
@pytest.mark.parametrize("score_type", FLOATS)
def test_types(device, tier, box_type, score_type):
    boxes, _ = scene(2, 3, 500)
    scores = make("special", (2, 3, 500), score_type)
    check_nms(device, boxes.astype(box_type), scores, 0.45, score=-0.1)


@pytest.mark.parametrize("label_type", ["int32", "int64"])
def test_only_equal_class_ids_compete(device, tier, label_type):
    boxes, scores = scene(2, 1, 3000)
    labels = np.random.default_rng(0).integers(0, 4, (2, 3000)) * np.iinfo(label_type).max // 4
    check_nms(device, boxes, scores, 0.5, labels=labels.astype(label_type))


def test_nothing_to_keep(device):
    for count, limit in ((0, 3), (5, 0), (0, 0)):
        indices, kept_count = run_nms(device, *scene(2, 3, count), 0.5, limit=limit)
        assert not kept_count.any() and (indices == -1).all()
    assert kept(device, [[0, 0, 1, 1]], [0.5], 0.5, score=0.5) == []


def test_an_iou_at_the_threshold_does_not_suppress(device):
    assert kept(device, [[0, 0, 2, 2], [0, 0, 2, 1]], [0.9, 0.8], 0.5, limit=5) == [0, 1]


def test_equal_boxes_keep_the_first(device):
    assert kept(device, [[0, 0, 1, 1]] * 3, [0.5] * 3, 0.5) == [0]


def test_corners_in_either_order(device):
    assert kept(device, [[0, 0, 2, 2], [2, 2, 0, 0], [0, 2, 2, 0]], [1, 2, 3], 0.5) == [2]


def test_boxes_without_area_suppress_nothing(device, tier):
    boxes = [[1, 1, 1, 1], [1, 1, 1, 1], [0, 1, 2, 1], [np.nan, 0, 2, 2], [0, 0, 2, 2]]
    assert kept(device, boxes, [5, 4, 3, 2, 1], 0.0) == [0, 1, 2, 3, 4]


def test_a_chain_keeps_every_other_box(device, tier):
    boxes = [[i, 0, i + 2, 1] for i in range(2500)]
    assert kept(device, boxes, -np.arange(2500), 0.2) == list(range(0, 2500, 2))


def test_rounding_at_the_threshold(device):
    """With a fused multiply-add, some of these pairs would land on the other side."""
    rng = np.random.default_rng(0)
    for _ in range(100):
        a, b = np.float32(np.add([0, 0, 3, 3], rng.random((2, 4))))
        shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).prod()
        iou = shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)
        assert kept(device, [a, b], [2, 1], iou) == [0, 1]
        assert kept(device, [a, b], [2, 1], np.nextafter(iou, np.float32(0))) == [0]


def test_100000_disjoint_boxes_are_all_kept(device):
    corner = np.stack(np.divmod(np.arange(100_000), 400), 1) * 2
    boxes = np.concatenate([corner, corner + 1], 1)
    assert kept(device, boxes, np.arange(100_000), 0.5) == list(range(99_999, -1, -1))
