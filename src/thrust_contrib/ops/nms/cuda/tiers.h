// The tiers of the CUDA NMS.
#pragma once

#include "thrust_contrib/cuda/context.h"
#include "thrust_contrib/ops/nms/cuda/tuning.h"
#include "thrust_contrib/ops/nms/task.h"

namespace thrust_contrib::cuda {

void suppress_in_one_block(Context& context, const NmsTask& task, const Candidates& candidates);
void suppress_by_warps(Context& context, const NmsTask& task, const Candidates& candidates,
                       bool has_tree);

}  // namespace thrust_contrib::cuda
