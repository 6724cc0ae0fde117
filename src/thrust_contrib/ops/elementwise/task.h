#pragma once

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

template <class Context>
void elementwise(Context& context, const ElementwiseTask& task);

/// Turns sums of p-th powers, of float32 or float64, into the factors that cap each norm.
template <class Context>
void renorm_factors(Context& context, void* sums, DType type, int64_t count, double p,
                    double limit);

}  // namespace thrust_contrib
