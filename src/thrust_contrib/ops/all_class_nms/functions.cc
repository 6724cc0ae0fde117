// The packed functions behind Relax's `all_class_non_max_suppression`.
#include "thrust_contrib/ops/nms/functions.h"

#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/all_class_nms/task.h"

namespace thrust_contrib::ffi {
namespace {

void listed_nms(Call& call) {
  const bool per_image = call.expects("scores_out");
  const Scene in = read_scene(call);
  AllClassNmsTask task{in.task, per_image, per_image ? in.images : 1, nullptr, nullptr, nullptr};
  task.nms.limit = call.option("max_output");
  const Argument selected = call.output("indices_out");
  const Argument totals = call.output("count_out");
  selected.require_ndim(per_image ? 3 : 2);
  const int64_t rows = per_image ? in.task.classes : in.task.scores.count;
  task.nms.max_output = rows == 0 ? 0 : selected.shape[per_image] / rows;
  const int64_t slots = rows * task.nms.max_output;
  if (per_image) {
    const Argument scores = call.output("scores_out");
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
  call.run([&](auto& context) { all_class_nms(context, task); });
}

/// Returns its tensor. The Relax pass puts it before operators that were typed with a padded
/// length.
void require_extent(Call& call) {
  const Argument data = call.strided_input("data");
  const int64_t extent = data.shape[call.axis(data)], expected = call.integer("extent");
  if (extent != expected) {
    fail(kValueError, "the program takes a result of NMS to have ", expected,
         " elements, but it has ", extent,
         ". TVM's importer uses the padded length; import the model with tvm_thrust.frontend");
  }
  call.return_argument("data");
}

const Define kFunctions{
    {ours("require_extent"), "data, axis, extent", require_extent},
    {ours("nms_onnx"),
     "boxes, scores, max_output, iou_threshold, score_threshold, indices_out, count_out"
     "[, workspace]",
     listed_nms},
    {ours("nms_tensorflow"),
     "boxes, scores, max_output, iou_threshold, score_threshold, indices_out, scores_out, count_out"
     "[, workspace]",
     listed_nms},
};

}  // namespace
}  // namespace thrust_contrib::ffi
