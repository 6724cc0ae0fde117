// Strided copies, in tiles that span the densest axis of each side.
#include "thrust_contrib/core/tensor.h"
#include "thrust_contrib/cpu/context.h"

namespace thrust_contrib::cpu {
namespace {

template <class Unit>
void run(const StridedCopy& task) {
  const int x_axis = task.ndim - 1, densest = task.densest_axis();
  const int y_axis = densest == x_axis ? x_axis - 1 : densest;
  const auto step_of = [&](int axis) -> int64_t {
    return axis == y_axis ? 32 : axis != x_axis ? 1 : densest == x_axis ? 4096 : 32;
  };
  int64_t tiles = 1;
  for (int axis = 0; axis < task.ndim; ++axis) {
    tiles *= ceil_div(task.axes[axis].extent, step_of(axis));
  }
  const StridedCopy::Axis along = task.axes[x_axis];
  const StridedCopy::Axis across = y_axis < 0 ? StridedCopy::Axis{} : task.axes[y_axis];

  const auto copy_tile = [&](int64_t tile) {
    const Unit* from = reinterpret_cast<const Unit*>(task.from);
    Unit* to = reinterpret_cast<Unit*>(task.to);
    int64_t width = 1, height = 1;
    for (int axis = x_axis; axis >= 0; --axis) {
      const auto [extent, stride, to_stride] = task.axes[axis];
      const int64_t step = step_of(axis), steps = ceil_div(extent, step);
      const int64_t start = tile % steps * step;
      tile /= steps;
      from += start * stride;
      to += start * to_stride;
      if (axis == x_axis) width = min(step, extent - start);
      if (axis == y_axis) height = min(step, extent - start);
    }
    for (int64_t y = 0; y < height; ++y, to += across.to_stride, from += across.stride) {
      if (along.stride == 1 && along.to_stride == 1 && width >= 8) {
        __builtin_memcpy(to, from, width * sizeof(Unit));
        continue;
      }
      for (int64_t x = 0, step = along.stride, to_step = along.to_stride; x < width; ++x) {
        __builtin_memcpy(to + x * to_step, from + x * step, sizeof(Unit));
      }
    }
  };
  parallel_ranges(workers_for(task.size() * 2 * kPassCost), tiles,
                  [&](int64_t begin, int64_t end, int) {
                    for (int64_t tile = begin; tile < end; ++tile) copy_tile(tile);
                  });
}

}  // namespace

void copy(Context&, const StridedCopy& task) {
  with_unit(task.unit_bytes, [&]<class Unit>(Unit) { run<Unit>(task); });
}

void copy_all(Context& context, std::span<const StridedCopy> tasks) {
  for (const StridedCopy& task : tasks) copy(context, task);
}

}  // namespace thrust_contrib::cpu
