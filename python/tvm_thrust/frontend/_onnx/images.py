"""Resize and RoiAlign by ONNX's rules. Coordinates are float32, and round as in ONNX Runtime."""

from collections.abc import Callable

import numpy as np
from tvm import relax, tirx

from ..._ops.core.call import product, static
from .. import _resize
from .._arithmetic import Scalar
from .._indexing import Size, Tensor, symbolic
from .._roi_align import roi_align
from .node import Converter, Node, Value, are_equal, equals, is_constant, pack

_ROUNDINGS: dict[str, Callable[[Scalar], Scalar]] = {
    "round_prefer_floor": lambda x: tirx.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: tirx.floor(x + 0.5),
    "floor": tirx.floor,
    "ceil": tirx.ceil,
}


def place_of(
    mode: str, i: Scalar, scale: Scalar, old: Scalar, new: Scalar, *crop: Scalar
) -> Scalar:
    """Where pixel `i` of `new` lies among the `old` ones."""
    centred, gaps = (i + 0.5) / scale - 0.5, tirx.max(new - 1, 1)
    if mode == "tf_crop_and_resize":
        start, end = crop
        moved = start * (old - 1) + i * (end - start) * (old - 1) / gaps
        return tirx.Select(new > 1, moved, (start + end) * 0.5 * (old - 1))
    return {
        "half_pixel": centred,
        "half_pixel_symmetric": old / 2 * (1 - new / (scale * old)) + centred,
        "pytorch_half_pixel": tirx.Select(new > 1, centred, tirx.const(0, i.ty)),
        "align_corners": i * (old - 1) / gaps,
        "asymmetric": i / scale,
        "tf_half_pixel_for_nn": (i + 0.5) / scale,
    }[mode]


def _floats(node: Node, sizes: list[Size]) -> Value:
    given = node.given(pack(sizes))
    return given[0].astype("float32") if is_constant(given[0]) else given.cast(0, "float32")


def _sizes_and_scales(node: Node, old: list[Size], scales: Value) -> tuple[list[Size], Value]:
    """The scales are a float32 vector."""
    policy = node.attributes.get("keep_aspect_ratio_policy", "stretch")
    if scales is not None and static(product(node.given(scales).shape(0))) != 0:
        given = node.given(scales)
        given.match(0, [len(old)])
        given.fix(0)
        if not is_constant(given[0]):
            lengths = given.tensor(0) * node.given(_floats(node, old)).tensor(0)
            return node.given(relax.op.astype(lengths, "int64")).sizes(0), given[0]

        def scaled(n: Size, scale: np.float32) -> Size:
            if scale.is_integer():
                return n * int(scale)
            if type(n) is int:
                return int(np.float32(n) * scale)
            return (n.astype("float32") * float(scale)).astype("int64")

        node.require(bool((given[0] > 0).all()), "its scales must be positive")
        return list(map(scaled, old, given[0])), given[0]
    sizes = node.sizes(3)
    node.require(len(sizes) == len(old), "it needs a size or a scale for each axis")
    pair = node.given(_floats(node, sizes), _floats(node, old))
    if policy == "stretch":
        return sizes, pair.tensor(0) / pair.tensor(1)
    if not all(map(is_constant, pair.inputs)):
        raise NotImplementedError("to keep the aspect ratio, it needs constant sizes")
    scale = {"not_larger": np.min, "not_smaller": np.max}[policy](pair[0] / pair[1])
    return [int(n * scale + 0.5) for n in pair[1]], np.full(len(old), scale)


def _resized(node: Node, scales: Value) -> Tensor:
    shape, get = node.shape(0), node.attributes.get
    axes = node.given(node[0]).axes(1, len(shape)) or list(range(len(shape)))
    mode = node.attributes["mode"].replace("bilinear", "linear")
    coordinates = get("coordinate_transformation_mode", "asymmetric")
    kind = _resize.Filter(
        {"nearest": None, "linear": None, "cubic": get("cubic_coeff_a")}[mode],
        bool(get("exclude_outside")),
    )
    rounding, antialias, outside = get("nearest_mode"), get("antialias"), get("extrapolation_value")
    sizes, scales = _sizes_and_scales(node, [shape[axis] for axis in axes], scales)
    x = node.tensor(0) if mode == "nearest" else _resize.widened(node.emit, node.tensor(0))
    dtype = "float32" if mode == "nearest" else node.given(x).dtype(0)
    vectors = [node.given(scales).cast(0, dtype)]
    if crops := coordinates == "tf_crop_and_resize":
        node.match(1, [2 * len(axes)])
        vectors.append(node.cast(1, dtype))
    outsides = []
    for i, (axis, size) in enumerate(zip(axes, map(symbolic, sizes), strict=True)):
        extent = symbolic(shape[axis])
        is_plain = scales[i] == 1 if is_constant(scales) else node[3] is not None
        if is_plain and are_equal(size, extent) and not crops:
            continue
        node.require(tirx.any(extent > 0, equals(size, 0)), "it cannot resize an empty axis")

        def place(index: list[Scalar], *arguments: Tensor, i: int = i) -> Scalar:
            old, new, scales, *roi = arguments
            crop = [corners(j) for corners in roi for j in (i, i + len(axes))]
            j, old, new = (n.astype(dtype) for n in (index[0], old, new))
            found = place_of(coordinates, j, scales(i), old, new, *crop)
            return (
                found if crops else tirx.Select(tirx.EQ(scales(i), tirx.const(1, dtype)), j, found)
            )

        places = node.compute([size], place, extent, size, *vectors)
        if mode != "nearest":
            scale = node.compute([], lambda _, s, i=i: s(i), vectors[0]) if antialias else None
            x = _resize.filtered(node.emit, x, axis, places, kind, scale)
        elif rounding:
            x = _resize.nearest(node.emit, x, axis, places, _ROUNDINGS[rounding])
        else:
            # Before opset 11, it rounds down as it enlarges, and up as it shrinks.
            def rounded(index: list[Scalar], p: Tensor, s: Tensor, i: int = i) -> Scalar:
                return tirx.Select(s(i) < 1, tirx.ceil(p(*index)), p(*index))

            places = node.compute([size], rounded, places, vectors[0])
            x = _resize.nearest(node.emit, x, axis, places, tirx.floor)
        outsides += [(axis, places)] * crops

    def extrapolated(index: list[Scalar], x: Tensor, places: Tensor, extent: Size) -> Scalar:
        place = places(index[axis])
        is_inside = tirx.all(place >= 0, place <= (extent - 1).astype(dtype))
        return tirx.Select(is_inside, x(*index), tirx.const(outside).astype(x.dtype))

    for axis, places in outsides:
        x = node.compute(node.given(x).shape(0), extrapolated, x, places, symbolic(shape[axis]))
    return x if mode == "nearest" else _resize.narrowed(node.emit, x, node.dtype(0))


def _upsample(node: Node) -> Tensor:
    scales = node.attributes.get("scales")
    return _resized(node, node[1] if scales is None else np.array(scales, "float32"))


def _roi_align(node: Node) -> Tensor:
    options = node.attributes
    count, (batch, *rest) = node.shape(1)[0], node.shape(0)
    node.require(len(rest) == 3, "its input must have four axes")
    node.match(1, [count, 4])
    node.match(2, [count])
    # The attribute came with opset 16, and with the other default.
    coordinates = options.get("coordinate_transformation_mode", "output_half_pixel")
    return roi_align(
        node.emit,
        node.tensor(0),
        node.tensor(1),
        node.indexing.checked(node.tensor(2), batch, node.name, wrap=False),
        (options["output_height"], options["output_width"]),
        options["spatial_scale"],
        options["sampling_ratio"],
        aligned={"half_pixel": True, "output_half_pixel": False}[coordinates],
        takes_max={"avg": False, "max": True}[options["mode"]],
    )


CONVERTERS: dict[str, Converter] = {
    "Resize": lambda node: _resized(node, node[2 if node.opset >= 11 else 1]),
    "Upsample": _upsample,
    "RoiAlign": _roi_align,
}
