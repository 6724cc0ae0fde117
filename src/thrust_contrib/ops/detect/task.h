// The checked arguments of `detect`.
#pragma once

#include "thrust_contrib/core/tensor.h"
#include "thrust_contrib/ops/nms/task.h"

namespace thrust_contrib {

/// A tensor of any strides with something for each pair of box and class.
struct ByPair {
  const void* data;
  DType type;
  int64_t image_stride, box_stride, class_stride, field_stride;

  constexpr int64_t at(int64_t image, int64_t box, int64_t label) const {
    return image * image_stride + box * box_stride + label * class_stride;
  }
};

struct DetectTask {
  NmsTask rules;  ///< Only the thresholds and the boxes' format.
  ByPair boxes, scores;
  int64_t images;
  uint32_t length, classes;  ///< There is at least one class.
  int64_t max_per_class;     ///< Negative for no limit.
  bool is_agnostic, takes_best_class;

  int64_t slots;  ///< Of each image, in each of the next four.
  void *boxes_out, *scores_out;
  IndexArray labels, indices;
  IndexArray counts;
};

TC_ON_EACH_DEVICE(void detect(Context& context, const DetectTask& task))

/// Each box's greatest score, or NaN if it has one, and the lowest class with it. Under the score
/// threshold, both may be left inexact.
struct BestClasses {
  void* scores;  ///< [images, length] of float32, or float64 for float64.
  uint32_t* labels;
};

TC_ON_EACH_DEVICE(void find_best_classes(Context& context, const DetectTask& task, BestClasses to))

}  // namespace thrust_contrib
