// What lets one piece of logic compile for both the host and the device.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <bit>

#ifdef __CUDACC__
#define TC_BOTH __host__ __device__
#else
#define TC_BOTH
#endif

namespace thrust_contrib {

template <class T>
TC_BOTH constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
TC_BOTH constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <class T, class U>
TC_BOTH constexpr T ceil_div(T a, U b) {
  return (a + static_cast<T>(b) - 1) / static_cast<T>(b);
}

template <class T, class U>
TC_BOTH constexpr T round_up(T a, U b) {
  return ceil_div(a, b) * static_cast<T>(b);
}

/// The number of bits that a non-negative `x` needs.
template <class T>
TC_BOTH inline int bit_width(T x) {
#ifdef __CUDA_ARCH__
  return sizeof(T) == 8 ? 64 - __clzll(x) : 32 - __clz(x);
#else
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(x)));
#endif
}

template <class T>
TC_BOTH inline int ceil_log2(T x) {
  return x <= 1 ? 0 : bit_width(x - 1);
}

template <class T>
TC_BOTH inline T ceil_pow2(T x) {
  return T{1} << ceil_log2(x);
}

/// `data + offset`, for global memory. The device compiler would otherwise redo this 64-bit sum for
/// every element that is reached from it.
template <class T>
TC_BOTH inline T* advanced(T* data, int64_t offset) {
  data += offset;
#ifdef __CUDA_ARCH__
  asm("" : "+l"(data));
  __builtin_assume(__isGlobal(data));
#endif
  return data;
}

/// The sum of the values of the threads before this one, and of all.
template <class T>
struct Prefix {
  T before, total;
};

template <class To, class From>
TC_BOTH inline To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof(To));
  return to;
}

}  // namespace thrust_contrib
