"""Seeded random cases, right and wrong."""

import numpy as np
import pytest
import tvm_ffi
from checks import check_concat, check_nms, check_ranking
from hypothesis import given
from hypothesis import strategies as st
from reference import INDEX_TYPES, KEY_TYPES, PATTERNS, make
from tvm_thrust._native import library

seeds = st.integers(0, 2**32)
lengths = st.integers(0, 16).flatmap(lambda bits: st.integers(1 << bits >> 1, 1 << bits))


@given(st.data(), lengths, st.sampled_from(KEY_TYPES), st.sampled_from(PATTERNS), seeds)
def test_ranking(device, data, length, dtype, pattern, seed):
    rows = data.draw(st.integers(1, min(70, 1 + 100_000 // (length + 1))))
    counts = np.random.default_rng(seed).integers(-1, length + 2, rows)
    check_ranking(
        device,
        make(pattern, (rows, length), dtype, seed),
        k=data.draw(st.none() | lengths.map(lambda k: min(k, length))),
        descending=data.draw(st.booleans()),
        counts=data.draw(st.sampled_from([None, counts])),
        index_dtype=data.draw(st.sampled_from(INDEX_TYPES)),
        skew=seed % 3,
    )


@given(
    st.integers(1, 40), st.lists(lengths, min_size=1, max_size=6), st.sampled_from(KEY_TYPES), seeds
)
def test_concat(device, rows, widths, dtype, seed):
    arrays = [make("bits", (rows, width // 8), dtype, seed + i) for i, width in enumerate(widths)]
    check_concat(device, arrays, 1, skew=seed % 5)


@given(st.integers(0, 300), st.sampled_from([0, 0.25, 1 / 3, 0.5, 1]), st.integers(0, 80), seeds)
def test_nms_on_a_grid_where_overlaps_tie(device, count, iou, limit, seed):
    rng = np.random.default_rng(seed)
    boxes = rng.integers(0, 9, (2, count, 4)).astype("float32")
    check_nms(device, boxes, rng.integers(0, 9, (2, 2, count)).astype("float32"), iou, 1, limit)


def plausible_calls(t):
    """A right call of each function, for `test_wrong_arguments` to spoil."""
    x, i4, i8 = t((2, 3)), lambda *shape: t(shape, "int32"), lambda *shape: t(shape, "int64")
    scene, records = [t((1, 3, 4)), t((1, 2, 3))], [t((1, 3, 6)), i4(1, 3), i4(1)]
    product = [x, t((3, 2)), t((2, 2)), 0, 0, 1.0, 1.0]
    best = t((3, 2)), i8(3, 2)
    return {
        "sort": [x, t((2, 3)), i4(2, 3), 1, None],
        "sort_nms": [x, i4(2), t((2, 3)), i4(2, 3), 1],
        "topk": [x, t((2, 2)), i4(2, 2), 1, None, i8(2)],
        "sort_axis": [x, 0, 1, t((2, 3)), i4(2, 3), None, i4(3)],
        "sort_axis_values": [x, 0, 1, t((2, 3))],
        "sort_axis_indices": [x, 0, 1, i4(2, 3)],
        "topk_axis": [x, 0, 1, t((1, 3)), i4(1, 3)],
        "topk_axis_values": [x, 0, 1, t((1, 3))],
        "topk_axis_indices": [x, 1, 1, i4(2, 1)],
        "kthvalue": [x, 2, 1, t((2,)), i4(2), None, i8(2)],
        "searchsorted": [t((2, 4)), x, 1, i4(2, 3)],
        "stable_sort_by_key": [i4(3), t((3,)), i4(3), t((3,)), 1],
        "workspace_size": [6, 4, 1],
        "sum_scan": [x, t((2, 3)), 1],
        "sum_scan_axis": [x, 0, 1, t((2, 3))],
        "concat": [x, x, t((4, 3)), 0],
        "concat_axis": [x, x, 1, t((2, 6))],
        "sample": [x, t((2,)), 2, 0.9, 0.1, 0, -1, None, 5, i8(3), i4(3), i4(3)],
        "probabilities": [x, 0.5, i4(2), t((2,)), 0.1, 0, 2, t((2, 3)), None, i4(2, 1)],
        "logprobs": [x, i8(3), 0.5, i4(2), 0.9, 0.1, i4(2, 1), i4(3), t((3,)), i4(3), *best],
        "cast": [x, i4(2, 3)],
        "nonzero": [x, i8(4, 2), i8()],
        "unique": [x, t((6,)), i8(6), i8(2, 3), i8(6), i8()],
        "require_extent": [x, 1, 3],
        "nms": [*scene, i4(1, 2, 2), i4(1, 2), 0.5, -1.0],
        "nms_by_class": [*scene, i4(1, 3), i4(1, 2, 2), i4(1, 2), 0.5, -1.0],
        "detect": [*scene, 0.5, -1.0, 1, 0, 0, t((1, 2, 4)), t((1, 2)), i4(1, 2), i4(1, 2), i4(1)],
        "nms_torchvision": [t((3, 4)), t((3,)), i8(3), 0.5, i8(3), i8(1)],
        "by_plan": ["sum_scan $0 $1 1", x, t((2, 3))],
        "nms_onnx": [*scene, 2, 0.5, -1.0, i8(4, 3), i8(1)],
        "nms_tensorflow": [*scene, 2, 0.5, -1.0, i8(1, 6, 2), t((1, 6)), i8(1)],
        "valid_records": [t((1, 3, 6)), -1.0, 1, 0, *records],
        "nms_records": [t((1, 3, 6)), i4(1), i4(1, 3), 2, 2, 0.5, -1.0, 0.5, 1, 2, 1, 0, *records],
        **{f"math.{name}": [x, 1, t((2,))] for name in ("sum", "prod", "mean")},
        "math.renorm": [x, 2.0, 0, 1.0, t((2, 3))],
        "math.transpose": [x, 1, 0, t((3, 2))],
        "math.fill": [x, 1],
        "math.add_rowwise": [x, t((3,)), t((2, 3))],
        "math.axpy": [2, x, x, t((2, 3))],
        "math.gemv": [x, t((3,)), t((2,)), 0],
        **dict.fromkeys(["math.gemm", "matmul", "batch_matmul", "batch_matmul_iterative"], product),
    }


options = st.sampled_from(
    [None, True, "x", [], -1, 0, 1, 2, 3, 2**62, -(2**63), 0.5, np.nan, np.inf]
)


@pytest.mark.parametrize("name", library.names())
@given(data=st.data())
def test_wrong_arguments(blas, device, name, data):
    """A call works or raises; it never writes outside its outputs, nor at all if it raises."""
    made = []

    def tensor(shape, dtype="float32"):
        made.append(device.poisoned(shape, dtype))
        return made[-1]

    calls = plausible_calls(lambda shape, dtype="float32": (shape, dtype))
    specs = calls[name.split(".", 3)[3]]
    shapes = st.lists(st.integers(0, 4), max_size=4).map(tuple)
    spoilt = data.draw(st.sets(st.integers(0, len(specs)), max_size=2))
    arguments = []
    for i, spec in enumerate([*specs, None][: max([len(specs) - 1, *spoilt]) + 1]):
        if i in spoilt:
            shape = st.just(spec[0]) | shapes if isinstance(spec, tuple) else shapes
            spec = data.draw(options | st.tuples(shape, st.sampled_from([*KEY_TYPES, "complex64"])))
        argument = tensor(*spec) if isinstance(spec, tuple) else spec
        if i in spoilt and isinstance(spec, tuple) and data.draw(st.booleans()):
            argument = argument.view(strides=[data.draw(st.integers(0, 1))] * len(spec[0]))
        arguments.append(argument)
    try:
        tvm_ffi.get_global_func(name)(*arguments)
    except (ValueError, TypeError) as error:
        assert spoilt and name in str(error)
        assert all(buffer.is_untouched() for buffer in made)
    for buffer in made:
        buffer.numpy()
