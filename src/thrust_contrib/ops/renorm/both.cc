// Reduces each slice to its norm, turns that into a factor, and scales the slice by it.
#include "thrust_contrib/device.h"
#include "thrust_contrib/ops/elementwise/task.h"
#include "thrust_contrib/ops/reduce/task.h"
#include "thrust_contrib/ops/renorm/task.h"

namespace thrust_contrib::TC_BACK_END {
namespace {

/// Turns a sum of p-th powers into the factor that caps its norm.
template <class Real>
struct Factor {
  Real* sums;
  Real p, limit;

  TC_DEVICE void operator()(int64_t i) const {
    const Real norm = p == 1 || std::isinf(p) ? sums[i]
                      : p == 2                ? std::sqrt(sums[i])
                                              : std::pow(sums[i], 1 / p);
    // The same guard against dividing by zero as PyTorch's.
    sums[i] = norm > limit ? limit / (norm + Real(1e-7)) : 1;
  }
};

}  // namespace

void renorm(Context& context, const RenormTask& task) {
  const DType real = task.type.bytes == 8 ? kFloat64 : kFloat32;
  const auto combine = std::isinf(task.p) ? ReduceTask::kMax : ReduceTask::kSum;
  // A slice is spread over the axes on both sides of its own, which are reduced in turn.
  ReduceTask step{task.in, task.type, 0, 0, 0, nullptr, real, combine, task.p};
  const auto reduce_over = [&](int64_t before, int64_t length, int64_t after) {
    step.outer = before, step.length = length, step.inner = after;
    step.out = context.take(before * after * real.bytes);
    reduce(context, step);
    step.in = step.out, step.type = real, step.power = 0;
  };
  if (task.inner > 1) reduce_over(task.outer * task.slices, task.inner, 1);
  if (task.outer > 1 || task.inner == 1) reduce_over(1, task.outer, task.slices);
  with_real(real, [&]<class Real>(Real) {
    for_each(context, task.slices,
             Factor<Real>{static_cast<Real*>(step.out), Real(task.p), Real(task.limit)});
  });
  elementwise(context, {ElementwiseTask::kScale,
                        task.type,
                        task.outer * task.slices * task.inner,
                        task.out,
                        task.in,
                        step.out,
                        {},
                        task.slices,
                        task.inner});
}

}  // namespace thrust_contrib::TC_BACK_END
