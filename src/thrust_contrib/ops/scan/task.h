// A scan's checked arguments.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/rows.h"

namespace thrust_contrib {

/// Prefix sums of each row of `in`, into dense rows of `out_type`.
struct ScanTask {
  Rows in;
  void* out;
  DType out_type;
  bool exclusive;
};

TC_ON_EACH_DEVICE(void scan(Context& context, const ScanTask& task))

}  // namespace thrust_contrib
