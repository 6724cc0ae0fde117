// The order of a CUDA scan's additions, which is Sklansky's: scan each half, and add the left
// half's last sum to all of the right half.
//
// An element therefore adds one sum for each bit that is set in its index, from the lowest up. That
// depends on neither the tiling nor the batch. Neighbours add the same sums to values that are in
// order, so a scan of non-negative values never falls, and a zero repeats the sum before it.
#pragma once

#include "thrust_contrib/core/portable.h"

namespace thrust_contrib::cuda {

/// Scans each aligned run of 2^`bits` items.
template <class Sum, int kItems>
__device__ __forceinline__ void scan_items(Sum (&items)[kItems], int bits = 8) {
  constexpr int kBits = ceil_log2(kItems);
#pragma unroll
  for (int bit = 0; bit < kBits; ++bit) {
    if (bit >= bits) continue;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i >> bit & 1) items[i] += items[(i >> bit << bit) - 1];
    }
  }
}

/// Makes those scans exclusive. Adding the higher bits' sums to the zero then gives exactly the
/// inclusive sum of the element before.
template <class Sum, int kItems>
__device__ __forceinline__ void shift_items(Sum (&items)[kItems], int bits = 8) {
#pragma unroll
  for (int i = kItems - 1; i >= 0; --i)
    items[i] = i > 0 && (i & ((1 << bits) - 1)) ? items[i - 1] : 0;
}

/// Adds sums to a thread's items in turn. Integers can add them all at once, in `finish`.
template <class Sum, int kItems>
struct Adder {
  Sum (&items)[kItems];
  Sum pending = 0;

  __device__ __forceinline__ void add(Sum sum) {
    if constexpr (std::is_integral_v<Sum>) {
      pending += sum;
    } else {
      for (Sum& item : items) item += sum;
    }
  }

  __device__ __forceinline__ void finish() {
    if constexpr (std::is_integral_v<Sum>) {
      for (Sum& item : items) item += pending;
    }
  }
};

/// Adding zero turns -0.0 into 0.0, after which no later zero changes any bits.
template <class Sum, class T>
__device__ __forceinline__ Sum as_sum(T element) {
  return static_cast<Sum>(element) + Sum{0};
}

}  // namespace thrust_contrib::cuda
