// Sorts that are cheaper than the general one, where they apply.
#pragma once

#include "thrust_contrib/ops/sort/cpu/tuning.h"
#include "thrust_contrib/ops/sort/task.h"

namespace thrust_contrib::cpu {

/// Whole rows, of which no indices are wanted.
template <class Key>
void sort_values(Context& context, const SortTask& task, ValidCount valid_count);

/// Sorts the first `count` of a row that is mostly in order already, or returns false. `entries`
/// and `spare` each have room for as many.
template <class Key>
bool merge_runs(const SortTask& task, int64_t row, uint32_t count, Entry<Key>* entries,
                Entry<Key>* spare, int workers);

}  // namespace thrust_contrib::cpu
