// Chooses an NMS tier from the shape.
#include "thrust_contrib/ops/nms/cuda/tiers.h"

namespace thrust_contrib::cuda {

void suppress(Context& context, const NmsTask& task, const Candidates& candidates) {
  const bool has_many_rows = task.scores.count >= tuning::nms_block_min_rows;
  const bool keeps_few = task.capacity() <= tuning::nms_block_few_kept ||
                         (has_many_rows && task.capacity() <= tuning::nms_block_max_kept);
  if (keeps_few && is_on("nms-one-block")) return suppress_in_one_block(context, task, candidates);
  suppress_by_warps(context, task, candidates,
                    task.scores.length > tuning::nms_tree_min_length &&
                        task.capacity() > tuning::nms_tree_min_kept && is_on("nms-tree"));
}

}  // namespace thrust_contrib::cuda
