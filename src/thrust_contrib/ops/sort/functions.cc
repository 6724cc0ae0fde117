// The packed functions of sort and top-k.
#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ffi/staging.h"
#include "thrust_contrib/ops/sort_by_key/task.h"
#include "thrust_contrib/sort_rows.h"

namespace thrust_contrib::ffi {
namespace {

constexpr int kAbsent = kAnyCount;

/// Where an entry point has each argument; `data` is always first.
struct Layout {
  int axis = kAbsent, is_ascend, values = kAbsent, indices = kAbsent, workspace;
  int valid_count = kAbsent;
  bool needs_valid_count = false;
};

/// One count for each row, in the rows' shape or flat.
ValidCount read_valid_count(Call& call, int i, const Argument& data, int axis) {
  const Argument counts = call.input(i, "valid_count");
  counts.require_int32_or_int64();
  std::vector<int64_t> rows(data.shape.begin(), data.shape.end());
  rows.erase(rows.begin() + axis);
  const int64_t row_count = data.extent(0, axis) * data.extent(axis + 1, data.ndim());
  const auto is_single = [](int64_t extent) { return extent == 1; };
  std::vector<int64_t> got(counts.shape.begin(), counts.shape.end()), wanted = rows;
  std::erase_if(got, is_single);
  std::erase_if(wanted, is_single);
  if (got != wanted && got != std::vector{row_count}) counts.require_shape(rows);
  return counted_rows(counts.data, counts.type.bytes, data.shape[axis]);
}

void sort_or_topk(Call& call, const Layout& at, bool is_topk) {
  const Argument data = call.strided_input(call[0], "data");
  data.require_number();
  if (at.axis == kAbsent) data.rows();
  const int axis = at.axis == kAbsent ? data.ndim() - 1 : call.axis(at.axis, data);
  const uint32_t length = data.row_length(axis);
  const bool descending = !call.flag(at.is_ascend, "is_ascend");

  const std::optional<Argument> values = call.optional_output(at.values, "values_out");
  const std::optional<Argument> indices = call.optional_output(at.indices, "indices_out");
  if (!values && !indices) {
    fail(kValueError, "values_out and indices_out are both None, expected at least one tensor");
  }
  const Argument& first = values ? *values : *indices;
  std::vector<int64_t> shape(data.shape.begin(), data.shape.end());
  if (is_topk && first.ndim() == data.ndim()) shape[axis] = first.shape[axis];
  if (shape[axis] > length) {
    fail(kValueError, first.name, " asks for k = ", shape[axis], ", expected at most the ", length,
         " elements in a row of data");
  }
  if (values) {
    values->require_shape(shape);
    values->require_type_of(data);
  }
  if (indices) {
    indices->require_shape(shape);
    indices->require_index(length);
  }
  const ValidCount valid_count = at.needs_valid_count || call.has(at.valid_count)
                                     ? read_valid_count(call, at.valid_count, data, axis)
                                     : whole_rows(length);
  call.workspace(at.workspace);

  call.run([&](auto& context) {
    if (first.size() == 0) return;
    const RowsFor value_rows(context, values, axis), index_rows(context, indices, axis);
    const SortedRows out{value_rows.data(), index_rows.data(), data.type.bytes,
                         indices ? indices->type : kInt32, static_cast<uint32_t>(shape[axis])};
    sort_rows(context, {rows_along(context, data, axis), out, descending}, valid_count);
    value_rows.finish(context);
    index_rows.finish(context);
  });
}

constexpr Layout kSort{.is_ascend = 3, .values = 1, .indices = 2, .workspace = 4};
constexpr Layout kSortNms{.is_ascend = 4,
                          .values = 2,
                          .indices = 3,
                          .workspace = 5,
                          .valid_count = 1,
                          .needs_valid_count = true};
constexpr Layout kTopk{.is_ascend = 3, .values = 1, .indices = 2, .workspace = 4, .valid_count = 5};

// Relax passes outputs last, and cannot pass None among them.
constexpr Layout kBoth{
    .axis = 1, .is_ascend = 2, .values = 3, .indices = 4, .workspace = 5, .valid_count = 6};
constexpr Layout kValues{.axis = 1, .is_ascend = 2, .values = 3, .workspace = 4};
constexpr Layout kIndices{.axis = 1, .is_ascend = 2, .indices = 3, .workspace = 4};

template <const Layout& kLayout>
void sort(Call& call) {
  sort_or_topk(call, kLayout, false);
}

template <const Layout& kLayout>
void topk(Call& call) {
  sort_or_topk(call, kLayout, true);
}

void stable_sort_by_key(Call& call) {
  const Argument keys = call.input(0, "keys"), values = call.input(1, "values");
  const Argument keys_out = call.output(2, "keys_out"), values_out = call.output(3, "values_out");
  keys.require_ndim(1);
  keys.require_number();
  values.require_number();
  for (const Argument* other : {&values, &keys_out, &values_out}) other->require_shape(keys.shape);
  keys_out.require_type_of(keys);
  values_out.require_type_of(values);
  const SortByKeyTask task{keys.rows(),   values.data,     values.type.bytes,
                           keys_out.data, values_out.data, call.flag(4, "for_scatter")};
  call.workspace(5);
  call.run([&](auto& context) { sort_by_key(context, task); });
}

void workspace_size(Call& call) {
  const int64_t elements = call.integer(0, "elements"), bytes = call.integer(1, "element_bytes");
  if (elements < 0 || elements > int64_t{1} << 48) {
    fail(kValueError, "elements is ", elements, ", expected a possible size");
  }
  if (bytes < 1 || bytes > 8) fail(kValueError, "element_bytes is ", bytes, ", expected 1 to 8");
  call.return_integer(workspace_bytes(elements, bytes, call.has(2) && call.flag(2, "staged")));
}

constexpr const char* kBothParameters =
    "data, axis, is_ascend, values_out, indices_out[, workspace[, valid_count]]";
constexpr const char* kValuesParameters = "data, axis, is_ascend, values_out[, workspace]";
constexpr const char* kIndicesParameters = "data, axis, is_ascend, indices_out[, workspace]";

const Define kFunctions{
    {ours("sort"), "data, values_out, indices_out, is_ascend[, workspace]", 4, 5, sort<kSort>},
    {ours("sort_nms"), "data, valid_count, values_out, indices_out, is_ascend[, workspace]", 5, 6,
     sort<kSortNms>},
    {ours("topk"), "data, values_out, indices_out, is_ascend[, workspace[, valid_count]]", 4, 6,
     topk<kTopk>},
    {ours("stable_sort_by_key"), "keys, values, keys_out, values_out, for_scatter[, workspace]", 5,
     6, stable_sort_by_key},
    {ours("sort_axis"), kBothParameters, 5, 7, sort<kBoth>},
    {ours("sort_axis_values"), kValuesParameters, 4, 5, sort<kValues>},
    {ours("sort_axis_indices"), kIndicesParameters, 4, 5, sort<kIndices>},
    {ours("topk_axis"), kBothParameters, 5, 7, topk<kBoth>},
    {ours("topk_axis_values"), kValuesParameters, 4, 5, topk<kValues>},
    {ours("topk_axis_indices"), kIndicesParameters, 4, 5, topk<kIndices>},
    {ours("workspace_size"), "elements, element_bytes[, staged]", 2, 3, workspace_size},
};

}  // namespace
}  // namespace thrust_contrib::ffi
