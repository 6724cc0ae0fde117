// Lists the keys up to a bound in any order. That takes one pass, where `BlockSelect::select` needs
// marks and a scan to keep their order.
#pragma once

#include "thrust_contrib/cuda/instructions.cuh"
#include "thrust_contrib/ops/topk/cuda/key_sources.cuh"
#include "thrust_contrib/ops/topk/cuda/tuning.h"

namespace thrust_contrib::cuda {

template <class Key>
__device__ __forceinline__ uint32_t count_up_to(Key high, const Vec4<Key>& keys) {
  uint32_t count = 0;
  for (Key key : keys.at) add_if(count, key <= high, 1);
  return count;
}

/// Stores `item(i)` for each key `i` up to `high`. Returns the next free place.
template <class Key, class T, class Item>
__device__ __forceinline__ T* append_up_to(Key high, const Vec4<Key>& keys, T* to, Item item) {
  for (uint32_t i = 0; i < 4; ++i) {
    if (keys.at[i] <= high) *to++ = item(i);
  }
  return to;
}

/// A list in shared memory that any warp may add to. Its size goes on counting past its room.
template <class Key>
struct Pile {
  Entry<Key>* entries;
  uint32_t& size;
  uint32_t room;

  /// Each lane of a warp asks for `amount` places, and gets `fill(first)` called if they fit.
  template <class Fill>
  __device__ __forceinline__ void add(uint32_t amount, Fill fill) const {
    uint32_t at = 0;
    if (__popc(__ballot_sync(kAllLanes, amount > 0)) > kSieveMaxAtomics) {
      const uint32_t through = warp_inclusive_sum(amount);
      if (lane_id() == 31) at = atomicAdd(&size, through);
      at = __shfl_sync(kAllLanes, at, 31) + through - amount;
    } else if (amount > 0) {
      at = atomicAdd(&size, amount);
    }
    if (amount > 0 && at + amount <= room) fill(entries + at);
  }
};

/// Adds the entry of each valid element up to `high`, which is not the greatest key.
template <class Key, class PositionOf>
__device__ __forceinline__ void sieve(const RowKeys<Key, PositionOf>& source, Key high,
                                      Pile<Key> pile) {
  const auto run = [&]<int kBatch>(std::integral_constant<int, kBatch>, uint32_t first) {
    Vec4<Key> vectors[kBatch];
    uint32_t starts[kBatch], passed = 0;
    source.load(vectors, starts, first);
    const auto for_each_vector = [&](auto f) {
#pragma unroll
      for (int j = 0; j < kBatch && 4 * (first + j * blockDim.x) < source.count; ++j) {
        f(vectors[j], starts[j]);
      }
    };
    for_each_vector([&](Vec4<Key>& keys, uint32_t start) {
      source.make_keys(keys, start);
      if (start + 4 > source.valid) pad(keys, source.valid - min(start, source.valid));
      passed += count_up_to(high, keys);
    });
    pile.add(passed, [&](Entry<Key>* to) {
      for_each_vector([&](const Vec4<Key>& keys, uint32_t start) {
        to = append_up_to(high, keys, to,
                          [&](uint32_t i) { return Entry<Key>{start + i, keys.at[i]}; });
      });
    });
  };
  // The lanes of a warp add to the pile together, so they all go on while any has a vector.
  const auto warp_has = [&](uint32_t vector) { return 4 * (vector & ~31u) < source.count; };
  constexpr int kBatch = RowKeys<Key, PositionOf>::kBatch;
  uint32_t first = threadIdx.x;
#pragma unroll 1
  for (; warp_has(first + blockDim.x); first += kBatch * blockDim.x) {
    run(std::integral_constant<int, kBatch>{}, first);
  }
  // A small k leaves a thread one vector, and the others' addresses would take most of its time.
  if (warp_has(first)) run(std::integral_constant<int, 1>{}, first);
}

}  // namespace thrust_contrib::cuda
