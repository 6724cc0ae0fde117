// Chooses a top-k tier from the shape and k.
#include "thrust_contrib/cuda/backend.h"
#include "thrust_contrib/cuda/sort/tiers.h"
#include "thrust_contrib/cuda/topk/tiers.h"
#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda {
namespace {

/// Balances the length / size minima against the k * size candidates. Zero if groups do not pay.
int choose_group_bits(const SortTask& task) {
  // A lane reads one 16-byte vector, and a group is from one lane to a warp.
  const int fewest = ceil_log2(16 / task.in.type.bytes);
  const int balanced = bit_width(task.in.length / task.out.keep) / 2;
  const int bits = lesser(greater(balanced, fewest), fewest + 5);
  const int64_t candidates = int64_t{task.out.keep} << bits;
  const bool pays = task.in.length >= tuning.groups_min_length &&
                    candidates * tuning.groups_min_shrink <= task.in.length;
  return pays ? bits : 0;
}

}  // namespace

void select_and_sort(Context& context, const SortTask& task, ValidCount valid_count) {
  const int64_t length = task.in.length, k = task.out.keep;
  const bool is_small_share = k * (length > kSelectLongLength ? tuning.select_long_length_per_k
                                                              : tuning.select_length_per_k) <=
                              length;
  const bool suits_one_block =
      k < tuning.select_max_k_when_idle || !context.is_latency_bound(task.in.size());
  const int group_bits = choose_group_bits(task);

  if (length <= kTournamentMaxLength) {
    if (length > tuning.rank_max_length && k <= 32 && is_small_share) {
      return topk_by_tournament(context, task, valid_count);
    }
  } else if (suits_one_block && group_bits > 0 && topk_fits_block(context, task, group_bits)) {
    const GroupMinima minima = find_group_minima(context, task, valid_count, group_bits);
    return topk_in_block(context, task, valid_count, &minima);
  } else if (suits_one_block && is_small_share && topk_fits_block(context, task, 0)) {
    return topk_in_block(context, task, valid_count, nullptr);
  } else if (group_bits > 0 && task.in.size() >= tuning.groups_recurse_min_elements) {
    const GroupMinima minima = find_group_minima(context, task, valid_count, group_bits);
    return topk_of_groups(context, task, valid_count, minima);
  } else if (k * tuning.threshold_bytes_per_k <= length * lesser(task.in.type.bytes, 4) &&
             takes_radix_passes(context, task.in)) {
    return topk_by_threshold(context, task, valid_count);
  }
  sort_in_tiers(context, task, valid_count);
}

}  // namespace thrust_contrib::cuda
