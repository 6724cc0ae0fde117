// What the CPU back end offers. `cuda/backend.h` has the same functions.
#pragma once

#include "thrust_contrib/core/tensor.h"
#include "thrust_contrib/core/valid_count.h"
#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/ops/concat/task.h"
#include "thrust_contrib/ops/nms/task.h"

namespace thrust_contrib::cpu {

// The two halves of `sort_rows`.
void sort_in_tiers(Context& context, const SortTask& task, ValidCount valid_count);
void select_and_sort(Context& context, const SortTask& task, ValidCount valid_count);

void scan(Context& context, const ScanTask& task);
void concat(Context& context, const ConcatTask& task);
void copy(Context& context, const StridedCopy& task);
void nms(Context& context, const NmsTask& task);

}  // namespace thrust_contrib::cpu
