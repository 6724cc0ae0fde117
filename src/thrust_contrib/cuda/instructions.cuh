// Ways to get a particular machine instruction, for loops that are bound by the integer pipe.
//
// That pipe does comparisons, shifts and logic at half the rate at which a multiprocessor can issue
// instructions. Multiplications and dot products go to other pipes, which a sort leaves unused.
#pragma once

#include "thrust_contrib/core/portable.h"

namespace thrust_contrib::cuda {

/// `array[word >> 16]` in shared memory. One dot product does the shift, the scaling and the sum.
/// `kAgain` spells it differently, so that the compiler does not keep an earlier address alive.
template <bool kAgain = false, class T>
__device__ __forceinline__ T& at_upper_half(T* array, uint32_t word) {
  constexpr uint32_t kSize = sizeof(T);
  const uint32_t base = __cvta_generic_to_shared(array);
  return *static_cast<T*>(__cvta_shared_to_generic(kAgain ? __dp2a_hi(word, kSize << 24, base)
                                                          : __dp2a_lo(word, kSize << 8, base)));
}

/// Starts to load the line at `address` into the second-level cache.
__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// One instruction, where the compiler sometimes takes two.
__device__ __forceinline__ uint32_t and3(uint32_t a, uint32_t b, uint32_t c) {
  asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

/// One predicated instruction, where the compiler would select and then add.
__device__ __forceinline__ void add_if(uint32_t& sum, bool condition, uint32_t amount) {
  asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, %2; }"
      : "+r"(sum)
      : "r"(uint32_t{condition}), "r"(amount));
}

__device__ __forceinline__ void add_if(uint64_t& sum, bool condition, uint64_t amount) {
  asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u64 %0, %0, %2; }"
      : "+l"(sum)
      : "r"(uint32_t{condition}), "l"(amount));
}

}  // namespace thrust_contrib::cuda
