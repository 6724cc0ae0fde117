// Vector instructions chosen at run time, so that one wheel serves every x86-64 machine.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace thrust_contrib::cpu {

#if defined(__x86_64__) && !defined(__AVX2__) && !defined(TC_NO_AVX2)
template <class F>
[[gnu::target("avx2,bmi2,fma"), gnu::flatten]] auto with_avx2(const F& f) {
  return f();
}

/// Runs `f`, with all that it calls, compiled for the best instructions that this machine has.
template <class F>
auto vectorized(const F& f) {
  const bool has_all = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
                       __builtin_cpu_supports("fma");
  return has_all ? with_avx2(f) : f();
}
#else
template <class F>
auto vectorized(const F& f) {
  return f();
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
