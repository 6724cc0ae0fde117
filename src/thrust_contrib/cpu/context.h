// One call's scratch, and the loops that operations written for both devices run on.
#pragma once

#include "thrust_contrib/core/scratch.h"
#include "thrust_contrib/cpu/threads.h"

namespace thrust_contrib::cpu {

class Context final : public Scratch {
 public:
  using Scratch::Scratch;
  ~Context();

  /// Like `take`, where only about `used` of the `count` are likely to be touched.
  template <class T>
  T* take_sparse(int64_t count, int64_t used) {
    used_bytes_ = used * sizeof(T);
    T* taken = take<T>(count);
    used_bytes_ = SIZE_MAX;
    return taken;
  }

 private:
  void* allocate(size_t bytes) override;

  size_t used_bytes_ = SIZE_MAX;  ///< Of the allocation being made.
};

/// Calls `f(i)` for each `i` in [0, count).
template <class F>
void for_each(Context&, int64_t count, const F& f) {
  parallel_ranges(workers_for(count * 2 * kPassCost), count, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) f(i);
  });
}

/// The threads that share one task: a block on CUDA, and here just one.
struct Crew {
  static constexpr uint32_t kSize = 1;

  uint32_t rank() const { return 0; }
  void sync() const {}

  template <class T>
  Prefix<T> prefix(T value) const {
    return {T{}, value};
  }

  template <class T>
  T min(T value, T /*identity*/) const {
    return value;
  }
};

template <class F>
void for_each_crew(Context&, int64_t count, const F& f) {
  parallel_for(thread_count(), count, [&](int64_t i, int) { f(i, Crew{}); });
}

}  // namespace thrust_contrib::cpu
