// Keys that a block reads four at a time, as often as it needs them.
//
// A source has a `count` of keys, and `visit(f)` calls `f(index, keys)` for each vector of four.
// Keys past the count are the largest.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "thrust_contrib/core/rows.h"
#include "thrust_contrib/cuda/tuning.h"
#include "thrust_contrib/cuda/warp.cuh"

namespace thrust_contrib::cuda {

template <class T>
using Vec4 = Pack<T, 4>;

template <class Key>
__device__ __forceinline__ Key least_of(const Vec4<Key>& keys) {
  return min(min(keys.at[0], keys.at[1]), min(keys.at[2], keys.at[3]));
}

/// Makes all but the first `real` keys the largest.
template <class Key>
__device__ __forceinline__ void pad(Vec4<Key>& keys, uint32_t real) {
  asm volatile("");  // A branch costs the other vectors less than these selections would.
  for (uint32_t i = 0; i < 4; ++i) {
    if (i >= real) keys.at[i] = ~Key{0};
  }
}

/// What one of a row's blocks takes of its work: one in every `parts`, from number `part`.
struct RowShare {
  uint32_t part = 0, parts = 1;

  __device__ uint32_t index_of(uint32_t own) const { return own * parts + part; }
  __device__ uint32_t among(uint32_t all) const { return (all + parts - 1 - part) / parts; }
};

/// Keys in shared memory.
template <class Key>
struct SharedKeys {
  Vec4<Key>* vectors;
  uint32_t count;

  /// Copies a share of the vectors of `keys`. Each thread fetches those that it visits.
  __device__ __forceinline__ void fetch(const Key* keys, RowShare share) const {
#pragma unroll 1
    for (uint32_t i = threadIdx.x; 4 * i < count; i += blockDim.x) {
      for (uint32_t j = 0; j < 4; j += 16 / sizeof(Key)) {
        __pipeline_memcpy_async(vectors[i].at + j, keys + 4 * share.index_of(i) + j, 16);
      }
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
  }

  template <class F>
  __device__ __forceinline__ void visit(F f) const {
#pragma unroll 1
    for (uint32_t i = threadIdx.x; 4 * i < count; i += blockDim.x) f(i, vectors[i]);
  }
};

/// Elements of a row that has `valid` of them. Vector `i` starts at `position_of(4 * i)`.
template <class Key, class PositionOf>
struct RowKeys {
  static constexpr int kBatch = kLoadsInFlight * 4 / sizeof(Key);

  const Rows& in;
  const KeyOrder<Key>& order;
  int64_t row;
  uint32_t valid;
  PositionOf position_of;
  uint32_t count;
  uint32_t head = 0;  ///< The elements before this one become the largest key.

  /// Turns the raws from position `start` into keys.
  __device__ __forceinline__ void make_keys(Vec4<Key>& vector, uint32_t start) const {
    for (Key& raw : vector.at) raw = order(raw);
    if (start >= head) return;
    for (uint32_t i = 0; i < 4; ++i) {
      if (start + i < head) vector.at[i] = ~Key{0};
    }
  }

  template <class F>
  __device__ __forceinline__ void visit(F f) const {
#pragma unroll 1
    for (uint32_t first = threadIdx.x; 4 * first < count; first += kBatch * blockDim.x) {
      Vec4<Key> vectors[kBatch];
      uint32_t starts[kBatch];
      load(vectors, starts, first);
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        const uint32_t index = first + j * blockDim.x;
        if (4 * index >= count) break;
        make_keys(vectors[j], starts[j]);
        if (index == count / 4) pad(vectors[j], count % 4);
        f(index, vectors[j]);
      }
    }
  }

  /// The raws of vector `first` and of those at each block's width after it, and their positions.
  /// Any past the count or the valid elements hold copies of others.
  template <int kCount>
  __device__ __forceinline__ void load(Vec4<Key> (&vectors)[kCount], uint32_t (&starts)[kCount],
                                       uint32_t first) const {
    for (int j = 0; j < kCount; ++j) {
      starts[j] = position_of(min(4 * (first + j * blockDim.x), (count - 1) & ~3u));
    }
    with_storage<Key>(in.type.bytes, [&]<class Stored>(Stored) {
      const Stored* data = advanced(static_cast<const Stored*>(in.data), row * in.pitch);
      const bool is_whole = reinterpret_cast<uintptr_t>(data) % alignof(Vec4<Stored>) == 0 &&
                            round_up(valid, 4) <= in.length;
      if (is_whole) {
#pragma unroll
        for (int j = 0; j < kCount; ++j) {
          const auto vector =
              *reinterpret_cast<const Vec4<Stored>*>(data + min(starts[j], (valid - 1) & ~3u));
          for (int i = 0; i < 4; ++i) vectors[j].at[i] = to_raw<Key>(vector.at[i]);
        }
      } else {
#pragma unroll
        for (int j = 0; j < kCount; ++j) {
          for (int i = 0; i < 4; ++i) {
            vectors[j].at[i] = to_raw<Key>(data[min(starts[j] + i, valid - 1)]);
          }
        }
      }
    });
  }
};

}  // namespace thrust_contrib::cuda
