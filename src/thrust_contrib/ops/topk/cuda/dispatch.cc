// Chooses a top-k tier from the shape and k.
#include "thrust_contrib/ops/sort/cuda/tiers.h"
#include "thrust_contrib/ops/topk/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

int vector_bits(DType type) { return ceil_log2(16 / type.bytes); }
int fewest_group_bits(DType type) { return max(vector_bits(type), 2); }
int most_group_bits(DType type) { return vector_bits(type) + 5; }

/// Balances the length / size minima against the k * size candidates, which cost a quarter less.
int choose_group_bits(const SortTask& task) {
  const int balanced = bit_width(uint64_t{task.in.length} * 4 / 3 / task.out.keep) / 2;
  const DType type = task.in.type;
  return min(max(balanced, fewest_group_bits(type)), most_group_bits(type));
}

bool suits_tournament(const Context& context, const Rows& in, int64_t k) {
  // Wide keys too often take a second, exact tournament, and an underfilled GPU waits for the
  // slowest row.
  const int64_t most_when_underfilled = in.type.bytes == 8 ? 0 : kUnderfilledTournamentMaxK;
  return in.length >= kTournamentMinLength && in.length <= kTournamentMaxLength &&
         k <= (context.is_underfilled_by(in.size()) ? most_when_underfilled : 32) &&
         k * kTournamentLengthPerK <= in.length;
}

bool suits_selection(const Context& context, const Rows& in, int64_t k) {
  if (context.is_underfilled_by(in.size())) {
    const int64_t per_k = kUnderfilledElementsPerK * ceil_div(in.type.bytes, 4);
    if (in.length < kUnderfilledSelectMinLength) return false;
    if (k > kUnderfilledSelectMaxK + in.size() / per_k) return false;
  }
  const int64_t candidates = (k << fewest_group_bits(in.type)) + kSelectOverhead;
  return in.length > kTournamentMaxLength &&
         100 * candidates <= tuning::select_max_percent * in.length;
}

/// Whether the block that selects should also read its row, and so save a launch.
bool finds_own_minima(const Context& context, const Rows& in) {
  const bool are_few = 3 * in.count < context.multiprocessors();
  return in.length <= (are_few ? tuning::one_launch_max_length_when_few : kOneLaunchMaxLength) &&
         is_on("one-launch");
}

}  // namespace

void select_and_sort(Context& context, const SortTask& task, ValidCount valid_count) {
  const Rows& in = task.in;
  const int64_t k = task.out.keep;
  if (suits_tournament(context, in, k) && is_on("tournament"))
    return topk_by_tournament(context, task, valid_count);

  const int group_bits = choose_group_bits(task);
  if (suits_selection(context, in, k) && is_on("select")) {
    // Larger groups have fewer minima, which may then fit the block.
    for (int bits = group_bits; bits <= min(group_bits + 1, most_group_bits(in.type)); ++bits) {
      if (const auto plan = plan_select(context, task, bits, finds_own_minima(context, in))) {
        return topk_in_block(context, task, valid_count, *plan);
      }
    }
  }
  if (in.length >= tuning::pruned_min_length && 100 * k <= tuning::pruned_max_percent * in.length &&
      !context.is_underfilled_by(in.size())) {
    if (const auto plan = plan_pruned(context, task); plan && is_on("pruned")) {
      return topk_pruned(context, task, valid_count, *plan);
    }
  }
  // Sorting costs about as much per byte, up to four, so narrow rows have less to save.
  const int64_t row_bytes = int64_t{in.length} * min(in.type.bytes, 4);
  const int64_t enough = tuning::recurse_min_elements / (in.type.bytes == 8 ? 4 : 1);
  if (in.length > kBlockMaxLength && in.size() >= enough &&
      (k << group_bits) * kRecurseBytesPerCandidate <= row_bytes && is_on("recursion")) {
    const GroupMinima minima = find_group_minima(context, task, valid_count, group_bits);
    return topk_of_groups(context, task, valid_count, minima);
  }
  if (k * kThresholdBytesPerK <= row_bytes && in.count * row_bytes >= tuning::threshold_min_bytes &&
      takes_radix_passes(context, task) && is_on("threshold")) {
    return topk_by_threshold(context, task, valid_count);
  }
  sort_in_tiers(context, task, valid_count);
}

}  // namespace thrust_contrib::cuda
