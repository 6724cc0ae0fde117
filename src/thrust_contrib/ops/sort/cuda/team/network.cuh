// A bitonic sorting network over 32-bit words that a team of threads holds in registers.
#pragma once

#include "thrust_contrib/cuda/instructions.cuh"
#include "thrust_contrib/ops/sort/cuda/team/team.cuh"

namespace thrust_contrib::cuda {

template <class T>
__device__ __forceinline__ void put_in_order(T& a, T& b) {
  const T low = min(a, b);
  b = max(a, b);
  a = low;
}

template <int kFirst, int kCount, int kStep, class T, int kItems>
__device__ __forceinline__ void odd_even_merge(T (&items)[kItems]) {
  if constexpr (2 * kStep < kCount) {
    odd_even_merge<kFirst, kCount, 2 * kStep>(items);
    odd_even_merge<kFirst + kStep, kCount, 2 * kStep>(items);
#pragma unroll
    for (int i = kStep; i + kStep < kCount; i += 2 * kStep) {
      put_in_order(items[kFirst + i], items[kFirst + i + kStep]);
    }
  } else {
    put_in_order(items[kFirst], items[kFirst + kStep]);
  }
}

/// Batcher's odd-even merge sort of one thread's items.
template <int kFirst, int kCount, class T, int kItems>
__device__ __forceinline__ void sort_registers(T (&items)[kItems]) {
  if constexpr (kCount > 1) {
    sort_registers<kFirst, kCount / 2>(items);
    sort_registers<kFirst + kCount / 2, kCount / 2>(items);
    odd_even_merge<kFirst, kCount, 1>(items);
  }
}

/// The smaller word if `lower`, else the larger, in one integer-pipe instruction instead of two.
__device__ __forceinline__ uint32_t keep_one(bool lower, uint32_t mine, uint32_t theirs,
                                             OpaqueOne one) {
  asm("{ .reg .pred p, q; setp.eq.u32 q, %2, 0; setp.lt.xor.u32 p, %1, %0, q;"
      "  @p mul.lo.u32 %0, %1, %3; }"
      : "+r"(mine)
      : "r"(theirs), "r"(uint32_t{lower}), "r"(one.value));
  return mine;
}

/// One stage between lanes. A mirrored stage pairs each item with the partner's opposite one.
template <bool kMirror, int kItems>
__device__ __forceinline__ void exchange_in_warp(uint32_t (&words)[kItems], Team team,
                                                 uint32_t mask) {
  const bool lower = team.rank < (team.rank ^ mask);
#pragma unroll
  for (int i = 0; i < kItems / 2; ++i) {
    const int j = kItems - 1 - i;
    const uint32_t for_i = __shfl_xor_sync(kAllLanes, words[kMirror ? j : i], mask);
    const uint32_t for_j = __shfl_xor_sync(kAllLanes, words[kMirror ? i : j], mask);
    words[i] = keep_one(lower, words[i], for_i, team.one);
    words[j] = keep_one(lower, words[j], for_j, team.one);
  }
}

/// One stage between warps. A partner past the team's end stands for padding, which is larger than
/// everything and never moves, so a team need not be a power of two.
template <bool kMirror, int kItems>
__device__ __forceinline__ void exchange_in_block(uint32_t (&words)[kItems], Team team,
                                                  uint32_t mask, uint32_t* buffer) {
  constexpr int kVectors = kItems / 4;
  const uint32_t partner = team.rank ^ mask;
  uint4* mine = reinterpret_cast<uint4*>(buffer) + team.rank / 32 * 32 * kVectors + team.rank % 32;
  uint4* theirs = reinterpret_cast<uint4*>(buffer) + partner / 32 * 32 * kVectors + partner % 32;
  team.sync();
  if (partner < team.size) {
#pragma unroll
    for (int v = 0; v < kVectors; ++v) {
      mine[32 * v] = {words[4 * v], words[4 * v + 1], words[4 * v + 2], words[4 * v + 3]};
    }
  }
  team.sync();
  if (partner >= team.size) return;
  const auto take = [&](auto choose) {
#pragma unroll
    for (int v = 0; v < kVectors; ++v) {
      const uint4 vector = theirs[32 * v];
      const uint32_t other[4] = {vector.x, vector.y, vector.z, vector.w};
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        uint32_t& word = words[kMirror ? kItems - 1 - 4 * v - j : 4 * v + j];
        word = choose(word, other[j]);
      }
    }
  };
  if (team.rank < partner) {
    take([](uint32_t a, uint32_t b) { return min(a, b); });
  } else {
    take([](uint32_t a, uint32_t b) { return max(a, b); });
  }
}

/// Leaves word `i` of the order in `buffer[padded(i)]`, and this thread's run of it in `words`.
template <int kItems>
__device__ __forceinline__ void sort_words(uint32_t (&words)[kItems], Team team, uint32_t* buffer) {
  sort_registers<0, kItems>(words);
#pragma unroll 1
  for (uint32_t half = 1; half < team.size; half *= 2) {
    if (team.is_in_warp || half < 32) {
      exchange_in_warp<true>(words, team, 2 * half - 1);
    } else {
      exchange_in_block<true>(words, team, 2 * half - 1, buffer);
    }
    uint32_t distance = half / 2;
#pragma unroll 1
    for (; !team.is_in_warp && distance >= 32; distance /= 2) {
      exchange_in_block<false>(words, team, distance, buffer);
    }
#pragma unroll 1
    for (; distance > 0; distance /= 2) exchange_in_warp<false>(words, team, distance);
#pragma unroll
    for (int step = kItems / 2; step > 0; step /= 2) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if ((i & step) == 0) put_in_order(words[i], words[i + step]);
      }
    }
  }
  team.sync();
  write_run<kItems>(words, buffer, team.rank * kItems);
  team.sync();
}

}  // namespace thrust_contrib::cuda
