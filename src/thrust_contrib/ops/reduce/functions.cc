// The packed functions of reductions.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ffi/staging.h"
#include "thrust_contrib/ops/reduce/task.h"

namespace thrust_contrib::ffi {
namespace {

using Axis = StridedCopy::Axis;

/// The one axis that `axes` amount to, if they do.
std::optional<Axis> merged(std::span<const Axis> axes) {
  Axis all{1, 0};
  for (const Axis& axis : axes) {
    if (all.extent > 1 && all.stride != axis.extent * axis.stride) return std::nullopt;
    all = {all.extent * axis.extent, axis.stride};
  }
  return all;
}

/// Reads a view in the order of its memory. The result then has its axes in that order too, and is
/// rearranged afterwards, which costs less than rearranging the input.
template <class Context>
void reduce_view(Context& context, const Tensor& x, int axis, ReduceTask task) {
  std::vector<Axis> kept;
  for (int i = 0; i < x.ndim(); ++i) {
    const int64_t to_stride = x.extent(i + 1, x.ndim()) / (i < axis ? x.shape[axis] : 1);
    if (i != axis && x.shape[i] > 1) kept.push_back({x.shape[i], x.stride(i), to_stride});
  }
  const auto density = [](const Axis& a) { return a.stride == 0 ? INT64_MAX : std::abs(a.stride); };
  std::ranges::stable_sort(kept, std::greater{}, density);
  const auto split = std::ranges::find_if(
      kept, [&](const Axis& a) { return density(a) < density({1, x.stride(axis)}); });
  const auto outer = merged({kept.begin(), split}), inner = merged({split, kept.end()});
  if (!outer || !inner || !is_on("reduce-views")) {
    task.in = contiguous(context, x);
    return reduce(context, task);
  }
  task.outer = outer->extent, task.inner = inner->extent;
  task.strides = {task.outer > 1 ? outer->stride : task.length * task.inner, x.stride(axis),
                  task.inner > 1 ? inner->stride : 1};
  task.is_strided = task.strides != task.dense_strides();
  if (std::ranges::is_sorted(kept, std::greater{}, &Axis::to_stride)) return reduce(context, task);

  int64_t size = 1;
  for (auto a = kept.rbegin(); a != kept.rend(); size *= a++->extent) a->stride = size;
  std::ranges::sort(kept, std::greater{}, &Axis::to_stride);
  void* result = context.take(size * task.out_type.bytes);
  const StridedCopy back(result, std::exchange(task.out, result), task.out_type.bytes, kept);
  reduce(context, task);
  copy(context, back);
}

/// `out` may keep the axis, with an extent of one.
void reduction(Call& call, ReduceTask::Combine combine, bool is_mean) {
  const Argument x = call.strided_input("x"), out = call.output("out");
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
  call.run([&](auto& context) {
    x.is_contiguous() ? reduce(context, task) : reduce_view(context, x, axis, task);
  });
}

constexpr const char* kParameters = "x, axis, out[, workspace]";

const Define kFunctions{
    {ours("math.sum"), kParameters, [](Call& c) { reduction(c, ReduceTask::kSum, false); }},
    {ours("math.mean"), kParameters, [](Call& c) { reduction(c, ReduceTask::kSum, true); }},
    {ours("math.prod"), kParameters, [](Call& c) { reduction(c, ReduceTask::kProduct, false); }},
};

}  // namespace
}  // namespace thrust_contrib::ffi
