// The packed functions of prefix sums.
#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ffi/staging.h"
#include "thrust_contrib/ops/scan/task.h"

namespace thrust_contrib::ffi {
namespace {

/// The output is the input's type, a wider one of its family, or a float for a bool or integer.
bool can_sum_into(DType in, DType out) {
  if (out.is_float()) return !in.is_float() || in == out || out.bytes > in.bytes;
  return out.is_integer() && !in.is_float() && out.bytes >= in.bytes;
}

void sum_scan(Call& call) {
  Argument data = call.strided_input("data");
  const Argument out = call.output("out");
  const bool has_axis = call.expects("axis");
  if (!has_axis) data.rows();
  const int axis = has_axis ? call.axis(data) : data.ndim() - 1;
  const bool exclusive = call.expects("exclusive") && call.flag("exclusive");
  data.require_number();
  data.row_length(axis);
  out.require_shape(data.shape);
  if (!can_sum_into(data.type, out.type)) {
    fail(kTypeError, out.name, " has dtype ", describe(out.exact_type),
         ", expected a number type that is at least as wide as data's ", describe(data.exact_type));
  }
  const bool is_in_place = call.allow_in_place(data, out);
  call.run([&](auto& context) {
    if (out.size() == 0) return;
    if (is_in_place) data.data = static_cast<char*>(copy_of(context, data));
    ColumnScanTask columns{data.data,
                           data.type,
                           data.extent(0, axis),
                           data.shape[axis],
                           data.extent(axis + 1, data.ndim()),
                           out.data,
                           out.type,
                           exclusive};
    if ((columns.inner > 1 || data.is_contiguous()) && suits_columns(context, columns)) {
      columns.in = contiguous(context, data);
      return scan(context, columns);
    }
    const RowsFor sums(context, out, axis);
    scan(context, ScanTask{rows_along(context, data, axis), sums.data(), out.type, exclusive});
    sums.finish(context);
  });
}

const Define kFunctions{
    {ours("sum_scan"), "data, out[, exclusive[, workspace]]", sum_scan},
    {ours("sum_scan_axis"), "data, axis, exclusive, out[, workspace]", sum_scan},
};

}  // namespace
}  // namespace thrust_contrib::ffi
