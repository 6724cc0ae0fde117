"""A small case for each tier, and the CUDA thresholds that steer it there.

The CPU has tiers of its own, which the same lengths reach.
"""

from typing import NamedTuple

import pytest


class Tier(NamedTuple):
    rows: int
    length: int
    k: int | None = None
    thresholds: tuple = ()


def tier(name, rows, length, k=None, **thresholds):
    return pytest.param(Tier(rows, length, k, tuple(thresholds.items())), id=name)


THROUGHPUT = {"latency_elements_per_sm": 0}
PARTITION = {"byte_radix_min_length": 1 << 60, "half_radix_min_length": 1 << 60}
RADIX = {"bucket_max_count": 0}
ONE_LAUNCH = {"one_launch_max_length_when_few": 1 << 17}

SORT_TIERS = [
    tier("rank", 37, 13),
    tier("shared-warp", 37, 75),
    tier("warp", 9, 200, **THROUGHPUT),
    tier("block-of-one-warp", 9, 400, **THROUGHPUT),
    tier("block-latency", 3, 1300),
    tier("block", 3, 5000, **THROUGHPUT),
    tier("partition-latency", 3, 21000, **PARTITION),
    tier("partition", 3, 40000, **PARTITION, **THROUGHPUT),
    tier("large-sample", 2, 70000, **PARTITION, bucket_overflow_exponent=150),
    tier("many-tiles", 2, 70000, **PARTITION, bucket_min_capacity=512, bucket_fill_percent=55),
    tier("overflow", 2, 17000, **PARTITION, bucket_overflow_exponent=0, bucket_fill_percent=70),
    tier("radix", 3, 21000, **RADIX),
    tier("radix-many-tiles", 2, 140000, **RADIX),
]

TOPK_TIERS = [
    tier("rank", 37, 13, 5),
    tier("tournament-4", 9, 100, 7, **THROUGHPUT),
    tier("tournament-8", 9, 256, 32, **THROUGHPUT),
    tier("tournament-16", 9, 500, 6, **THROUGHPUT),
    tier("sort-block", 5, 900, 700),
    tier("select-in-a-warp", 5, 1000, 8, **THROUGHPUT),
    tier("select", 5, 6000, 100),
    tier("select-many", 5, 50000, 2600, **THROUGHPUT, **ONE_LAUNCH),
    tier("select-after-minima", 3, 40001, 50),
    tier("recursion", 2, 300000, 2000, recurse_min_elements=0, shared_bytes=56 << 10),
    tier("sort-partition", 2, 30000, 12000, **PARTITION),
    tier("threshold", 2, 70000, 4300, **RADIX, threshold_min_bytes=0),
    tier("sort-radix", 2, 21000, 20000, **RADIX),
]
