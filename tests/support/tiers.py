"""A small case for each tier, the CUDA thresholds that steer it there, and what must then run."""

import contextlib
from typing import NamedTuple

import numpy as np
import pytest
from devices import tuned


class Tier(NamedTuple):
    rows: int
    length: int
    k: int | None
    cuda: str
    """What a CUDA call traces, in order. A bar parts alternatives."""
    thresholds: tuple
    byte_changes: tuple
    """For keys of one byte, which have larger groups and so select only a smaller k."""

    def for_itemsize(self, itemsize):
        return self._replace(**dict(self.byte_changes)) if itemsize == 1 else self

    def without_clusters(self):
        return self._replace(cuda=self.cuda.replace("-in-cluster", ""))

    def on_a_smaller_gpu(self):
        """Thousands may not fit one block's selection, and then the rows are sorted."""
        is_too_many = self.cuda == "select" and self.k > 1000
        return self._replace(cuda="select | partition") if is_too_many else self.without_clusters()

    @contextlib.contextmanager
    def reached(self):
        with tuned(**dict(self.thresholds)):
            yield self


def tier(name, cuda, rows, length, k=None, for_bytes=(), **thresholds):
    case = Tier(rows, length, k, cuda, tuple(thresholds.items()), tuple(dict(for_bytes).items()))
    return pytest.param(case, id=name)


THROUGHPUT = {"latency_elements_per_sm": 0}
UNPAIRED = {"pairs_max_length": 0}
UNSLICED = {"slice_max_length": 0}
PARTITION = UNSLICED | {
    "byte_radix_min_length": 1 << 60,
    "half_radix_min_length": 1 << 60,
    "bucket_sample_percent": 1 << 20,
}
RADIX = UNSLICED | {"bucket_max_count": 0}
ONE_LAUNCH = {"one_launch_max_length_when_few": 1 << 17}
# Five buckets that would each have to be within 1% of their mean, from one sample apiece.
OVERFLOW = {"bucket_overflow_exponent": 0, "bucket_fill_percent": 99}

# fmt: off
SORT_TIERS = [
    tier("lanes", "lanes", 37, 13),
    tier("all-pairs", "all-pairs", 5, 501, pairs_words_per_sm=1000),
    tier("shared-warp", "warp-few-items", 37, 75, **UNPAIRED),
    tier("warp", "warp", 9, 120, **THROUGHPUT),
    tier("short-block", "block-few-items", 9, 200, **THROUGHPUT),
    tier("block-of-one-warp", "block", 9, 400, **THROUGHPUT),
    tier("block-latency", "block-few-items", 3, 1300, **UNPAIRED),
    tier("block", "block", 3, 4500, **THROUGHPUT, **UNSLICED),
    tier("slices", "slices", 3, 9000),
    tier("overfull-slices", "slices", 19, 7000, slice_capacity=1792, slice_overflow_exponent=0,
         slice_min_count=200),
    tier("partition-latency", "partition-few-items", 3, 21000, **PARTITION),
    tier("partition", "partition", 3, 40000, **PARTITION, **THROUGHPUT),
    tier("large-sample", "partition-few-items large-sample partition-few-items", 2, 70000,
         **PARTITION, bucket_overflow_exponent=240),
    tier("many-tiles", "partition-few-items", 2, 70000,
         **PARTITION, bucket_min_capacity=512, bucket_fill_percent=55, bucket_overflow_exponent=3),
    tier("overflow", "partition-few-items", 2, 20275, **PARTITION, **OVERFLOW),
    tier("radix", "radix", 3, 21000, **RADIX),
    tier("radix-many-tiles", "radix", 2, 140000, **RADIX),
    tier("radix-large-tiles", "radix", 2, 50000, **RADIX, radix_huge_length=0),
]

TOPK_TIERS = [
    tier("lanes", "lanes", 37, 13, 5),
    tier("tournament-4", "tournament", 9, 100, 7, **THROUGHPUT),
    tier("tournament-8", "tournament", 9, 256, 32, **THROUGHPUT),
    tier("tournament-16", "tournament", 9, 500, 6, **THROUGHPUT),
    tier("sort-all-pairs", "all-pairs", 5, 301, 70, pairs_words_per_sm=1000),
    tier("sort-block", "block-few-items", 5, 900, 700, **UNPAIRED),
    tier("select-in-a-warp", "select", 5, 1000, 8, **THROUGHPUT),
    tier("select", "select", 5, 6000, 100),
    tier("select-many", "select", 5, 50000, 2600, {"k": 1300}, **THROUGHPUT, **ONE_LAUNCH),
    tier("select-after-minima", "minima select", 3, 40001, 50),
    tier("select-in-cluster", "minima select-in-cluster", 2, 50001, 400, select_cluster_min_keys=0),
    tier("recursion", "minima recursion", 2, 300000, 2000, {"length": 1_100_000},
         recurse_min_elements=0, select_max_percent=0),
    tier("pruned", "pruned", 5, 8001, 2000, **THROUGHPUT),
    tier("sort-slices", "slices", 2, 9000, 6000),
    tier("sort-partition", "partition-few-items", 2, 30000, 12000, **PARTITION),
    # Twelve buckets hold 12,288 on average, so half of the time the last takes some of k.
    tier("shortfall", "partition-few-items", 4, 30000, 12280, **PARTITION,
         bucket_shortfall_exponent=0),
    tier("pruned-tiles", "partition", 3, 90001, 12000, **PARTITION, **THROUGHPUT),
    tier("pruned-shortfall", "partition", 4, 90001, 12280, **PARTITION, **THROUGHPUT,
         bucket_shortfall_exponent=0),
    tier("threshold", "threshold", 2, 70000, 4300, **RADIX, threshold_min_bytes=0),
    tier("sort-radix", "radix", 2, 21000, 20000, **RADIX),
]
# fmt: on

SEGMENT_EDGES = [0, 1, 0, 2, *((1 << p) + d for p in range(4, 15) for d in (0, 1))]
"""Lengths on both sides of each class of segments that is sorted on chip."""


def offsets_of(lengths, first=0):
    return np.cumsum([first, *np.asarray(lengths, "int64").tolist()])


ALL_TIERS = [
    pytest.param(*case.values, id=f"{kind}-{case.id}")
    for kind, cases in (("sort", SORT_TIERS), ("topk", TOPK_TIERS))
    for case in cases
]
