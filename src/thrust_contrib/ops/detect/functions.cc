// The packed function of `detect`.
#include "thrust_contrib/ops/nms/functions.h"

#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/detect/task.h"

namespace thrust_contrib::ffi {
namespace {

void find_detections(Call& call) {
  const Argument boxes = call.strided_input("boxes"), scores = call.strided_input("scores");
  boxes.require_float();
  scores.require_float();
  scores.require_ndim(3);
  const int64_t images = scores.shape[0], classes = scores.shape[1], length = scores.shape[2];
  const bool is_per_class = boxes.ndim() == 4;
  if (is_per_class) {
    boxes.require_shape({images, length, classes, 4});
  } else {
    boxes.require_shape({images, length, 4});
  }
  if (classes * length > kMaxRowLength) {
    fail(kValueError, "scores has ", classes * length,
         " elements for each image, expected at most ", kMaxRowLength);
  }

  const Argument boxes_out = call.output("boxes_out"), scores_out = call.output("scores_out");
  scores_out.require_ndim(2);
  const int64_t slots = scores_out.shape[1];
  boxes_out.require_shape({images, slots, 4});
  boxes_out.require_type_of(boxes);
  scores_out.require_shape({images, slots});
  scores_out.require_type_of(scores);
  const auto integers = [&](const char* name, Shape shape, int64_t largest) {
    const Argument out = call.output(name);
    out.require_shape(shape);
    out.require_index(largest);
    return IndexArray{out.data, out.type};
  };
  const bool has_pairs = classes * length > 0;
  DetectTask task{
      read_thresholds(call, boxes),
      {boxes.data, boxes.type, boxes.stride(0), boxes.stride(1), is_per_class ? boxes.stride(2) : 0,
       boxes.stride(boxes.ndim() - 1)},
      {scores.data, scores.type, scores.stride(0), scores.stride(2), scores.stride(1), 1},
      images,
      static_cast<uint32_t>(has_pairs ? length : 0),
      static_cast<uint32_t>(has_pairs ? classes : 1),
      call.integer("max_per_class"),
      call.flag("class_agnostic"),
      call.has("best_class") && call.flag("best_class"),
      slots,
      boxes_out.data,
      scores_out.data,
      integers("classes_out", scores_out.shape, classes),
      integers("indices_out", scores_out.shape, length),
      integers("count_out", scores_out.shape.first(1), min(slots, classes * length))};
  task.rules.is_centred = call.flag("is_centred");
  call.run([&](auto& context) { detect(context, task); });
}

const Define kFunctions{
    {ours("detect"),
     "boxes, scores, iou_threshold, score_threshold, max_per_class, class_agnostic, is_centred, "
     "boxes_out, scores_out, classes_out, indices_out, count_out[, workspace[, best_class]]",
     find_detections}};

}  // namespace
}  // namespace thrust_contrib::ffi
