// The packed functions of non-maximum suppression.
#include "thrust_contrib/ops/nms/functions.h"

#include <cmath>

#include "thrust_contrib/ffi/registry.h"

namespace thrust_contrib::ffi {

NmsTask read_thresholds(Call& call, const Argument& boxes) {
  const Scalar iou = call.scalar("iou_threshold"), score = call.scalar("score_threshold");
  if (!(iou.value >= 0)) fail(kValueError, "iou_threshold is ", iou.value, ", expected 0 or more");
  if (std::isnan(score.value)) fail(kValueError, "score_threshold is nan, expected a number");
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

void batched_nms(Call& call) {
  auto [task, scores, images] = read_scene(call);
  if (call.expects("class_ids")) {
    const Argument labels = call.input("class_ids");
    labels.require_int32_or_int64();
    labels.require_shape({images, task.scores.length});
    task.labels = {labels.data, labels.type};
  }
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

const Define kFunctions{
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
