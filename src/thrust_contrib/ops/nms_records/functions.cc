// The packed functions behind Relax's `get_valid_counts` and `non_max_suppression`.
#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/nms_records/task.h"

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

Records read_records(Call& call) {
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

void keep_valid_records(Call& call) {
  const Records records = read_records(call);
  const Option<double> threshold = call.option("score_threshold");
  call.run([&](auto& context) { valid_records(context, records, threshold); });
}

void suppress_records(Call& call) {
  const Records records = read_records(call);
  const Argument counts = call.input("valid_count"), indices = call.input("indices");
  counts.require_int32_or_int64();
  counts.require_shape({records.images});
  indices.require_int32_or_int64();
  indices.require_shape({records.images, records.length});
  const RecordNmsTask task{records,
                           counted_rows(counts.data, counts.type.bytes, records.length),
                           {indices.data, indices.type},
                           read_field(call, "coord_start", records.fields, 4, false),
                           call.integer("top_k"),
                           call.integer("max_output"),
                           call.real("iou_threshold"),
                           call.real("score_threshold"),
                           call.real("soft_nms_sigma"),
                           call.flag("compact")};
  call.run([&](auto& context) { nms_records(context, task); });
}

const Define kFunctions{
    {ours("valid_records"),
     "data, score_threshold, score_index, id_index, data_out, indices_out, count_out[, workspace]",
     keep_valid_records},
    {ours("nms_records"),
     "data, valid_count, indices, top_k, max_output, iou_threshold, score_threshold, "
     "soft_nms_sigma, compact, coord_start, score_index, id_index, data_out, indices_out, count_out"
     "[, workspace]",
     suppress_records},
};

}  // namespace
}  // namespace thrust_contrib::ffi
