// The packed functions behind Relax's `get_valid_counts` and `non_max_suppression`.
#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/box_table/task.h"

namespace thrust_contrib::ffi {
namespace {

/// A field's number. It and the `span - 1` after it must be among a box's `fields`.
int64_t read_field(Call& call, const char* name, int64_t fields, int64_t span, bool is_optional) {
  const int64_t field = call.integer(name);
  if (field > fields - span || (field < 0 && !is_optional)) {
    fail(kValueError, name, " is ", field, ", expected 0 to ", fields - span, " for records of ",
         fields, " fields");
  }
  return field;
}

BoxTable read_table(Call& call) {
  const Argument data = call.input("data"), data_out = call.output("data_out");
  const Argument indices = call.output("indices_out");
  const Argument counts = call.output("count_out");
  data.require_float();
  data.require_ndim(3);
  const int64_t images = data.shape[0], fields = data.shape[2];
  data_out.require_like(data);
  indices.require_shape(data.shape.first(2));
  counts.ndim() == 2 ? counts.require_shape({images, 1}) : counts.require_shape({images});
  for (const Argument* out : {&indices, &counts}) out->require_type(out->type == kInt32, "int32");
  return {data.data,
          data.type,
          images,
          data.row_length(1),
          fields,
          read_field(call, "score_index", fields, 1, false),
          read_field(call, "id_index", fields, 1, true),
          data_out.data,
          reinterpret_cast<int32_t*>(indices.data),
          reinterpret_cast<int32_t*>(counts.data)};
}

void valid_boxes(Call& call) {
  const BoxTable table = read_table(call);
  const Scalar threshold = call.scalar("score_threshold");
  call.run([&](auto& context) { keep_valid_boxes(context, table, threshold); });
}

void nms_of_table(Call& call) {
  const BoxTable table = read_table(call);
  const Argument counts = call.input("valid_count"), indices = call.input("indices");
  counts.require_int32_or_int64();
  counts.require_shape({table.images});
  indices.require_int32_or_int64();
  indices.require_shape({table.images, table.length});
  const TableNmsTask task{table,
                          counted_rows(counts.data, counts.type.bytes, table.length),
                          {indices.data, indices.type},
                          read_field(call, "coord_start", table.fields, 4, false),
                          call.integer("top_k"),
                          call.integer("max_output"),
                          call.real("iou_threshold"),
                          call.real("score_threshold"),
                          call.real("soft_nms_sigma"),
                          call.flag("compact")};
  call.run([&](auto& context) { table_nms(context, task); });
}

// Compiled models know these by their released names, where a record is one box's fields.
const Define kFunctions{
    {ours("valid_records"),
     "data, score_threshold, score_index, id_index, data_out, indices_out, count_out[, workspace]",
     valid_boxes},
    {ours("nms_records"),
     "data, valid_count, indices, top_k, max_output, iou_threshold, score_threshold, "
     "soft_nms_sigma, compact, coord_start, score_index, id_index, data_out, indices_out, count_out"
     "[, workspace]",
     nms_of_table},
};

}  // namespace
}  // namespace thrust_contrib::ffi
