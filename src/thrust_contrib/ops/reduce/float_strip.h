// Sums columns of float32 in float64 with AVX-512. Widening is what limits such a sum, and the
// compiler's own loop spends a shuffle on every other vector.
#pragma once

#include "thrust_contrib/cpu/vectorize.h"

#ifdef TC_X86_VECTORS
#include <immintrin.h>

namespace thrust_contrib::cpu {

/// Sets `kWidth` sums, each of `lines` elements that are `pitch` apart, added in their order.
/// Prefetches `ahead` elements on, unless that is zero.
template <int kWidth>
[[gnu::target("avx512f")]] void sum_float_strip(const float* from, int64_t lines, int64_t pitch,
                                                int64_t ahead, double* sums) {
  constexpr int kVectors = kWidth / 8;
  __m512d strip[kVectors];
  for (__m512d& sum : strip) sum = _mm512_setzero_pd();
  for (int64_t line = 0; line < lines; ++line) {
    const float* at = from + line * pitch;
    if (ahead != 0) {
      for (int i = 0; i < kWidth; i += 16) __builtin_prefetch(at + ahead + i);
    }
    for (int i = 0; i < kVectors; ++i) {
      // The full mask only avoids a false warning in GCC 12.
      const __m512d x = _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(at + 8 * i));
      // x * 1 + sum rounds as x + sum does. On AMD it runs on other units than the conversion,
      // but takes longer, which a single vector cannot hide.
      strip[i] = kVectors > 1 ? _mm512_fmadd_pd(x, _mm512_set1_pd(1), strip[i]) : strip[i] + x;
    }
  }
  for (int i = 0; i < kVectors; ++i) _mm512_storeu_pd(sums + 8 * i, strip[i]);
}

}  // namespace thrust_contrib::cpu
#endif
