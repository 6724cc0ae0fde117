// What the CUDA back end offers. `cpu/backend.h` has the same functions, and a call finds the
// right one through its context. Everything is queued on the context's stream; nothing waits.
#pragma once

#include "thrust_contrib/core/tensor.h"
#include "thrust_contrib/core/valid_count.h"
#include "thrust_contrib/cuda/context.h"
#include "thrust_contrib/ops/concat/task.h"
#include "thrust_contrib/ops/nms/task.h"

namespace thrust_contrib::cuda {

// The two halves of `sort_rows`.
void sort_in_tiers(Context& context, const SortTask& task, ValidCount valid_count);
void select_and_sort(Context& context, const SortTask& task, ValidCount valid_count);

void scan(Context& context, const ScanTask& task);
void concat(Context& context, const ConcatTask& task);
void copy(Context& context, const StridedCopy& task);
void nms(Context& context, const NmsTask& task);

}  // namespace thrust_contrib::cuda
