// The checked arguments of `cast`.
#pragma once

#include "thrust_contrib/core/tensor.h"

namespace thrust_contrib {

/// Converts each element. Both tensors are contiguous, and have one shape.
TC_ON_EACH_DEVICE(void cast(Context& context, const Tensor& from, const Tensor& to))

}  // namespace thrust_contrib
