"""The array API's operations, as PyTorch's and JAX's graphs record them.

An operator's arguments are arrays and plain values, which the array API has already checked.
"""

from collections.abc import Callable
from typing import Any

from . import compaction, concat, detect, math, nms, ranking, sample, scan
from .core.call import Call, Extent, Tensor


class Operator:
    """`signature` has PyTorch's types. ``Tensor|float`` means an array or a number."""

    def __init__(
        self, signature: str, declare: Callable[..., Call], results: int = 1, strided: int = 1
    ) -> None:
        self.name, _, listed = signature.removesuffix(")").partition("(")
        self.parameters = [tuple(parameter.split()) for parameter in listed.split(", ")]
        self.declare = declare
        self.results = results
        self.strided = strided
        """So many leading arguments may have any strides. The other arrays are contiguous."""
        self.arrays = [i for i, (kind, _) in enumerate(self.parameters) if "Tensor" in kind]
        self.is_integral = self.name in ("argsort", "nms", "nonzero", "sample")
        """Whether the results are only indices, which no gradient could pass through."""
        OPERATORS[self.name] = self

    def map_arrays(self, change: Callable[[Any], Any], arguments: Any) -> list[Any]:
        changed = list(arguments)
        for i in self.arrays:
            if isinstance(given := changed[i], list | tuple):
                changed[i] = [change(array) for array in given]
            elif not isinstance(given, (int, float)) and hasattr(given, "shape"):
                changed[i] = change(given)
        return changed

    def arrays_in(self, arguments: Any) -> list[Any]:
        found: list[Any] = []
        self.map_arrays(found.append, arguments)
        return found


OPERATORS: dict[str, Operator] = {}


def _sort(name: str) -> Callable[..., Call]:
    return lambda x, axis, descending, counts, index_dtype: ranking.rank(
        name, x, axis, descending, None, name == "sort", index_dtype, counts
    )


def _topk(
    x: Tensor, k: Extent, axis: int, largest: bool, counts: Tensor, index_dtype: str, pad: bool
) -> Call:
    return ranking.rank("topk", x, axis, largest, k, True, index_dtype, counts, pad)


def _nms(
    boxes: Tensor, scores: Tensor, ids: Tensor, iou: float, floor: float, limit: Extent, dtype: str
) -> Call:
    slots = scores.shape[-1] if limit is None else limit
    return nms.nms(boxes, scores, ids, (iou, floor), slots, dtype)


def _detect(boxes: Tensor, scores: Tensor, *rest: Any) -> Call:
    return detect.detect(boxes, scores, detect.Rules(*rest[:5]), *rest[5:])


def _sample(logits: Tensor, *rest: Any) -> Call:
    return sample.sample(logits, sample.Filters(*rest[:5]), *rest[5:])


def _probabilities(logits: Tensor, *filters: Any) -> Call:
    return sample.probabilities(logits, sample.Filters(*filters))


def _reduction(name: str) -> Operator:
    return Operator(
        f"math_{name}(Tensor x, int axis, bool keepdims)", lambda *a: math.reduce(name, *a)
    )


_SORTING = "Tensor x, int axis, bool descending, Tensor? valid_count, str index_dtype"
_FILTERS = (
    "Tensor logits, Tensor|float temperature, Tensor|SymInt top_k, Tensor|float top_p, "
    "Tensor|float min_p, bool from_probs"
)
_SCALED = "Tensor a, Tensor b, Tensor? c, float alpha, float beta, bool transpose_a"

SORT = Operator(f"sort({_SORTING})", _sort("sort"), results=2)
ARGSORT = Operator(f"argsort({_SORTING})", _sort("argsort"))
TOPK = Operator(
    "topk(Tensor x, SymInt k, int axis, bool largest, Tensor? valid_count, str index_dtype, "
    "bool pad)",
    _topk,
    results=2,
)
CONCAT = Operator("concat(Tensor[] tensors, int axis)", concat.concat)
CUMSUM = Operator("cumsum(Tensor x, int axis, bool exclusive, str? dtype)", scan.cumsum)
NMS = Operator(
    "nms(Tensor boxes, Tensor scores, Tensor? class_ids, float iou_threshold, "
    "float score_threshold, SymInt? max_output, str index_dtype)",
    _nms,
    results=2,
    strided=0,
)
DETECT = Operator(
    "detect(Tensor boxes, Tensor scores, float iou_threshold, float score_threshold, "
    "int max_per_class, bool class_agnostic, bool is_centred, SymInt? max_output, str index_dtype)",
    _detect,
    results=5,
    strided=2,
)
NONZERO = Operator("nonzero(Tensor x, SymInt? size)", compaction.nonzero, results=2)
UNIQUE = Operator("unique(Tensor x)", compaction.unique, results=5)
SAMPLE = Operator(
    f"sample({_FILTERS}, Tensor|float uniform, Tensor|SymInt seed, Tensor|SymInt offset, "
    "Tensor? rows, str index_dtype)",
    _sample,
)
PROBABILITIES = Operator(f"probabilities({_FILTERS})", _probabilities)
SUM, PROD, MEAN = map(_reduction, ("sum", "prod", "mean"))
RENORM = Operator("math_renorm(Tensor x, float p, int axis, float maxnorm)", math.renorm, strided=0)
TRANSPOSE = Operator("math_transpose(Tensor x, int[] axes)", math.transpose)
ADD_ROWWISE = Operator("math_add_rowwise(Tensor x, Tensor vector)", math.add_rowwise, strided=0)
AXPY = Operator("math_axpy(Tensor x, Tensor y, Scalar alpha)", math.axpy, strided=0)
GEMM = Operator(f"math_gemm({_SCALED}, bool transpose_b)", math.product, strided=3)
GEMV = Operator(f"math_gemv({_SCALED})", math.product, strided=3)
