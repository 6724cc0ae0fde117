// The packed functions of non-maximum suppression.
#include "thrust_contrib/ops/nms/functions.h"

#include <cmath>

#include "thrust_contrib/ffi/registry.h"

namespace thrust_contrib::ffi {

NmsTask read_thresholds(Call& call, const Argument& boxes) {
  const Option<double> iou = call.option("iou_threshold"), score = call.option("score_threshold");
  if (!(iou.number >= 0))
    fail(kValueError, "iou_threshold is ", iou.number, ", expected 0 or more");
  if (std::isnan(score.number)) fail(kValueError, "score_threshold is nan, expected a number");
  return {boxes.data, boxes.type, {}, {}, 1, iou, score, {}, {}, 0};
}

Scene read_scene(Call& call) {
  const Argument boxes = call.input("boxes"), scores = call.strided_input("scores");
  boxes.require_float();
  scores.require_float();
  boxes.require_ndim(3);
  scores.require_ndim(3);
  const int64_t images = boxes.shape[0], length = boxes.shape[1];
  boxes.require_shape({images, length, 4});
  scores.require_shape({images, scores.shape[1], length});

  NmsTask task = read_thresholds(call, boxes);
  task.scores = scores.rows();
  task.classes = scores.shape[1];
  return {task, scores, images};
}

namespace {

IndexArray read_labels(Call& call, Shape shape) {
  const Argument labels = call.input("class_ids");
  labels.require_int32_or_int64();
  labels.require_shape(shape);
  return {labels.data, labels.type};
}

void batched_nms(Call& call) {
  auto [task, scores, images] = read_scene(call);
  const int64_t per_box[] = {images, task.scores.length};
  if (call.expects("class_ids")) task.labels = read_labels(call, per_box);
  const Argument indices = call.output("indices_out");
  const Argument counts = call.output("count_out");
  indices.require_ndim(3);
  indices.require_shape({images, task.classes, indices.shape[2]});
  counts.require_shape({images, task.classes});
  indices.require_index(task.scores.length);
  counts.require_index(task.scores.length);
  task.indices = {indices.data, indices.type};
  task.counts = {counts.data, counts.type};
  task.max_output = indices.shape[2];
  call.run([&task = task](auto& context) { nms(context, task); });
}

/// torchvision compares with a float on CUDA, and with a double on the CPU. A float exceeds that
/// double just when it exceeds the double rounded down.
double torchvision_threshold(double given, DType box_type, bool is_on_cpu) {
  const float rounded = given;
  if (!is_on_cpu) return rounded;
  return box_type == kFloat64 ? given : rounded > given ? std::nextafter(rounded, 0.0f) : rounded;
}

void nms_torchvision(Call& call) {
  const Argument boxes = call.input("boxes"), scores = call.input("scores");
  const Argument indices = call.output("indices_out"), count = call.output("count_out");
  boxes.require_float();
  scores.require_float();
  scores.require_ndim(1);
  boxes.require_shape({scores.shape[0], 4});
  indices.require_shape(scores.shape);
  count.require_shape({1});
  indices.require_int32_or_int64();
  count.require_int32_or_int64();
  const double iou = call.real("iou_threshold");
  if (!(iou >= 0)) fail(kValueError, "iou_threshold is ", iou, ", expected 0 or more");
  NmsTask task{boxes.data,
               boxes.type,
               {},
               scores.rows(),
               1,
               {},
               {-INFINITY},
               {indices.data, indices.type},
               {count.data, count.type},
               scores.shape[0]};
  task.follows_torchvision = true;
  if (call.has("class_ids")) task.labels = read_labels(call, scores.shape);
  call.run([&]<class Context>(Context& context) {
    task.iou_threshold = {
        torchvision_threshold(iou, boxes.type, std::is_same_v<Context, cpu::Context>)};
    nms(context, task);
  });
}

const Define kFunctions{
    {ours("nms_torchvision"),
     "boxes, scores, class_ids, iou_threshold, indices_out, count_out[, workspace]",
     nms_torchvision},
    {ours("nms"),
     "boxes, scores, indices_out, count_out, iou_threshold, score_threshold[, workspace]",
     batched_nms},
    {ours("nms_by_class"),
     "boxes, scores, class_ids, indices_out, count_out, iou_threshold, score_threshold"
     "[, workspace]",
     batched_nms},
};

}  // namespace
}  // namespace thrust_contrib::ffi
