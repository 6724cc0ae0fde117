// A matrix product's checked arguments.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/dtype.h"

namespace thrust_contrib {

/// A stack of matrices, each with one axis contiguous.
struct Matrices {
  const void* data;
  bool is_transposed;  ///< Columns are contiguous, instead of rows.
  int64_t leading;     ///< The stride of the other axis.
  int64_t batch_stride;
};

/// c = alpha * a * b + beta * c, where a is m x k and b is k x n. The rows of c are contiguous.
struct GemmTask {
  Matrices a, b, c;
  DType type, out_type;
  int64_t batch, m, n, k;
  double alpha, beta;
};

TC_ON_EACH_DEVICE(void gemm(Context& context, const GemmTask& task))

}  // namespace thrust_contrib
