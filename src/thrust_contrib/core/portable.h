// What lets one piece of logic compile for both the host and the device.
#pragma once

#include <stddef.h>
#include <stdint.h>

// CCCL 3.0 has no public header for min and max alone.
#include <cuda/std/__algorithm/max.h>
#include <cuda/std/__algorithm/min.h>

#include <cuda/cmath>
#include <cuda/std/bit>
#include <type_traits>

#ifdef __CUDACC__
#define TC_HOST_DEVICE __host__ __device__
// Precedes a TC_HOST_DEVICE template that is given functions which exist on one side only.
#define TC_NO_EXEC_CHECK _Pragma("nv_exec_check_disable")
#else
#define TC_HOST_DEVICE
#define TC_NO_EXEC_CHECK
#endif

namespace thrust_contrib {

using ::cuda::ceil_div;
using ::cuda::round_up;
using ::cuda::std::bit_cast;
using ::cuda::std::bit_ceil;
using ::cuda::std::bit_width;
using ::cuda::std::countr_zero;
using ::cuda::std::max;
using ::cuda::std::min;

template <class T>
TC_HOST_DEVICE constexpr int ceil_log2(T x) {
  return x <= 1 ? 0 : bit_width(static_cast<std::make_unsigned_t<T>>(x - 1));
}

/// `data + offset`, for global memory. The device compiler would otherwise redo this 64-bit sum for
/// every element that is reached from it.
template <class T>
TC_HOST_DEVICE inline T* advanced(T* data, int64_t offset) {
  data += offset;
#ifdef __CUDA_ARCH__
  asm("" : "+l"(data));
  __builtin_assume(__isGlobal(data));
#endif
  return data;
}

/// A one that reaches a kernel among its arguments, where the compiler cannot see it. A move or a
/// shift written as a multiplication by it stays a multiplication; cuda/instructions.cuh says why.
struct OpaqueOne {
  uint32_t value = 1;
};

/// The sum of the values of the threads before this one, and of all.
template <class T>
struct Prefix {
  T before, total;
};

}  // namespace thrust_contrib
