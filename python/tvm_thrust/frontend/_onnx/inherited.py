"""The converters of TVM's that we use, and the checks around them.

A converter joins the list once its source has been read, and its results compared with ONNX
Runtime's on both TVM versions. Its outputs must also have the types that the standard infers.
"""

from typing import Any, TypeAlias

import numpy as np
from tvm import relax
from tvm.relax.frontend.onnx import onnx_frontend

from . import standard
from .node import Attributes, Node, Proto, Value, are_equal

TVMImporter: TypeAlias = Any

_BROADCASTING = {
    *("Add", "Sub", "Mul", "And", "Or", "Xor", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Where"),
}
_IN_FLOAT32 = {
    *("Gelu", "Softsign", "LRN", "GridSample", "AffineGrid", "Range"),
    *("com.microsoft.Gelu", "com.microsoft.FastGelu", "com.microsoft.BiasGelu"),
    "com.microsoft.Attention",
    "MaxRoiPool",
}
_OF_COLLECTIONS = {
    *("SequenceConstruct", "SequenceEmpty", "SequenceErase", "SequenceLength", "SequenceAt"),
    *("Optional", "OptionalHasElement", "OptionalGetElement", "Identity"),
}
TRUSTED = {
    *_BROADCASTING,
    *_IN_FLOAT32,
    *_OF_COLLECTIONS,
    *("Not", "BitwiseNot", "Neg", "Transpose", "Trilu", "EyeLike", "MatMulInteger"),
    *("DepthToSpace", "SpaceToDepth", "com.microsoft.MatMulInteger16"),
}


def _mask_along_keys(node: Node) -> None:
    """TVM gives Attention's mask its axes only if there is a bias to add it to."""
    node.inputs += [None] * (6 - len(node.inputs))
    if node[3] is not None and node[5] is None:
        node.inputs[5] = np.zeros((1, 1, 1, 1), node.dtype(0))


def _check_images(node: Node) -> None:
    """MaxRoiPool has the image's number in front of each box."""
    images, boxes = (
        relax.op.strided_slice(node.wide(1), [1], [a], [b]) for a, b in ((0, 1), (1, 5))
    )
    images = node.given(images).cast(0, "int64")
    images = node.indexing.checked(images, node.shape(0)[0], node.name, wrap=False)
    node.inputs[1] = relax.op.concat([node.given(boxes).narrow(images), boxes], 1)


_PREPARATIONS = {"com.microsoft.Attention": _mask_along_keys, "MaxRoiPool": _check_images}


def convert(importer: TVMImporter, proto: Proto, schema: standard.Schema, node: Node) -> Value:
    name = proto.op_type if schema else f"{proto.domain}.{proto.op_type}"
    if name in _BROADCASTING:
        node.attributes.ignore("broadcast")  # Before opset 7. Its `axis` is refused.
        node.broadcast()
    is_checked = schema and name not in _OF_COLLECTIONS and "broadcast" not in node.attributes
    expected = standard.inferred(schema, proto, node) if is_checked else []
    if name in _PREPARATIONS:
        _PREPARATIONS[name](node)
    given = map(node.wide, range(len(node.inputs))) if name in _IN_FLOAT32 else node.tensors()
    attributes = Attributes(importer._parse_attr(proto.attribute), node.attributes.read)
    inputs = onnx_frontend.onnx_input(given)
    result = importer._convert_operator(proto.op_type, inputs, attributes, node.opset)
    if name in _OF_COLLECTIONS:
        node.attributes.ignore("dtype")
        return result
    if isinstance(result, relax.Tuple):  # The other outputs are placeholders.
        result = result.fields[0]
    result = node.narrow(result) if name in _IN_FLOAT32 else result
    for tensor in expected:
        found = node.given(result)
        wanted = [dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim]
        if standard.dtype_of(tensor.elem_type) != found.dtype(0):
            raise NotImplementedError("TVM's converter gives the wrong type")
        if tensor.HasField("shape") and not all(
            b is None or type(a) is not int or are_equal(a, b)
            for a, b in zip(found.shape(0), wanted, strict=True)
        ):
            raise NotImplementedError("TVM's converter gives the wrong shape")
    return result
