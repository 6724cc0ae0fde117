// One block finds a row's best elements: first the best groups, then the best of their elements.
#pragma once

#include "thrust_contrib/ops/topk/cuda/minima.cuh"
#include "thrust_contrib/ops/topk/cuda/select.cuh"
#include "thrust_contrib/ops/topk/cuda/tiers.h"

namespace thrust_contrib::cuda {

/// The block's shared memory, in order. `plan_select` adds up its size.
template <class Key>
struct SelectMemory {
  /// Clears the histogram, which may be done before the previous kernel ends.
  __device__ SelectMemory(char* shared, const SelectPlan& plan)
      : histogram{reinterpret_cast<uint32_t*>(shared)},
        groups(histogram.bins + 4 * blockDim.x),
        positions(groups + plan.group_room),
        rest(reinterpret_cast<char*>(positions + plan.room)),
        plan(plan) {
    histogram.own() = {};
  }

  Histogram histogram;
  uint32_t* groups;
  uint32_t* positions;
  char* rest;  ///< Marks and minima while selecting, and then raws and entries.
  const SelectPlan& plan;

  __device__ uint8_t* marks() const { return reinterpret_cast<uint8_t*>(rest); }
  __device__ Key* minima() const { return reinterpret_cast<Key*>(rest + plan.mark_bytes); }
  __device__ Key* raws() const { return reinterpret_cast<Key*>(rest); }
  __device__ Entry<Key>* entries() const {
    return reinterpret_cast<Entry<Key>*>(raws() + plan.room);
  }
};

/// A row's k best elements and perhaps a few more, in shared memory and in the row's order. A
/// thread wrote the ones that it reaches in a block-wide loop, and needs a barrier to read any
/// others.
template <class Key>
struct Selection {
  const uint32_t* positions;
  const Key* raws;
  uint32_t count;
  Key low, high;  ///< Bounds on their keys.
};

/// Calls `use(selection)` in every thread, for the first `count` elements of `row`, which are at
/// least one. k is `task.out.keep`, and the task's outputs are not touched. `found` holds the row's
/// group minima, or is null to have the block find them.
template <class Key, class Use>
__device__ __forceinline__ void select_best(const SortTask& task, const KeyOrder<Key>& order,
                                            int64_t row, uint32_t count, const Key* found,
                                            const SelectPlan& plan, const SelectMemory<Key>& memory,
                                            Use use) {
  const uint32_t k = task.out.keep;
  const int bits = plan.group_bits;
  const SharedKeys<Key> minima{reinterpret_cast<Vec4<Key>*>(memory.minima()),
                               groups_in(count, bits)};
  if (found == nullptr) {
    with_storage<Key>(task.in.type.bytes, [&]<class Stored>(Stored) {
      const MinimaPass<Key, Stored> pass(task, order, row, count, bits);
#pragma unroll 1
      for (uint32_t first = 0; first < count; first += blockDim.x * pass.kPerThread) {
        pass.run_tile(first, memory.minima());
      }
    });
    pad_minima(memory.minima(), minima.count);
    __syncthreads();
  } else {
    minima.fetch(found);
  }
  uint32_t *groups = memory.groups, *positions = memory.positions;
  BlockSelect<Key> select{memory.histogram, memory.marks()};
  select.measure(minima, k);
  const uint32_t best = select.select(minima, k, plan.group_room, false, groups);

  // Those groups hold k keys up to the bound on their minima, and seldom many more.
  const uint32_t mask = (1u << bits) - 1;
  const auto position_of = [&](uint32_t i) { return groups[i >> bits] << bits | (i & mask); };
  const uint32_t in_last = min(mask + 1, count - (groups[best - 1] << bits));
  const RowKeys<Key, decltype(position_of)> candidates{
      task.in, order, row, count, position_of, ((best - 1) << bits) + in_last};
  const uint32_t kept = select.select(candidates, k, plan.room, best >= k, positions);

  // Loading a batch before storing it keeps several loads in flight.
  Key* raws = memory.raws();
  task.in.read<Key>(row, [&](auto at) {
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first < kept; first += kLoadsInFlight * blockDim.x) {
      Key batch[kLoadsInFlight];
#pragma unroll
      for (uint32_t j = 0, i = first; j < kLoadsInFlight && i < kept; ++j, i += blockDim.x) {
        batch[j] = at(positions[i] = position_of(positions[i]));
      }
#pragma unroll
      for (uint32_t j = 0, i = first; j < kLoadsInFlight && i < kept; ++j, i += blockDim.x) {
        raws[i] = batch[j];
      }
    }
  });
  use(Selection<Key>{positions, raws, kept, select.low, select.high});
}

}  // namespace thrust_contrib::cuda
