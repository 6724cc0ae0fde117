// Conversions between stored elements and an arithmetic type. Going through a small buffer keeps
// the input types, the output types and the operations from multiplying into instantiations.
#pragma once

#include <algorithm>

#include "thrust_contrib/core/dtype.h"
#include "thrust_contrib/cpu/vectorize.h"

namespace thrust_contrib::cpu {

template <class From, class To>
void convert(const From* from, int64_t count, To* to) {
  vectorized(
      [=] { std::transform(from, from + count, to, [](From x) { return static_cast<To>(x); }); });
}

template <class Sum>
[[gnu::noinline]] void widen(const void* data, DType type, int64_t first, int64_t count, Sum* to) {
  with_source_of<Sum>(type, [&]<class T>(T) {
    const T* from = static_cast<const T*>(data) + first;
    convert(from, count, to);
  });
}

template <class Sum>
[[gnu::noinline]] void narrow(const Sum* from, int64_t count, void* data, DType type,
                              int64_t first) {
  with_result_of<Sum>(type, [&]<class T>(T) {
    T* to = static_cast<T*>(data) + first;
    convert(from, count, to);
  });
}

}  // namespace thrust_contrib::cpu
