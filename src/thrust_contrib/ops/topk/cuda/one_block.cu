// Top-k by one block per row: select the best elements, and put them in order.
#include <algorithm>
#include <cmath>

#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sort/cuda/team/team_sort.cuh"
#include "thrust_contrib/ops/topk/cuda/bin_rank.cuh"
#include "thrust_contrib/ops/topk/cuda/select_best.cuh"

namespace thrust_contrib::cuda {
namespace {

/// `found` holds the group minima, or is null if the block finds them itself.
template <class Key>
__global__ void __launch_bounds__(1024)
    topk_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, const Key* found,
                int64_t found_pitch, SelectPlan plan) {
  const SelectMemory<Key> memory(shared_memory(), plan);
  begin_kernel();
  const int64_t row = blockIdx.x;
  const uint32_t count = valid_count(row), k = task.out.keep;
  if (count < k) task.copy_tail<Key>(row, {count + threadIdx.x, k, blockDim.x});
  if (count == 0) return;

  const auto write_in_order = [&](const Selection<Key>& best) {
    const bool is_done =
        rank_in_bins(best.raws, best.count, k, best.low, best.high, order, memory.histogram,
                     memory.entries(), [&](uint32_t rank, uint32_t i) {
                       task.out.write_one(row, rank, best.raws[i], best.positions[i]);
                     });
    const uint32_t threads = team_threads(best.count, kFewItems);
    if (is_done || threadIdx.x >= threads) return;
    TeamSort<Key, kFewItems> sort(threads, best.count, memory.rest, order);
    task.in.read<Key>(
        row, [&](auto at) { sort.load([&](uint32_t i) { return at(best.positions[i]); }); });
    sort.sort();
    sort.write(task.out, row, 0, [&](uint32_t slot) { return best.positions[slot]; });
  };
  select_best(task, order, row, count, found ? found + row * found_pitch : nullptr, plan, memory,
              write_in_order);
}

}  // namespace

std::optional<SelectPlan> plan_select(const Context& context, const SortTask& task, int group_bits,
                                      bool finds_minima) {
  const int64_t k = task.out.keep, groups = ceil_div(task.in.length, 1u << group_bits);
  const int64_t key_bytes = max<int64_t>(task.in.type.bytes, 4);
  // The slack lets a selection stop early.
  const int64_t group_room = round_up(k + k / 32 + 4, 4);
  const int64_t keys = max(groups, group_room << group_bits);
  if (keys > kSelectMaxKeys || 3 * group_room > 2 * groups) return std::nullopt;
  // In random data, this many keys are up to the worst minimum of the groups taken.
  const double expected = -groups * std::log1p(-static_cast<double>(group_room) / groups);
  const int64_t room = round_up<int64_t>(expected + 2 * std::sqrt(expected), 32 * kFewItems);
  if (room > 1024 * kFewItems) return std::nullopt;

  // As many threads as let every row's block run at once, within what its work calls for.
  const int64_t vectors = finds_minima ? int64_t{task.in.length} * task.in.type.bytes / 16 : 0;
  const int64_t reading = min<int64_t>(vectors / kSelectMostPerThread, kSelectReadingThreads);
  const int64_t fewest = std::max({reading, keys / kSelectMostPerThread, room / kFewItems, k / 4});
  const int64_t most = max(max(keys, vectors) / kSelectFewestPerThread, k);
  const int64_t at_once = context.multiprocessors() * int64_t{512} / task.in.count + 1;
  const int64_t threads = min<int64_t>(bit_ceil(uint64_t(max(fewest, min(most, at_once)))), 1024);
  const int64_t mark_bytes = round_up(ceil_div(keys, 4), 16);
  const int64_t selecting = mark_bytes + round_up(groups, 4) * key_bytes;
  const int64_t ordering = with_key(
      task.in.type, [&]<class Key>(Key) { return room * (sizeof(Key) + sizeof(Entry<Key>)); });
  const int64_t bytes =
      Histogram::bytes(threads) + (group_room + room) * sizeof(uint32_t) + max(selecting, ordering);
  if (bytes > context.shared_bytes()) return std::nullopt;
  return SelectPlan{group_bits,     finds_minima,         uint32_t(threads), uint32_t(group_room),
                    uint32_t(room), uint32_t(mark_bytes), uint32_t(bytes)};
}

void topk_in_block(Context& context, const SortTask& task, ValidCount valid_count,
                   const SelectPlan& plan) {
  const Rows found = plan.finds_minima
                         ? Rows{}
                         : find_group_minima(context, task, valid_count, plan.group_bits).keys;
  trace("select");
  with_key(task.in.type, [&]<class Key>(Key) {
    launch<topk_kernel<Key>>(context, {task.in.count, plan.threads, plan.shared_bytes}, task,
                             task.order<Key>(), valid_count, static_cast<const Key*>(found.data),
                             found.pitch, plan);
  });
}

}  // namespace thrust_contrib::cuda
