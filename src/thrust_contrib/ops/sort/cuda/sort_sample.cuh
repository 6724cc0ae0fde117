// Picks a row's splitters from a sample that fits one block.
#pragma once

#include "thrust_contrib/ops/sort/cuda/strata.cuh"
#include "thrust_contrib/ops/sort/cuda/team/team_sort.cuh"
#include "thrust_contrib/ops/sort/cuda/tiers.h"

namespace thrust_contrib::cuda {

/// Only a key that repeats in the sample needs its position. Without one, partitioning is faster.
template <class Key>
__device__ Entry<Key> splitter_at(uint32_t position, Key key, Key previous_key) {
  return {key == previous_key ? position : 0, key};
}

/// For a row of more than one bucket. The block's first `threads` call this, and the sort takes the
/// start of its shared memory.
template <class Key>
__device__ __forceinline__ void sort_sample(const Rows& in, const KeyOrder<Key>& order, int64_t row,
                                            uint32_t count, const PartitionPlan& plan,
                                            uint32_t threads, Entry<Key>* splitters) {
  const uint32_t samples = plan.samples_for(count);
  const Strata position(count, samples, plan.seed);
  TeamSort<Key, kFewItems> sort(threads, samples, shared_memory(), order);
  in.read<Key>(row, [&](auto at) { sort.load([&](uint32_t i) { return at(position(i)); }); });
  sort.sort();
  for (uint32_t bucket = threadIdx.x + 1; bucket < plan.buckets_for(count); bucket += threads) {
    const uint32_t rank = bucket * plan.oversample;
    splitters[bucket] =
        splitter_at(position(sort.source(rank)), order(sort.raw(rank)), order(sort.raw(rank - 1)));
  }
}

}  // namespace thrust_contrib::cuda
