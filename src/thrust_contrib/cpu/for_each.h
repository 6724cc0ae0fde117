// The loops that operations written for both devices run on.
#pragma once

#include "thrust_contrib/cpu/context.h"

namespace thrust_contrib::cpu {

/// Calls `f(i)` for each `i` in [0, count).
template <class F>
void for_each(Context&, int64_t count, const F& f) {
  parallel_ranges(workers_for(count * 2 * kPassCost), count, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) f(i);
  });
}

/// The threads that share one task: a block on CUDA, and here just one.
struct Block {
  static constexpr uint32_t kSize = 1;

  uint32_t rank() const { return 0; }
  void sync() const {}

  template <class T>
  Prefix<T> prefix(T value) const {
    return {T{}, value};
  }

  template <class T>
  T least(T value) const {
    return value;
  }
};

/// Calls `f(i, block)` for each `i` in [0, count).
template <class F>
void for_each_block(Context&, int64_t count, const F& f) {
  parallel_for(thread_count(), count, [&](int64_t i, int) { f(i, Block{}); });
}

}  // namespace thrust_contrib::cpu
