// The packed functions of sort.
#include "thrust_contrib/ops/sort/functions.h"

#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/sort_rows.h"

namespace thrust_contrib::ffi {
namespace {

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
    {ours("sort"),
     "data, values_out, indices_out, is_ascend[, workspace[, valid_count[, valid_start[, "
     "offsets]]]]",
     sort},
    {ours("sort_nms"), "data, valid_count, values_out, indices_out, is_ascend[, workspace]", sort},
    {ours("sort_axis"),
     "data, axis, is_ascend, values_out, indices_out[, workspace[, valid_count[, valid_start"
     "[, offsets]]]]",
     sort},
    {ours("sort_axis_values"), kRankValues, sort},
    {ours("sort_axis_indices"), kRankIndices, sort},
    {ours("workspace_size"), "elements, element_bytes[, staged]", workspace_size},
};

}  // namespace

RankedData::RankedData(Call& call) : Argument(call.strided_input("data")) {
  require_number();
  const bool has_axis = call.expects("axis");
  if (!has_axis) rows();
  axis = has_axis ? call.axis(*this) : ndim() - 1;
  length = row_length(axis);
  row_shape.assign(shape.begin(), shape.end());
  row_shape.erase(row_shape.begin() + axis);

  for (const auto& [name, integers] :
       {std::pair{"valid_count", &counts}, {"valid_start", &starts}}) {
    if (!call.expects(name)) continue;
    if (call.has("offsets"))
      fail(kValueError, "offsets and ", name, " are both given, expected at most one");
    const Argument array = call.input(name);
    array.require_int32_or_int64();
    array.require_one_for_each(row_shape);
    *integers = {array.data, array.type.bytes};
  }
  if (!call.has("offsets")) return;
  require_ndim(1);
  const Argument array = call.input("offsets");
  array.require_int32_or_int64();
  array.require_ndim(1);
  if (array.size() == 0)
    fail(kValueError, "offsets is empty, expected one more than there are segments");
  row_shape = {array.flat_length() - 1};
  offsets = {array.data, array.type.bytes};
}

void RankedData::check_offsets() const {
  for (int64_t i = 0, least = 0; i <= row_shape[0]; least = (*offsets)[i++]) {
    if (least <= (*offsets)[i] && (*offsets)[i] <= length) continue;
    fail(kValueError, "offsets[", i, "] is ", (*offsets)[i], ", expected ", least, " to ", length,
         ": offsets must not fall, nor pass the end of data");
  }
}

RankedOutputs::RankedOutputs(Call& call)
    : values(call.optional_output("values_out")), indices(call.optional_output("indices_out")) {
  if (values || indices) return;
  fail(kValueError, "values_out and indices_out are both None, expected at least one tensor");
}

void RankedOutputs::require(const RankedData& data, Shape shape) const {
  if (values) values->require_shape(shape), values->require_type_of(data);
  if (indices) indices->require_shape(shape), indices->require_index(data.length);
}

void sort_or_topk(Call& call, bool is_topk) {
  const RankedData data(call);
  const bool descending = !call.flag("is_ascend");
  const RankedOutputs outputs(call);
  const Argument& first = outputs.either();
  // What follows a window that has a start may not even be in the row, so those are always padded.
  const bool may_be_short = data.offsets || call.has("valid_start");
  const bool pads = (call.has("pad") && call.flag("pad")) || (is_topk && may_be_short);

  std::vector<int64_t> shape(data.shape.begin(), data.shape.end());
  if (is_topk && data.offsets) shape.insert(shape.begin(), data.row_shape[0]);
  const int axis = is_topk && data.offsets ? 1 : data.axis;
  if (is_topk && first.ndim() == std::ssize(shape)) shape[axis] = first.row_length(axis);
  if (shape[axis] > data.length && !(pads && (may_be_short || call.has("valid_count")))) {
    fail(kValueError, first.name, " asks for k = ", shape[axis], ", expected at most the ",
         data.length, " elements in a row of data");
  }
  outputs.require(data, shape);

  call.run([&](auto& context) {
    data.with_windows(context, [&](const Rows& in, auto windows) {
      if (first.size() == 0) return;
      const RowsFor values(context, outputs.values, axis), indices(context, outputs.indices, axis);
      SortTask task{in,
                    {values.data(), indices.data(), in.type.bytes, outputs.index_type(),
                     uint32_t(shape[axis])},
                    descending};
      if (data.offsets && !is_topk) task.out.pitch = 0;
      sort_rows(context, pads ? task.padded() : task, windows);
      values.finish(context);
      indices.finish(context);
    });
  });
}

}  // namespace thrust_contrib::ffi
