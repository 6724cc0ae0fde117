// The packed functions of sort.
#include "thrust_contrib/ops/sort/functions.h"

#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ffi/staging.h"
#include "thrust_contrib/sort_rows.h"

namespace thrust_contrib::ffi {
namespace {

/// One count for each row, in the rows' shape or flat.
ValidCount read_valid_count(Call& call, const Argument& data, int axis) {
  const Argument counts = call.input("valid_count");
  counts.require_int32_or_int64();
  std::vector<int64_t> rows(data.shape.begin(), data.shape.end());
  rows.erase(rows.begin() + axis);
  counts.require_one_for_each(rows);
  return counted_rows(counts.data, counts.type.bytes, data.shape[axis]);
}

void sort(Call& call) { sort_or_topk(call, false); }

/// Enough for any sort, top-k or scan of that many elements on either device, whatever its shape.
/// A call along another axis, or on strided input, also stages its input and outputs there.
void workspace_size(Call& call) {
  const int64_t elements = call.integer("elements"), bytes = call.integer("element_bytes");
  if (elements < 0 || elements > int64_t{1} << 48) {
    fail(kValueError, "elements is ", elements, ", expected a possible size");
  }
  if (bytes < 1 || bytes > 8) fail(kValueError, "element_bytes is ", bytes, ", expected 1 to 8");
  const bool is_staged = call.has("staged") && call.flag("staged");
  call.return_integer(elements * (3 * bytes + 16 + (is_staged ? 2 * bytes + 8 : 0)) + (1 << 20));
}

const Define kFunctions{
    {ours("sort"), "data, values_out, indices_out, is_ascend[, workspace]", sort},
    {ours("sort_nms"), "data, valid_count, values_out, indices_out, is_ascend[, workspace]", sort},
    {ours("sort_axis"),
     "data, axis, is_ascend, values_out, indices_out[, workspace[, valid_count]]", sort},
    {ours("sort_axis_values"), kRankValues, sort},
    {ours("sort_axis_indices"), kRankIndices, sort},
    {ours("workspace_size"), "elements, element_bytes[, staged]", workspace_size},
};

}  // namespace

void sort_or_topk(Call& call, bool is_topk) {
  const Argument data = call.strided_input("data");
  data.require_number();
  const bool has_axis = call.expects("axis");
  if (!has_axis) data.rows();
  const int axis = has_axis ? call.axis(data) : data.ndim() - 1;
  const uint32_t length = data.row_length(axis);
  const bool descending = !call.flag("is_ascend");
  const bool pads = call.has("pad") && call.flag("pad");

  const std::optional<Argument> values = call.optional_output("values_out");
  const std::optional<Argument> indices = call.optional_output("indices_out");
  if (!values && !indices) {
    fail(kValueError, "values_out and indices_out are both None, expected at least one tensor");
  }
  const Argument& first = values ? *values : *indices;
  std::vector<int64_t> shape(data.shape.begin(), data.shape.end());
  if (is_topk && first.ndim() == data.ndim()) shape[axis] = first.shape[axis];
  if (shape[axis] > length && !(pads && call.has("valid_count"))) {
    fail(kValueError, first.name, " asks for k = ", shape[axis], ", expected at most the ", length,
         " elements in a row of data");
  }
  const uint32_t keep = first.ndim() == data.ndim() ? first.row_length(axis) : 0;
  if (values) {
    values->require_shape(shape);
    values->require_type_of(data);
  }
  if (indices) {
    indices->require_shape(shape);
    indices->require_index(length);
  }
  const ValidCount valid_count =
      call.expects("valid_count") ? read_valid_count(call, data, axis) : whole_rows(length);

  call.run([&](auto& context) {
    if (first.size() == 0) return;
    const RowsFor value_rows(context, values, axis), index_rows(context, indices, axis);
    const SortedRows out{value_rows.data(), index_rows.data(), data.type.bytes,
                         indices ? indices->type : kInt32, keep};
    const Rows in = length > 0 ? rows_along(context, data, axis)
                               : dense_rows(nullptr, data.type, first.size() / keep, 0);
    const SortTask task{in, out, descending};
    sort_rows(context, pads ? task.padded() : task, valid_count);
    value_rows.finish(context);
    index_rows.finish(context);
  });
}

}  // namespace thrust_contrib::ffi
