// The checked arguments of `unique`.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/rows.h"

namespace thrust_contrib {

/// Each array is as long as the input, which is one row.
struct UniqueTask {
  Rows in;
  void* values;
  int64_t *indices, *inverse, *counts;
  int64_t* count;
};

TC_ON_EACH_DEVICE(void unique(Context& context, const UniqueTask& task))

/// `out[positions[i]] = numbers[i]`, where the positions are a permutation.
struct Scatter {
  uint32_t length;
  const uint32_t *positions, *numbers;
  int64_t* out;
};

TC_ON_EACH_DEVICE(void scatter(Context& context, const Scatter& task))

}  // namespace thrust_contrib
