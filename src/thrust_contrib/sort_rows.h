// The shared sort routine. Plain sort, NMS sort, top-k, sort by key and NMS all come through here.
#pragma once

#include "thrust_contrib/core/rows.h"
#include "thrust_contrib/core/valid_count.h"

namespace thrust_contrib {

/// Stably sorts the first `valid_count(row)` elements of each row, leaves the rest in place, and
/// writes the first `task.out.keep` columns of the result.
///
///     sort_rows(context, task, whole_rows(length));               // plain sort
///     sort_rows(context, task, counted_rows(counts, 4, length));  // NMS sort
///
/// `Context` is `cpu::Context` or `cuda::Context`, and brings the two functions below with it. They
/// choose a tier from the shape alone; each row's count is then read where that row is sorted.
template <class Context>
void sort_rows(Context& context, const SortTask& task, ValidCount valid_count) {
  if (task.in.count == 0 || task.out.keep == 0) return;
  if (task.out.keep < task.in.length) {
    select_and_sort(context, task, valid_count);
  } else {
    sort_in_tiers(context, task, valid_count);
  }
}

}  // namespace thrust_contrib
