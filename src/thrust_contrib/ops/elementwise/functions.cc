// The packed functions of reductions, renorm, transpose and element-wise math.
#include <algorithm>

#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/elementwise/task.h"
#include "thrust_contrib/ops/reduce/task.h"

namespace thrust_contrib::ffi {
namespace {

/// Arguments: x, axis, out[, workspace]. `out` may keep the axis, with an extent of one.
void reduction(Call& call, ReduceTask::Combine combine, bool is_mean) {
  const Argument x = call.input(0, "x"), out = call.output(2, "out");
  is_mean ? x.require_float() : x.require_number();
  if (x.type.is_float()) {
    out.require_type_of(x);
  } else {
    out.require_type(out.type.is_integer(), "an integer type");
  }
  const int axis = call.axis(1, x);
  std::vector<int64_t> shape(x.shape.begin(), x.shape.end());
  shape[axis] = 1;
  if (out.ndim() != x.ndim()) shape.erase(shape.begin() + axis);
  out.require_shape(shape);
  ReduceTask task{
      x.data,   x.type, x.extent(0, axis), x.shape[axis], x.extent(axis + 1, x.ndim()), out.data,
      out.type, combine};
  if (is_mean) task.divisor = task.length;
  call.workspace(3);
  call.run([&](auto& context) { reduce(context, task); });
}

Argument output_like(Call& call, int i, const Argument& x) {
  const Argument out = call.output(i, "out");
  out.require_type_of(x);
  out.require_shape(x.shape);
  return out;
}

void renorm(Call& call) {
  const Argument x = call.input(0, "x"), out = output_like(call, 4, x);
  x.require_float();
  if (x.ndim() < 2)
    fail(kValueError, "x has shape ", describe(x.shape), ", expected at least 2 dimensions");
  const double p = call.real(1, "p"), limit = call.real(3, "maxnorm");
  if (!(p > 0)) fail(kValueError, "p is ", p, ", expected more than 0");
  if (!(limit >= 0)) fail(kValueError, "maxnorm is ", limit, ", expected 0 or more");
  const int axis = call.axis(2, x);
  const int64_t outer = x.extent(0, axis), slices = x.shape[axis];
  const int64_t inner = x.extent(axis + 1, x.ndim());
  const DType real = x.type.bytes == 8 ? kFloat64 : kFloat32;
  call.workspace(5);
  call.run([&](auto& context) {
    if (x.size() == 0) return;
    // A slice is spread over the axes on both sides of `axis`, which are reduced in turn.
    ReduceTask task{x.data, x.type,  0,    0,
                    0,      nullptr, real, std::isinf(p) ? ReduceTask::kMax : ReduceTask::kSum,
                    p};
    const auto reduce_over = [&](int64_t before, int64_t length, int64_t after) {
      task.outer = before, task.length = length, task.inner = after;
      task.out = context.take(before * after * real.bytes);
      reduce(context, task);
      task.in = task.out, task.type = real, task.power = 0;
    };
    if (inner > 1) reduce_over(outer * slices, inner, 1);
    if (outer > 1 || inner == 1) reduce_over(1, outer, slices);
    renorm_factors(context, task.out, real, slices, p, limit);
    elementwise(
        context,
        {ElementwiseTask::kScale, x.type, x.size(), out.data, x.data, task.out, {}, slices, inner});
  });
}

/// Arguments: x, the axes one by one, out.
void transpose(Call& call) {
  const Argument x = call.strided_input(call[0], "x"), out = call.output(call.size() - 1, "out");
  std::vector<int> order;
  std::vector<int64_t> shape;
  for (int i = 1; i < call.size() - 1; ++i) {
    order.push_back(call.axis(i, x));
    shape.push_back(x.shape[order.back()]);
  }
  const auto is_repeated = [&](int axis) { return std::ranges::count(order, axis) > 1; };
  if (std::ssize(order) != x.ndim() || std::ranges::any_of(order, is_repeated)) {
    fail(kValueError, "axes is ", describe(std::vector<int64_t>(order.begin(), order.end())),
         ", expected each of the ", x.ndim(), " axes once");
  }
  out.require_type_of(x);
  out.require_shape(shape);
  call.run([&](auto& context) {
    if (x.size() > 0) copy(context, permuted(x, order, out.data));
  });
}

Number read_number(Call& call, int i, Name name, DType type) {
  if (type.kind == DType::kBool) return {0, call.flag(i, name)};
  if (type.is_float()) return {call.real(i, name), 0};
  return {0, static_cast<uint64_t>(call.integer(i, name))};
}

void run_elementwise(Call& call, const ElementwiseTask& task) {
  call.run([&](auto& context) { elementwise(context, task); });
}

void require_arithmetic(const Argument& x) {
  x.require_type(x.type.is_float() || x.type.is_integer(), "a float or integer type");
}

void fill(Call& call) {
  const Argument x = call.output(0, "x");
  x.require_number();
  run_elementwise(call, {ElementwiseTask::kFill, x.type, x.size(), x.data, nullptr, nullptr,
                         read_number(call, 1, "value", x.type)});
}

void add_rowwise(Call& call) {
  const Argument x = call.input(0, "x"), vector = call.input(1, "vector");
  require_arithmetic(x);
  x.require_some_axis();
  vector.require_type_of(x);
  vector.require_shape({x.shape.back()});
  run_elementwise(call, {ElementwiseTask::kAddRowwise,
                         x.type,
                         x.size(),
                         output_like(call, 2, x).data,
                         x.data,
                         vector.data,
                         {1, 1},
                         x.shape.back()});
}

void axpy(Call& call) {
  const Argument x = call.input(1, "x"), y = call.input(2, "y");
  require_arithmetic(x);
  y.require_type_of(x);
  y.require_shape(x.shape);
  run_elementwise(call, {ElementwiseTask::kAxpy, x.type, x.size(), output_like(call, 3, x).data,
                         x.data, y.data, read_number(call, 0, "alpha", x.type)});
}

constexpr const char* kReduction = "x, axis, out[, workspace]";

const Define kFunctions{
    {ours("math.sum"), kReduction, 3, 4, [](Call& c) { reduction(c, ReduceTask::kSum, false); }},
    {ours("math.mean"), kReduction, 3, 4, [](Call& c) { reduction(c, ReduceTask::kSum, true); }},
    {ours("math.prod"), kReduction, 3, 4,
     [](Call& c) { reduction(c, ReduceTask::kProduct, false); }},
    {ours("math.renorm"), "x, p, axis, maxnorm, out[, workspace]", 5, 6, renorm},
    {ours("math.transpose"), "x, axis_0, ..., axis_n, out", 2, kAnyCount, transpose},
    {ours("math.fill"), "x, value", 2, 2, fill},
    {ours("math.add_rowwise"), "x, vector, out", 3, 3, add_rowwise},
    {ours("math.axpy"), "alpha, x, y, out", 4, 4, axpy},
};

}  // namespace
}  // namespace thrust_contrib::ffi
