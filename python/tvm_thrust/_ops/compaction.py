"""`nonzero` and `unique`. Their results are padded, so that the host need not read the count."""

from . import ranking
from .core.call import ALIGNMENT, Call, Extent, Output, Shape, item_bytes, product
from .core.kinds import Data, Limit
from .core.operator import Operator, operator


def compaction_bytes(length: Extent) -> Extent:
    """A bit for each element of whole tiles, and a count for each tile and for all."""
    return (length // 4096 + 1) * 516 + 4 * ALIGNMENT


@operator("nonzero")
class Nonzero(Operator):
    x: Data
    size: Limit = None

    results = 2
    is_integral = True

    def call(self, count_shape: Shape = ()) -> Call:
        length = product(self.x.shape)
        listed = (length if self.size is None else self.size, len(self.x.shape))
        outputs: list[Output] = [(listed, "int64"), (count_shape, "int64")]
        return Call("nonzero", (self.x,), outputs, (), lambda: compaction_bytes(length))


@operator("unique")
class Unique(Operator):
    """The results are the values, their first indices, the inverse, the counts and the count."""

    x: Data

    results = 5

    def call(self, count_shape: Shape = ()) -> Call:
        x, length = self.x, product(self.x.shape)
        outputs: list[Output] = [
            ((length,), None),
            *((shape, "int64") for shape in ((length,), x.shape, (length,), count_shape)),
        ]

        def workspace() -> Extent:
            """A sorted element has a position, its run's number and start, and a delivery."""
            windows = 2048 * 4
            own = length * (item_bytes(x) + 20) + compaction_bytes(length) + windows + 8 * ALIGNMENT
            return own + ranking.scratch_bytes(1, length, item_bytes(x))

        return Call("unique", (x,), outputs, (), workspace)
