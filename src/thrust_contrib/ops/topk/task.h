// Top-k is a `SortTask` whose outputs are narrower than its rows.
#pragma once

#include "thrust_contrib/ops/sort/task.h"

namespace thrust_contrib {

/// The half of `sort_rows` that discards most of each row first.
TC_ON_EACH_DEVICE(void select_and_sort(Context& context, const SortTask& task,
                                       ValidCount valid_count))

}  // namespace thrust_contrib
