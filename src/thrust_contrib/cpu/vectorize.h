// Vector instructions chosen at run time, so that one wheel serves every x86-64 machine.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "thrust_contrib/cpu/tuning.h"

namespace thrust_contrib::cpu {

template <size_t kBytes>
using VectorBytes = std::integral_constant<size_t, kBytes>;

#if defined(__x86_64__) && !defined(TC_NO_AVX2)
#define TC_X86_VECTORS

template <class F>
[[gnu::target("avx2,bmi2,fma"), gnu::flatten]] auto with_avx2(const F& f) {
  return f();
}

template <class F>
[[gnu::target("avx512f,avx512vl,bmi2,fma"), gnu::flatten]] auto with_avx512(const F& f) {
  return f();
}

/// Few machines still lack AVX2. A cold function is compiled for size, and so much sooner.
template <class F>
[[gnu::cold, gnu::noinline, gnu::flatten]] auto with_sse2(const F& f) {
  return f();
}

inline bool has_wide_vectors() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
         __builtin_cpu_supports("fma") && tuning::cpu_vector_bytes >= 32;
}

/// Runs `f`, with all that it calls, compiled for AVX2 if this machine has that.
template <class F>
auto vectorized(const F& f) {
  return has_wide_vectors() ? with_avx2(f) : with_sse2(f);
}

/// Likewise runs `f(VectorBytes)`, for code that is written to gain from AVX-512 too.
template <class F>
auto with_widest_vectors(const F& f) {
  if (!has_wide_vectors()) return with_sse2([&] { return f(VectorBytes<16>{}); });
  if (__builtin_cpu_supports("avx512vl") && tuning::cpu_vector_bytes >= 64) {
    return with_avx512([&] { return f(VectorBytes<64>{}); });
  }
  return with_avx2([&] { return f(VectorBytes<32>{}); });
}
#else
inline bool has_wide_vectors() { return false; }

template <class F>
auto vectorized(const F& f) {
  return f();
}

template <class F>
auto with_widest_vectors(const F& f) {
  return f(VectorBytes<16>{});
}
#endif

/// Bit `i` of the result is `test(i)`, in a form that compilers vectorise.
template <uint32_t kCount, class Test>
uint32_t mask_of(const Test& test) {
  static constexpr auto kBits = [] {
    std::array<uint32_t, kCount> bits{};
    for (uint32_t i = 0; i < kCount; ++i) bits[i] = 1u << i;
    return bits;
  }();
  uint32_t mask = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < kCount; ++i) mask |= kBits[i] & -uint32_t{test(i)};
  return mask;
}

}  // namespace thrust_contrib::cpu
