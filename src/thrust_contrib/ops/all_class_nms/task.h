// The checked arguments of NMS that lists its results.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/ops/nms/task.h"

namespace thrust_contrib {

/// NMS of every class, with the kept boxes listed as TVM's `all_class_non_max_suppression` does.
struct AllClassNmsTask {
  NmsTask nms;  ///< Without its outputs.

  /// One list of (image, class, box), or with `per_image` a list of (class, box) for each image.
  /// Each list has room for all its rows' `max_output`, and is padded with zeros.
  bool per_image;
  int64_t lists;
  int64_t* selected;
  void* scores;  ///< Of the selected boxes, in the input's type; may be null.
  int64_t* totals;
};

TC_ON_EACH_DEVICE(void all_class_nms(Context& context, const AllClassNmsTask& task))

}  // namespace thrust_contrib
