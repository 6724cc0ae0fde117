// Detections as records of (class, score, corners, ...), one for each box: the layout of
// TVM's `get_valid_counts` and `non_max_suppression`. These follow TVM's rules, not ONNX's.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/dtype.h"
#include "thrust_contrib/core/valid_count.h"

namespace thrust_contrib {

struct Records {
  const void* data;  ///< [images, length, fields] of a float type.
  DType type;
  int64_t images;
  uint32_t length;
  int64_t fields;
  int64_t score_field;
  int64_t class_field;  ///< Negative for none.

  // Outputs; unused boxes and indices are filled with -1.
  void* data_out;
  int32_t* indices_out;  ///< [images, length]
  int32_t* counts_out;   ///< [images]
};

/// Moves the boxes with a score above `threshold` and a class that is not negative to the front.
TC_ON_EACH_DEVICE(void valid_records(Context& context, const Records& records,
                                     Option<double> threshold))

struct RecordNmsTask {
  Records records;
  ValidCount valid_count;
  IndexArray indices;  ///< [images, length]: what `indices_out` reports for each box.
  int64_t corner_field;
  int64_t top_k;           ///< Only this many of the best compete, if positive.
  int64_t max_output;      ///< If positive.
  double iou_threshold;    ///< An overlap that reaches this suppresses.
  double score_threshold;  ///< A box lives while its score is above this.
  double sigma;            ///< If positive, smaller overlaps lower scores (soft NMS).
  bool compact;            ///< Kept boxes go to the front, instead of to their sorted places.
};

TC_ON_EACH_DEVICE(void nms_records(Context& context, const RecordNmsTask& task))

}  // namespace thrust_contrib
