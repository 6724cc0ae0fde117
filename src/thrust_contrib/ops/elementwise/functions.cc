// The packed functions of element-wise math.
#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/elementwise/task.h"

namespace thrust_contrib::ffi {
namespace {

Argument output_like(Call& call, const Argument& x) {
  const Argument out = call.output("out");
  out.require_like(x);
  return out;
}

Number read_number(Call& call, const char* name, DType type) {
  if (type.kind == DType::kBool) return {0, call.flag(name)};
  if (type.is_float()) return {call.real(name), 0};
  return {0, static_cast<uint64_t>(call.integer(name))};
}

void run_elementwise(Call& call, const ElementwiseTask& task) {
  call.run([&](auto& context) { elementwise(context, task); });
}

void require_arithmetic(const Argument& x) {
  x.require_type(x.type.is_float() || x.type.is_integer(), "a float or integer type");
}

void fill(Call& call) {
  const Argument x = call.output("x");
  x.require_number();
  run_elementwise(call, {ElementwiseTask::kFill, x.type, x.size(), x.data, nullptr, nullptr,
                         read_number(call, "value", x.type)});
}

void add_rowwise(Call& call) {
  const Argument x = call.input("x"), vector = call.input("vector");
  require_arithmetic(x);
  x.require_some_axis();
  vector.require_type_of(x);
  vector.require_shape({x.shape.back()});
  run_elementwise(call, {ElementwiseTask::kAddRowwise,
                         x.type,
                         x.size(),
                         output_like(call, x).data,
                         x.data,
                         vector.data,
                         {1, 1},
                         x.shape.back()});
}

void axpy(Call& call) {
  const Argument x = call.input("x"), y = call.input("y");
  require_arithmetic(x);
  y.require_like(x);
  run_elementwise(call, {ElementwiseTask::kAxpy, x.type, x.size(), output_like(call, x).data,
                         x.data, y.data, read_number(call, "alpha", x.type)});
}

const Define kFunctions{
    {ours("math.fill"), "x, value", fill},
    {ours("math.add_rowwise"), "x, vector, out", add_rowwise},
    {ours("math.axpy"), "alpha, x, y, out", axpy},
};

}  // namespace
}  // namespace thrust_contrib::ffi
