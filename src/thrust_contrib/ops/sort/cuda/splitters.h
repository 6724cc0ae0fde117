// Quantiles of each row, from a sorted random sample.
#pragma once

#include "thrust_contrib/ops/sort/cuda/tiers.h"

namespace thrust_contrib::cuda {

/// Returns `plan.buckets` entries per row, in scratch. Entry `b` is the first of bucket `b`, for
/// each `b` from 1 to `plan.buckets_for(count) - 1`. Splitters carry their positions, so that ties
/// cannot skew the buckets.
template <class Key>
const Entry<Key>* pick_splitters(Context& context, const SortTask& task, ValidCount valid_count,
                                 const PartitionPlan& plan);

/// How long a row the launch that picks the splitters should sort instead, or zero.
uint32_t most_sorted_whole(const Context& context, const Rows& in, const PartitionPlan& plan);

/// The same for segments. Each one's entries start at the number of its first tile.
template <class Key>
const Entry<Key>* pick_splitters(Context& context, const SortTask& task, SegmentList tiles,
                                 const PartitionPlan& plan);

}  // namespace thrust_contrib::cuda
