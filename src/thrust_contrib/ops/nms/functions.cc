// The packed functions of non-maximum suppression.
#include <cmath>

#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/all_class_nms/task.h"
#include "thrust_contrib/ops/box_table/task.h"

namespace thrust_contrib::ffi {
namespace {

struct Detections {
  NmsTask task;
  Argument scores;
  int64_t images;
};

Detections read_detections(Call& call, int iou_at, int score_at) {
  const Argument boxes = call.input(0, "boxes"), scores = call.strided_input(call[1], "scores");
  boxes.require_float();
  scores.require_float();
  boxes.require_ndim(3);
  scores.require_ndim(3);
  const int64_t images = boxes.shape[0], length = boxes.shape[1];
  boxes.require_shape({images, length, 4});
  scores.require_shape({images, scores.shape[1], length});

  const Scalar iou = call.scalar(iou_at, "iou_threshold");
  const Scalar score = call.scalar(score_at, "score_threshold");
  if (!(iou.value >= 0)) fail(kValueError, "iou_threshold is ", iou.value, ", expected 0 or more");
  if (std::isnan(score.value)) fail(kValueError, "score_threshold is nan, expected a number");
  return {{boxes.data, boxes.type, {}, scores.rows(), scores.shape[1], iou, score, {}, {}, 0},
          scores,
          images};
}

/// `outputs_at` is 2, or 3 after the class ids.
void batched_nms(Call& call, int outputs_at) {
  auto [task, scores, images] = read_detections(call, outputs_at + 2, outputs_at + 3);
  if (outputs_at == 3) {
    const Argument labels = call.input(2, "class_ids");
    labels.require_int32_or_int64();
    labels.require_shape({images, task.scores.length});
    task.labels = {labels.data, labels.type};
  }
  const Argument indices = call.output(outputs_at, "indices_out");
  const Argument counts = call.output(outputs_at + 1, "count_out");
  indices.require_ndim(3);
  indices.require_shape({images, task.classes, indices.shape[2]});
  counts.require_shape({images, task.classes});
  indices.require_index(task.scores.length);
  counts.require_index(task.scores.length);
  task.indices = {indices.data, indices.type};
  task.counts = {counts.data, counts.type};
  task.max_output = indices.shape[2];
  call.workspace(outputs_at + 4);
  call.run([&task = task](auto& context) { nms(context, task); });
}

void listed_nms(Call& call, bool per_image) {
  const Detections in = read_detections(call, 3, 4);
  AllClassNmsTask task{in.task, per_image, per_image ? in.images : 1, nullptr, nullptr, nullptr};
  task.nms.limit = call.scalar(2, "max_output");
  const Argument selected = call.output(5, "indices_out");
  const Argument totals = call.output(per_image ? 7 : 6, "count_out");
  selected.require_ndim(per_image ? 3 : 2);
  const int64_t rows = per_image ? in.task.classes : in.task.scores.count;
  task.nms.max_output = rows == 0 ? 0 : selected.shape[per_image] / rows;
  const int64_t slots = rows * task.nms.max_output;
  if (per_image) {
    const Argument scores = call.output(6, "scores_out");
    selected.require_shape({in.images, slots, 2});
    scores.require_shape({in.images, slots});
    scores.require_type_of(in.scores);
    task.scores = scores.data;
  } else {
    selected.require_shape({slots, 3});
  }
  totals.require_shape({task.lists});
  for (const Argument* out : {&selected, &totals}) out->require_type(out->type == kInt64, "int64");
  task.selected = reinterpret_cast<int64_t*>(selected.data);
  task.totals = reinterpret_cast<int64_t*>(totals.data);
  call.workspace(per_image ? 8 : 7);
  call.run([&](auto& context) { all_class_nms(context, task); });
}

/// The field at argument `i`, which with the `span - 1` after it must lie in a record.
int64_t read_field(Call& call, int i, Name name, int64_t fields, int64_t span, bool is_optional) {
  const int64_t field = call.integer(i, name);
  if (field > fields - span || (field < 0 && !is_optional)) {
    fail(kValueError, name, " is ", field, ", expected 0 to ", fields - span, " for records of ",
         fields, " fields");
  }
  return field;
}

/// From `at`: score_index, id_index, data_out, indices_out, count_out.
Records read_records(Call& call, int at) {
  const Argument data = call.input(0, "data"), data_out = call.output(at + 2, "data_out");
  const Argument indices = call.output(at + 3, "indices_out");
  const Argument counts = call.output(at + 4, "count_out");
  data.require_float();
  data.require_ndim(3);
  const int64_t images = data.shape[0], fields = data.shape[2];
  data_out.require_type_of(data);
  data_out.require_shape(data.shape);
  indices.require_shape(data.shape.first(2));
  counts.ndim() == 2 ? counts.require_shape({images, 1}) : counts.require_shape({images});
  for (const Argument* out : {&indices, &counts}) out->require_type(out->type == kInt32, "int32");
  return {data.data,
          data.type,
          images,
          data.row_length(1),
          fields,
          read_field(call, at, "score_index", fields, 1, false),
          read_field(call, at + 1, "id_index", fields, 1, true),
          data_out.data,
          reinterpret_cast<int32_t*>(indices.data),
          reinterpret_cast<int32_t*>(counts.data)};
}

void valid_records(Call& call) {
  const Records records = read_records(call, 2);
  const Scalar threshold = call.scalar(1, "score_threshold");
  call.run([&](auto& context) { keep_valid_records(context, records, threshold); });
}

void nms_records(Call& call) {
  const Records records = read_records(call, 10);
  const Argument counts = call.input(1, "valid_count"), indices = call.input(2, "indices");
  counts.require_int32_or_int64();
  counts.require_shape({records.images});
  indices.require_int32_or_int64();
  indices.require_shape({records.images, records.length});
  const RecordNmsTask task{records,
                           counted_rows(counts.data, counts.type.bytes, records.length),
                           {indices.data, indices.type},
                           read_field(call, 9, "coord_start", records.fields, 4, false),
                           call.integer(3, "top_k"),
                           call.integer(4, "max_output"),
                           call.real(5, "iou_threshold"),
                           call.real(6, "score_threshold"),
                           call.real(7, "soft_nms_sigma"),
                           call.flag(8, "compact")};
  call.workspace(15);
  call.run([&](auto& context) { record_nms(context, task); });
}

const Define kFunctions{
    {ours("nms"),
     "boxes, scores, indices_out, count_out, iou_threshold, score_threshold[, workspace]", 6, 7,
     [](Call& call) { batched_nms(call, 2); }},
    {ours("nms_by_class"),
     "boxes, scores, class_ids, indices_out, count_out, iou_threshold, score_threshold"
     "[, workspace]",
     7, 8, [](Call& call) { batched_nms(call, 3); }},
    {ours("nms_onnx"),
     "boxes, scores, max_output, iou_threshold, score_threshold, indices_out, count_out"
     "[, workspace]",
     7, 8, [](Call& call) { listed_nms(call, false); }},
    {ours("nms_tensorflow"),
     "boxes, scores, max_output, iou_threshold, score_threshold, indices_out, scores_out, count_out"
     "[, workspace]",
     8, 9, [](Call& call) { listed_nms(call, true); }},
    {ours("valid_records"),
     "data, score_threshold, score_index, id_index, data_out, indices_out, count_out", 7, 7,
     valid_records},
    {ours("nms_records"),
     "data, valid_count, indices, top_k, max_output, iou_threshold, score_threshold, "
     "soft_nms_sigma, compact, coord_start, score_index, id_index, data_out, indices_out, count_out"
     "[, workspace]",
     15, 16, nms_records},
};

}  // namespace
}  // namespace thrust_contrib::ffi
