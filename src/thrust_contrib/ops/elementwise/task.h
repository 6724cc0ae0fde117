// The checked arguments of element-wise math.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/dtype.h"

namespace thrust_contrib {

/// A number for either kind of tensor. A double alone would lose the low bits of a large integer.
struct Number {
  double real;
  uint64_t integer;
};

struct ElementwiseTask {
  enum Kind {
    kFill,        ///< out = number
    kAxpy,        ///< out = number * x + other
    kAddRowwise,  ///< out = x + other[i % period]
    kScale,       ///< out = x * other[i / run % period], where `other` is float32 or float64
  };

  Kind kind;
  DType type;
  int64_t size;
  void* out;
  const void* x = nullptr;
  const void* other = nullptr;
  Number number{};
  int64_t period = 1, run = 1;
};

TC_ON_EACH_DEVICE(void elementwise(Context& context, const ElementwiseTask& task))

}  // namespace thrust_contrib
