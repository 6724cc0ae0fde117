// The checked arguments of renorm.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/dtype.h"

namespace thrust_contrib {

/// Caps the `p`-norm of each slice along the middle axis of a contiguous, non-empty
/// [outer, slices, inner] tensor of floats at `limit`.
struct RenormTask {
  const void* in;
  void* out;
  DType type;
  int64_t outer, slices, inner;
  double p, limit;
};

TC_ON_EACH_DEVICE(void renorm(Context& context, const RenormTask& task))

}  // namespace thrust_contrib
