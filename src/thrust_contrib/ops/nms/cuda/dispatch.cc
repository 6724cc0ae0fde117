// Chooses an NMS tier from the shape.
#include "thrust_contrib/ops/nms/cuda/tiers.h"

namespace thrust_contrib::cuda {

void suppress(Context& context, const NmsTask& task, const Candidates& candidates) {
  const bool has_many_rows = task.scores.count >= tuning::nms_block_min_rows;
  if (task.capacity() <=
      (has_many_rows ? tuning::nms_block_max_kept : tuning::nms_block_few_kept)) {
    return suppress_in_one_block(context, task, candidates);
  }
  suppress_by_warps(context, task, candidates,
                    task.scores.length > tuning::nms_tree_min_length &&
                        task.capacity() > tuning::nms_tree_min_kept);
}

}  // namespace thrust_contrib::cuda
