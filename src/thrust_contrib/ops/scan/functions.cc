// The packed functions of prefix sums.
#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ffi/staging.h"

namespace thrust_contrib::ffi {
namespace {

/// The output is the input's type, a wider one of its family, or a float for a bool or integer.
bool can_sum_into(DType in, DType out) {
  if (out.is_float()) return !in.is_float() || in == out || out.bytes > in.bytes;
  return out.is_integer() && !in.is_float() && out.bytes >= in.bytes;
}

void run_scan(Call& call, const Argument& data, int axis, bool exclusive, const Argument& out) {
  data.require_number();
  data.row_length(axis);
  out.require_shape(data.shape);
  if (!can_sum_into(data.type, out.type)) {
    fail(kTypeError, out.name, " has dtype ", describe(out.exact_type),
         ", expected a number type that is at least as wide as data's ", describe(data.exact_type));
  }
  call.run([&](auto& context) {
    if (out.size() == 0) return;
    const RowsFor sums(context, out, axis);
    scan(context, {rows_along(context, data, axis), sums.data(), out.type, exclusive});
    sums.finish(context);
  });
}

void sum_scan(Call& call) {
  const Argument data = call.strided_input(call[0], "data"), out = call.output(1, "out");
  data.rows();
  call.workspace(3);
  run_scan(call, data, data.ndim() - 1, call.size() > 2 && call.flag(2, "exclusive"), out);
}

void sum_scan_axis(Call& call) {
  const Argument data = call.strided_input(call[0], "data"), out = call.output(3, "out");
  call.workspace(4);
  run_scan(call, data, call.axis(1, data), call.flag(2, "exclusive"), out);
}

const Define kFunctions{
    {ours("sum_scan"), "data, out[, exclusive[, workspace]]", 2, 4, sum_scan},
    {ours("sum_scan_axis"), "data, axis, exclusive, out[, workspace]", 4, 5, sum_scan_axis},
};

}  // namespace
}  // namespace thrust_contrib::ffi
