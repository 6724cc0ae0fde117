// The checked arguments of `detect`.
#pragma once

#include "thrust_contrib/ops/nms/task.h"

namespace thrust_contrib {

struct DetectTask {
  /// Without its outputs. An image is one row, where box `n` has its score for class `c` at
  /// position `n * classes + c`. Ties then go to the lower box, and then to the lower class.
  NmsTask nms;
  uint32_t classes;
  int64_t max_per_class;  ///< Negative for no limit.

  int64_t slots;  ///< Of each image, in each of the next four.
  void *boxes, *scores;
  IndexArray labels, indices;
  IndexArray counts;
};

TC_ON_EACH_DEVICE(void detect(Context& context, const DetectTask& task))

}  // namespace thrust_contrib
