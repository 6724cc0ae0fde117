// Top-k by one block per row: select the best elements, and put them in order.
#include <algorithm>
#include <cmath>

#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sort/cuda/team/team_sort.cuh"
#include "thrust_contrib/ops/topk/cuda/list_rank.cuh"
#include "thrust_contrib/ops/topk/cuda/select_best.cuh"

namespace thrust_contrib::cuda {
namespace {

/// Returns false instead if too many keys are too close.
template <class Key>
__device__ __forceinline__ bool write_list(const SortTask& task, int64_t row,
                                           const BestOfRow<Key>& best,
                                           const SelectMemory<Key>& memory, uint32_t size) {
  return ListRank<Key>{task, row, memory.list, size}.write(
      best.low(), best.high(), memory.histogram, reinterpret_cast<Entry<Key>*>(memory.rest()));
}

/// For rows in which many keys tie, or the best lie side by side. A list in the row's order can be
/// sorted stably. This is out of line, so that other rows keep their registers.
template <class Key>
__device__ __noinline__ void finish_in_order(SortTask task, KeyOrder<Key> order, uint32_t count,
                                             SelectPlan plan, Key low, Key high) {
  const int64_t row = blockIdx.x;
  const SelectMemory<Key> memory(shared_memory(), plan);
  memory.histogram.own() = {};
  BestOfRow<Key> best(task, order, row, count, plan, memory, low, high);
  const uint32_t size = best.select_in_order(), threads = team_threads(size, kFewItems);
  if (write_list(task, row, best, memory, size) || threadIdx.x >= threads) return;
  const auto position_of = [&](uint32_t slot) { return memory.list[slot].position; };
  TeamSort<Key, kFewItems> sort(threads, size, memory.rest(), order);
  task.in.read<Key>(row,
                    [&](auto at) { sort.load([&](uint32_t i) { return at(position_of(i)); }); });
  sort.sort();
  sort.write(task.out, row, 0, position_of);
}

/// `found` holds the group minima, or is null if the block finds them itself.
template <class Key>
__global__ void __launch_bounds__(1024)
    topk_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, const Key* found,
                int64_t found_pitch, SelectPlan plan) {
  const SelectMemory<Key> memory(shared_memory(), plan);
  memory.clear();
  begin_kernel();
  const int64_t row = blockIdx.x;
  const uint32_t count = valid_count(row), k = task.out.keep;
  if (count < k) task.copy_tail<Key>(row, {count + threadIdx.x, k, blockDim.x});
  if (count == 0) return;

  BestOfRow<Key> best(task, order, row, count, plan, memory);
  if (best.narrow(found ? found + row * found_pitch : nullptr)) {
    const uint32_t size = best.sieve();
    if (size <= plan.room && write_list(task, row, best, memory, size)) return;
  }
  finish_in_order(task, order, count, plan, best.low(), best.high());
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
  const int64_t threads =
      tuning::x_threads ? tuning::x_threads
                        : min<int64_t>(bit_ceil(uint64_t(max(fewest, min(most, at_once)))), 1024);
  const int64_t mark_bytes = round_up(ceil_div(keys, 4), 16);
  const int64_t selecting = mark_bytes + max(round_up(groups, 4) * key_bytes, room * 4);
  const int64_t bytes = with_key(task.in.type, [&]<class Key>(Key) {
    const int64_t list = room * sizeof(Entry<Key>);
    const int64_t sorting = team_sort_bytes<Key>(room / kFewItems, kFewItems);
    return sizeof(typename SelectMemory<Key>::Sizes) + Histogram::bytes(threads) + group_room * 4 +
           list + std::max({selecting, list, sorting});
  });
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
