// One call's scratch.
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

}  // namespace thrust_contrib::cpu
