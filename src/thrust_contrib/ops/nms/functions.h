// The arguments that the packed functions of NMS share.
#pragma once

#include "thrust_contrib/ffi/call.h"
#include "thrust_contrib/ops/nms/task.h"

namespace thrust_contrib::ffi {

struct Scene {
  NmsTask task;  ///< Without its outputs.
  Argument scores;
  int64_t images;
};

/// A task with `boxes`, iou_threshold and score_threshold alone.
NmsTask read_thresholds(Call& call, const Argument& boxes);

/// Reads boxes, scores, iou_threshold and score_threshold.
Scene read_scene(Call& call);

}  // namespace thrust_contrib::ffi
