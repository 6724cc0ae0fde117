// Conversions between stored elements and an arithmetic type. Going through a small buffer keeps
// the input types, the output types and the operations from multiplying into instantiations.
#pragma once

#include "thrust_contrib/core/dtype.h"

namespace thrust_contrib::cpu {

template <class Sum>
[[gnu::noinline]] void widen(const void* data, DType type, int64_t first, int64_t count, Sum* to) {
  with_source_of<Sum>(type, [&]<class T>(T) {
    const T* from = static_cast<const T*>(data) + first;
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Sum>(from[i]);
  });
}

template <class Sum>
[[gnu::noinline]] void narrow(const Sum* from, int64_t count, void* data, DType type,
                              int64_t first) {
  with_result_of<Sum>(type, [&]<class T>(T) {
    T* to = static_cast<T*>(data) + first;
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<T>(from[i]);
  });
}

}  // namespace thrust_contrib::cpu
