"""Test data, and NumPy references that share nothing with the kernels' key encoding."""

import ml_dtypes  # noqa: F401 (teaches NumPy the name bfloat16)
import numpy as np

FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
KEY_TYPES = ["bool", *INTEGERS, *FLOATS]
INDEX_TYPES = ["int32", "int64", "float32", "float64"]

PATTERNS = [
    "normal",
    "bits",
    "few",
    "rounded",
    "equal",
    "ascending",
    "descending",
    "masked",
    "clustered",
    "nested",
    "intruders",
    "small-clusters",
    "pairs",
    "round-bits",
    "special",
    "nans",
]


def make(pattern, shape, dtype, seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    unsigned = np.dtype(f"u{dtype.itemsize}")
    is_float = dtype.name in FLOATS

    def bits(size):
        return rng.integers(0, np.iinfo(unsigned).max, size, unsigned, endpoint=True)

    if dtype.kind == "b":
        return rng.random(shape) < {"equal": 1, "masked": 0.02}.get(pattern, 0.5)
    if pattern == "bits":
        return bits(shape).view(dtype)
    if pattern in ("few", "equal"):
        return rng.choice(bits(5 if pattern == "few" else 1), shape).view(dtype)
    if pattern == "clustered":
        # Far-apart centres and tiny differences: keys that only their last bits tell apart.
        return (rng.choice(bits(4), shape) ^ (bits(shape) & 127)).view(dtype)
    if pattern == "small-clusters":
        return (rng.choice(bits(shape[-1] // 9 + 1), shape) ^ (bits(shape) & 15)).view(dtype)
    if pattern == "pairs":
        # Two small numbers, each in one half of the bits.
        half = 4 * dtype.itemsize
        high = bits(shape) >> rng.integers(half + 2, 2 * half, shape).astype(unsigned)
        return (high << half | (bits(shape) >> (half + half // 2)) + 3).view(dtype)
    if pattern == "nested":
        # Crowded at every scale, so that no few rounds of interpolation spread them.
        shifts = rng.integers(0, 8 * dtype.itemsize, shape).astype(unsigned)
        return (bits(1) ^ (bits(shape) >> shifts)).view(dtype)
    if pattern == "intruders":
        # One key nearly everywhere, a few next to it, and a few far away.
        near = np.where(rng.random(shape) < 0.02, bits(shape) & 3, 0).astype(unsigned)
        return np.where(rng.random(shape) < 0.01, bits(shape), bits(1) ^ near).view(dtype)
    if pattern == "round-bits":
        # Only the top bits are used, except by one element of the first row.
        data = bits(shape) >> (8 * dtype.itemsize - 7) << (8 * dtype.itemsize - 7)
        data.reshape(-1)[shape[-1] // 3 :][:1] |= 1
        return data.view(dtype)
    if is_float:
        data = rng.standard_normal(shape).astype(dtype)
        special = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0], dtype)
    else:
        data = (rng.standard_normal(shape) * 40).astype(np.int64).astype(dtype)
        special = np.array([np.iinfo(dtype).max, 0, 1, np.iinfo(dtype).min], dtype)
    if pattern == "rounded":
        return data.astype(np.float64).round().astype(dtype)
    if pattern == "masked":
        return np.where(rng.random(shape) < 0.9, special[3], data)
    if pattern == "nans":
        # Equal keys with different bits.
        return np.where(
            rng.random(shape) < 0.5, (bits(shape) | special[:1].view(unsigned)).view(dtype), data
        )
    if pattern == "special":
        return np.where(rng.random(shape) < 0.5, rng.choice(special, shape), data)
    if pattern in ("ascending", "descending"):
        return np.take_along_axis(data, argsort(data, pattern == "descending"), -1)
    return data


def argsort(data, descending=False, counts=None):
    """Stable order along the last axis. NumPy already puts NaN last and equates the zeros."""
    length = data.shape[-1]
    if counts is not None:
        order = np.broadcast_to(np.arange(length), data.shape).copy()
        for row in np.ndindex(data.shape[:-1]):
            count = np.clip(np.asarray(counts)[row], 0, length)
            order[row][:count] = argsort(data[row][:count], descending)
        return order
    if data.dtype.name in ("float16", "bfloat16"):
        with np.errstate(invalid="ignore"):
            data = data.astype(np.float32)
    if descending:
        return length - 1 - np.argsort(data[..., ::-1], kind="stable")[..., ::-1]
    return np.argsort(data, kind="stable")


def argsort_segments(data, offsets, descending=False):
    """Each element outside the segments is one of its own."""
    segment = np.arange(len(data))
    segment[offsets[0] : offsets[-1]] = np.repeat(offsets[:-1], np.diff(offsets))
    order = argsort(data, descending)
    return order[np.argsort(segment[order], kind="stable")]


def gather_padded(data, order, descending):
    """The elements at `order` along the last axis, and the type's worst value where that is -1."""
    if data.dtype.kind in "iu":
        worst = np.iinfo(data.dtype).min if descending else np.iinfo(data.dtype).max
    else:
        worst = not descending if data.dtype.kind == "b" else -np.inf if descending else np.inf
    padding = np.full((*data.shape[:-1], 1), worst, data.dtype)
    return np.take_along_axis(np.concatenate([data, padding], -1), order, -1)


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    flat = [np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in (actual, expected)]
    if not np.array_equal(*flat):
        wrong = np.flatnonzero(flat[0] != flat[1]) // actual.itemsize
        at = np.unravel_index(wrong[0], actual.shape)
        raise AssertionError(f"{len(wrong)} bytes differ; at {at}: {actual[at]} != {expected[at]}")


def nms(boxes, scores, iou_threshold, score_threshold=-np.inf, limit=None, labels=None):
    """Greedy NMS of one row, by ONNX's rules."""
    real = np.float64 if boxes.dtype == np.float64 else np.float32
    score_real = np.float64 if scores.dtype == np.float64 else np.float32
    boxes = boxes.astype(real)
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    area = (high - low).prod(axis=1)
    alive = scores.astype(score_real) > score_real(score_threshold)
    kept = []
    for i in argsort(scores, descending=True):
        if not alive[i] or len(kept) == limit:
            continue
        kept.append(i)
        shared = np.maximum(np.minimum(high, high[i]) - np.maximum(low, low[i]), 0).prod(axis=1)
        with np.errstate(invalid="ignore"):
            falls = shared / (area[i] + area - shared) > real(iou_threshold)
        alive &= ~(falls if labels is None else falls & (labels == labels[i]))
    return np.array(kept, np.int64)


def detect(boxes, scores, iou, score, limit, per_class=None, agnostic=False, best=False):
    """The (box, class) pairs that one image keeps, given boxes [N, C, 4] and scores [C, N]."""
    classes = len(scores)
    if best and scores.size:
        with np.errstate(invalid="ignore"):
            is_best = np.arange(classes)[:, None] == scores.astype("float64").argmax(0)
        scores = np.where(is_best, scores, scores.dtype.type(-np.inf))
    if agnostic:
        kept = [divmod(i, classes) for i in nms(boxes.reshape(-1, 4), scores.T.ravel(), iou, score)]
        groups = [[pair for pair in kept if pair[1] == c] for c in range(classes)]
    else:
        groups = [[(n, c) for n in nms(boxes[:, c], scores[c], iou, score)] for c in range(classes)]
    pairs = [pair for group in groups for pair in group[:per_class]]
    return sorted(pairs, key=lambda pair: (-float(scores[pair[::-1]]), *pair))[:limit]


def crowded_boxes(count, objects, seed=0):
    rng = np.random.default_rng(seed)
    which = rng.integers(0, objects, count)
    side = rng.uniform(20, 120, (objects, 2))[which]
    centre = rng.uniform(0, 640, (objects, 2))[which] + 0.1 * side * rng.standard_normal((count, 2))
    return np.concatenate([centre - side / 2, centre + side / 2], axis=1).astype(np.float32)
