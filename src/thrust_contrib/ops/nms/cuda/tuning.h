// The thresholds of the CUDA NMS.
#pragma once

#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda::tuning {

/// A block does far less work for each candidate than a warp does, which wins with this many rows.
TC_CONSTANT(nms_block_min_rows, 12);
/// A block's time grows with the kept boxes. Up to this many it wins for any number of rows.
TC_TUNABLE(nms_block_few_kept, 128);
/// Past this many, it loses for any number of rows.
TC_CONSTANT(nms_block_max_kept, 2048);
/// With longer rows than this, sorting the boxes into a tree costs less than going through them.
TC_TUNABLE(nms_tree_min_length, 12288);
/// Unless the search ends after this few are kept.
TC_TUNABLE(nms_tree_min_kept, 2048);

}  // namespace thrust_contrib::cuda::tuning
