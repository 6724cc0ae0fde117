// The shared sort routine. Plain sort, NMS sort, top-k, sort by key and NMS all come through here.
#pragma once

#include "thrust_contrib/ops/sort/task.h"
#include "thrust_contrib/ops/topk/task.h"

namespace thrust_contrib {

/// Stably sorts the window that a lambda gives for each row, and writes `task.out.keep` columns.
/// `task.tail` says where the window goes, and what the other columns receive.
///
///     sort_rows(context, task, whole_rows(length));                    // plain sort
///     sort_rows(context, task, counted_rows(counts, 4, length));       // NMS sort
///     sort_rows(context, task, windowed_rows(starts, counts, length)); // a sliding window
///     sort_rows(context, task, Segments{offsets, length});             // a jagged batch
///     sort_rows(context, task, [] TC_DEVICE(int64_t row) { return row + 1; });  // a causal mask
///
/// `Context` is `cpu::Context` or `cuda::Context`. A tier is chosen from the shape alone; each
/// row's window is then read where that row is sorted.
template <class Context>
void sort_rows(Context& context, const SortTask& task, ValidCount valid_count) {
  if (task.in.count == 0 || task.out.keep == 0) return;
  if (task.out.keep < task.in.length) return select_and_sort(context, task, valid_count);
  if (task.in.length > 0) sort_in_tiers(context, task, valid_count);
  if (task.out.keep > task.in.length) pad_past_rows(context, task);
  if (valid_count.has_starts && task.is_in_place()) copy_heads(context, task, valid_count);
}

/// The same for segments. They are windows of one row, so `task.in.pitch` is 0, and so is
/// `task.out.pitch` if they stay in place. Each goes to the tier for its own length.
template <class Context>
void sort_rows(Context& context, const SortTask& task, Segments segments) {
  if (task.out.keep > 0) sort_segments(context, task, segments);
}

template <class CountOf>
struct StoreCounts {
  CountOf count_of;
  int64_t* counts;

  TC_NO_EXEC_CHECK
  TC_HOST_DEVICE void operator()(int64_t row) const { counts[row] = count_of(row); }
};

/// The same for any other lambda that gives a count, and that the context's device can call. Its
/// counts are stored first, which on CUDA takes one more launch.
template <class Context, class CountOf>
void sort_rows(Context& context, const SortTask& task, CountOf count_of) {
  int64_t* counts = context.template take<int64_t>(task.in.count);
  for_each(context, task.in.count, StoreCounts<CountOf>{count_of, counts});
  sort_rows(context, task, counted_rows(counts, sizeof(int64_t), task.in.length));
}

}  // namespace thrust_contrib
