// The packed functions of reductions.
#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/reduce/task.h"

namespace thrust_contrib::ffi {
namespace {

/// `out` may keep the axis, with an extent of one.
void reduction(Call& call, ReduceTask::Combine combine, bool is_mean) {
  const Argument x = call.input("x"), out = call.output("out");
  is_mean ? x.require_float() : x.require_number();
  if (x.type.is_float()) {
    out.require_type_of(x);
  } else {
    out.require_type(out.type.is_integer(), "an integer type");
  }
  const int axis = call.axis(x);
  std::vector<int64_t> shape(x.shape.begin(), x.shape.end());
  shape[axis] = 1;
  if (out.ndim() != x.ndim()) shape.erase(shape.begin() + axis);
  out.require_shape(shape);
  ReduceTask task{
      x.data,   x.type, x.extent(0, axis), x.shape[axis], x.extent(axis + 1, x.ndim()), out.data,
      out.type, combine};
  if (is_mean) task.divisor = task.length;
  call.run([&](auto& context) { reduce(context, task); });
}

constexpr const char* kParameters = "x, axis, out[, workspace]";

const Define kFunctions{
    {ours("math.sum"), kParameters, [](Call& c) { reduction(c, ReduceTask::kSum, false); }},
    {ours("math.mean"), kParameters, [](Call& c) { reduction(c, ReduceTask::kSum, true); }},
    {ours("math.prod"), kParameters, [](Call& c) { reduction(c, ReduceTask::kProduct, false); }},
};

}  // namespace
}  // namespace thrust_contrib::ffi
