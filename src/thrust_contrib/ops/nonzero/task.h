// The checked arguments of `nonzero`.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/rows.h"

namespace thrust_contrib {

struct NonzeroTask {
  static constexpr int kMaxAxes = 32;

  Rows in;  ///< The whole tensor, as one row.
  int ndim;
  uint32_t extents[kMaxAxes];
  int64_t* indices;  ///< [slots, ndim]
  int64_t slots;
  int64_t* count;
};

TC_ON_EACH_DEVICE(void nonzero(Context& context, const NonzeroTask& task))

}  // namespace thrust_contrib
