// Ranks a bucket that is too large for its block, which the size of the sample makes rare.
//
// The bucket is split into parts that fit. The block sorts each part, and then every element of the
// bucket finds where it falls in it. Those counts add up to the ranks. The chance of needing p
// parts falls exponentially with p, and they cost 2 p reads of the bucket.
#pragma once

#include "thrust_contrib/core/key_order.h"
#include "thrust_contrib/cuda/block.cuh"

namespace thrust_contrib::cuda {

/// Calls `emit(rank, place)` for each of the `size` places that `visit` reaches, in the
/// order of `key_at(place)` and then of places. `shared` has room for `capacity` keys and twice as
/// many words.
template <class Key, class Visit, class KeyAt, class Emit>
__device__ __forceinline__ void rank_overfull(char* shared, uint32_t capacity, uint32_t size,
                                              Visit visit, KeyAt key_at, Emit emit) {
  Key* keys = reinterpret_cast<Key*>(shared);
  uint32_t *places = reinterpret_cast<uint32_t*>(keys + capacity), *counts = places + capacity;
  const auto entry = [&](uint32_t i) { return Entry<Key>{places[i], keys[i]}; };
  __shared__ uint32_t taken;
#pragma unroll 1
  for (uint32_t parts = 2u << ceil_log2(ceil_div(size, 7 * capacity / 4)), part = 0;
       part < parts;) {
    __syncthreads();
    if (threadIdx.x == 0) taken = 0;
    __syncthreads();
    visit([&](uint32_t place) {
      if ((place & (parts - 1)) != part) return;
      const uint32_t i = atomicAdd(&taken, 1);
      if (i < capacity) keys[i] = key_at(place), places[i] = place, counts[i] = 0;
    });
    __syncthreads();
    const uint32_t count = taken;
    if (count > capacity) {
      parts *= 2, part = 0;
      continue;
    }

    // A bitonic network, whose first stage of each merge is mirrored so that any count will do.
#pragma unroll 1
    for (uint32_t half = 1; half < count; half *= 2) {
#pragma unroll 1
      for (uint32_t distance = half; distance > 0; distance /= 2) {
#pragma unroll 1
        for (uint32_t pair = threadIdx.x; 2 * pair < count + distance; pair += blockDim.x) {
          const uint32_t i = 2 * pair - (pair & (distance - 1)),
                         j = i ^ (distance == half ? 2 * half - 1 : distance);
          if (j >= count) continue;
          const Entry<Key> a = entry(i), b = entry(j);
          if (b < a)
            keys[i] = b.key, places[i] = b.position, keys[j] = a.key, places[j] = a.position;
        }
        __syncthreads();
      }
    }
    visit([&](uint32_t place) {
      const Entry<Key> own{place, key_at(place)};
      uint32_t low = 0, high = count;
      while (low < high) {
        const uint32_t middle = (low + high) / 2;
        own < entry(middle) ? high = middle : low = middle + 1;
      }
      if (low < count) atomicAdd(&counts[low], 1);
    });
    __syncthreads();
#pragma unroll 1
    for (uint32_t i = threadIdx.x, before = 0; i - threadIdx.x < count; i += blockDim.x) {
      const uint32_t own = i < count ? counts[i] : 0;
      const Prefix<uint32_t> prefix = block_prefix(own);
      if (i < count) emit(before + prefix.before + own, places[i]);
      before += prefix.total;
    }
    ++part;
  }
}

}  // namespace thrust_contrib::cuda
