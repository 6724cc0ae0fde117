// The one pass over a row: the smallest key of each group.
#pragma once

#include "thrust_contrib/cuda/tuning.h"
#include "thrust_contrib/cuda/warp.cuh"
#include "thrust_contrib/ops/sort/task.h"

namespace thrust_contrib::cuda {

__device__ inline uint32_t groups_in(uint32_t count, int group_bits) {
  return (count + (1u << group_bits) - 1) >> group_bits;
}

/// Pads a row's minima to a multiple of four with the largest key.
template <class Key>
__device__ void pad_minima(Key* minima, uint32_t groups) {
  if (groups + threadIdx.x < round_up(groups, 4)) minima[groups + threadIdx.x] = ~Key{0};
}

/// A lane reads one vector, so a group is from one vector to a warp's.
template <class Key, class Stored>
class MinimaPass {
 public:
  static constexpr uint32_t kPerVector = sizeof(uint4) / sizeof(Stored);
  static constexpr uint32_t kPerThread = kLoadsInFlight * kPerVector;

  __device__ MinimaPass(const SortTask& task, const KeyOrder<Key>& order, int64_t row,
                        uint32_t count, int group_bits, uint32_t head = 0)
      : task_(task),
        order_(order),
        data_(advanced(static_cast<const Stored*>(task.in.data), row * task.in.pitch)),
        count_(count),
        head_(head),
        group_bits_(group_bits) {}

  /// Stores the minima of the `blockDim.x * kPerThread` elements from `first`.
  __device__ __forceinline__ void run_tile(uint32_t first, Key* minima) const {
    first += warp_id() * 32 * kPerThread;
    if (first >= count_) return;
    const bool is_whole = first + 32 * kPerThread <= count_;
    first += lane_id() * kPerVector;
    const auto start = [&](int i) { return first + i * 32 * kPerVector; };
    const bool is_aligned = reinterpret_cast<uintptr_t>(data_) % sizeof(uint4) == 0;

    // Past the end, repeating the last vector or element cannot change the last group's minimum.
    uint4 vectors[kLoadsInFlight];
    if (is_aligned && (is_whole || count_ % kPerVector == 0)) {
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const Stored* at = data_ + min(start(i), count_ - kPerVector);
        vectors[i] = *reinterpret_cast<const uint4*>(at);
      }
    } else {
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        Vector vector;
#pragma unroll
        for (uint32_t j = 0; j < kPerVector; ++j) {
          vector.elements[j] = data_[min(start(i) + j, count_ - 1)];
        }
        vectors[i] = bit_cast<uint4>(vector);
      }
    }

    if (first < head_) {
      // The elements before the window repeat its first.
      Vector vector;
#pragma unroll
      for (uint32_t j = 0; j < kPerVector; ++j) vector.elements[j] = data_[max(j, head_)];
      vectors[0] = bit_cast<uint4>(vector);
    }

    Key best[kLoadsInFlight];
    if (!compare_as_floats(vectors, best)) {
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        best[i] = ~Key{0};
        for (Stored element : bit_cast<Vector>(vectors[i]).elements) {
          best[i] = min(best[i], order_(to_raw<Key>(element)));
        }
      }
    }
    const uint32_t lanes = (1u << group_bits_) / kPerVector;
#pragma unroll
    for (uint32_t distance = 1; distance < 32; distance *= 2) {
      if (distance >= lanes) break;
      for (Key& key : best) key = min(key, __shfl_xor_sync(kAllLanes, key, distance));
    }
    if ((lane_id() & (lanes - 1)) != 0) return;
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (start(i) < count_) minima[start(i) >> group_bits_] = best[i];
    }
  }

 private:
  struct alignas(uint4) Vector {
    Stored elements[kPerVector];
  };

  /// The hardware's minimum ignores NaN and this maximum prefers it, which is the order of keys.
  /// So only each vector's winner has to become a key. False for other types.
  __device__ __forceinline__ bool compare_as_floats(const uint4 (&vectors)[kLoadsInFlight],
                                                    Key (&best)[kLoadsInFlight]) const {
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof(Stored) == 2 || sizeof(Stored) == 4) {
      const auto reduce = [&](auto better) {
#pragma unroll
        for (int i = 0; i < kLoadsInFlight; ++i) {
          const uint4 words = vectors[i];
          uint32_t raw = better(better(words.x, words.y), better(words.z, words.w));
          if (sizeof(Stored) == 2) raw = better(raw, raw << 16) & 0xffff0000;
          best[i] = order_(raw);
        }
      };
#define TC_BETTER(instruction)                          \
  [](uint32_t a, uint32_t b) {                          \
    asm(instruction " %0, %0, %1;" : "+r"(a) : "r"(b)); \
    return a;                                           \
  }
#define TC_REDUCE(type) \
  task_.descending ? reduce(TC_BETTER("max.NaN." type)) : reduce(TC_BETTER("min." type))
      if (!task_.in.type.is_float()) return false;
      if (sizeof(Stored) == 4) {
        TC_REDUCE("f32");
      } else if (task_.in.type.kind == DType::kFloat) {
        TC_REDUCE("f16x2");
      } else {
        TC_REDUCE("bf16x2");
      }
#undef TC_REDUCE
#undef TC_BETTER
      return true;
    }
#endif
    return false;
  }

  const SortTask& task_;
  const KeyOrder<Key>& order_;
  const Stored* data_;
  uint32_t count_, head_;
  int group_bits_;
};

}  // namespace thrust_contrib::cuda
