// Chooses a sort tier from the shape.
#include "thrust_contrib/ops/sort/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

bool suits_one_block(const Context& context, const Rows& rows) {
  // Splitting rows costs two more launches, and time in proportion to the whole batch.
  const int64_t splitting = kSplitMinLength + 2 * rows.size() / context.multiprocessors();
  return rows.length <= min<int64_t>(block_capacity(context, rows.type), splitting);
}

/// The partition gains from counts and from a small `keep`, and radix passes do not.
bool may_have_few_digits(const SortTask& task, ValidCount valid_count) {
  const Rows& in = task.in;
  return in.type.is_integer() && in.type.bytes > kFewDigits && !valid_count.has_counts &&
         !valid_count.has_starts && in.size() >= tuning::few_digits_min_elements &&
         task.out.keep > in.length / 2;
}

}  // namespace

bool takes_radix_passes(const Context& context, const SortTask& task) {
  return !suits_one_block(context, task.in) && !plan_partition(context, task);
}

void sort_in_tiers(Context& context, const SortTask& task, ValidCount valid_count) {
  if (task.in.length <= kLanesMaxLength && !valid_count.has_starts && is_on("lanes")) {
    sort_in_lanes(context, task, valid_count);
  } else if (suits_all_pairs(context, task.in) && is_on("all-pairs")) {
    sort_by_all_pairs(context, task, valid_count);
  } else if (const auto slices = plan_slices(context, task.in); slices && is_on("slices")) {
    sort_in_slices(context, task, valid_count, *slices);
  } else if (suits_one_block(context, task.in) && is_on("on-chip")) {
    sort_on_chip(context, task, valid_count);
  } else if (const auto plan = plan_partition(context, task); plan && is_on("partition")) {
    if (may_have_few_digits(task, valid_count) && is_on("few-digits")) {
      SortTask rest = task;
      rest.tail = Tail::kUnused;
      return sort_by_partition(context, rest, sort_if_few_digits(context, task), *plan);
    }
    sort_by_partition(context, task, valid_count, *plan);
  } else {
    sort_by_radix(context, task, valid_count);
  }
}

}  // namespace thrust_contrib::cuda
