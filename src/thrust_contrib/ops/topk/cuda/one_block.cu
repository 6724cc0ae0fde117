// Top-k by one block or cluster per row: select the best elements, and put them in order.
#include <algorithm>
#include <cmath>

#include "thrust_contrib/cuda/items.h"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sort/cuda/team/team_sort.cuh"
#include "thrust_contrib/ops/topk/cuda/list_rank.cuh"
#include "thrust_contrib/ops/topk/cuda/peers.cuh"

namespace thrust_contrib::cuda {
namespace {

/// Returns false instead if too many keys are too close.
template <class Key>
__device__ __forceinline__ bool write_list(const SortTask& task, int64_t row,
                                           const BestOfRow<Key>& best,
                                           const SelectMemory<Key>& memory, uint32_t size,
                                           RowShare share = {}) {
  return ListRank<Key>{task, row, memory.list, size, share}.write(
      best.bounds().low, best.bounds().high, memory.histogram, memory.spare_list());
}

/// For rows in which many keys tie: a list in the row's order can be sorted stably. `found` is null
/// if the block already holds all the minima. This is out of line, so that other rows keep their
/// registers.
template <class Key>
__device__ __noinline__ void finish_in_order(SortTask task, KeyOrder<Key> order, uint32_t count,
                                             SelectPlan plan, const Key* found,
                                             typename BestOfRow<Key>::Bounds bounds) {
  const int64_t row = Cluster::index();
  const SelectMemory<Key> memory(shared_memory(), plan);
  __syncthreads();
  memory.histogram.own() = {};
  BestOfRow<Key> best(task, order, row, count, plan, memory);
  best.set_bounds(bounds);
  if (found != nullptr) best.fetch_minima(found);
  const uint32_t size = best.select_in_order(), threads = team_threads(size, kFewItems);
  if (write_list(task, row, best, memory, size) || threadIdx.x >= threads) return;
  const auto position_of = [&](uint32_t slot) { return memory.list[slot].position; };
  TeamSort<Key, kFewItems> sort(threads, size, memory.rest(), order);
  task.in.read<Key>(row,
                    [&](auto at) { sort.load([&](uint32_t i) { return at(position_of(i)); }); });
  sort.sort();
  sort.write(task.out, row, 0, position_of);
}

/// How many elements before a window to read with it, so that its loads are aligned vectors.
/// Unaligned ones take nearly twice as long.
__device__ __forceinline__ uint32_t head_of(const Rows& in, int64_t row, Window window,
                                            const SelectPlan& plan) {
  const uint32_t per_vector = sizeof(uint4) / in.type.bytes;
  const uint64_t first = reinterpret_cast<uintptr_t>(in.data) >> ceil_log2(in.type.bytes);
  const uint32_t head = (first + row * in.pitch + window.start) & (per_vector - 1);
  const bool may_sieve = groups_in(window.count, plan.group_bits) > plan.group_room;
  return may_sieve && head <= window.start ? head : 0;
}

/// `found` holds the group minima, or is null if the block finds them itself.
template <class Key, class Peers, bool kMayStart>
__global__ void __launch_bounds__(1024)
    topk_kernel(SortTask whole, KeyOrder<Key> order, ValidCount valid_count, const Key* found,
                int64_t found_pitch, SelectPlan plan) {
  constexpr bool kIsAlone = Peers::kBlocks == 1;
  const SelectMemory<Key> memory(shared_memory(), plan);
  memory.clear();
  Peers peers;
  const RowShare share = peers.share();
  const int64_t row = blockIdx.x / Peers::kBlocks;
  begin_kernel();
  const Window window = valid_count.window(row, kMayStart);
  const uint32_t count = window.count, k = whole.out.keep;
  if (count < k && share.part == 0) {
    whole.from(window.start).copy_tail<Key>(row, {count + threadIdx.x, k, blockDim.x});
  }
  if (count == 0) return;

  // Only a sieve can leave a head out. Where that fails, the block starts again without one.
  const bool finds_minima = kIsAlone && found == nullptr;
#pragma unroll 1
  for (uint32_t head = kMayStart && finds_minima ? head_of(whole.in, row, window, plan) : 0;;
       head = 0) {
    const SortTask task = whole.from(window.start - head);
    BestOfRow<Key> best(task, order, row, head + count, plan, memory, share, head);
    finds_minima ? best.find_minima() : best.fetch_minima(found + row * found_pitch);
    const bool can_sieve = peers.agree(best, best.narrow_groups());
    const auto bounds = best.bounds();
    if (can_sieve) {
      best.sieve_groups();
      uint32_t size;
#pragma unroll 1
      for (uint32_t attempt = 0;; ++attempt) {
        size = peers.add_up(best.sieve_elements(peers.own_list(memory), attempt));
        if (size <= plan.room || attempt == 1 || !peers.agree(best, best.narrow_elements())) break;
      }
      if (k <= size && size <= plan.room) {
        peers.join_lists(memory, size);
        if (write_list(task, row, best, memory, size, share)) return;
      }
    }
    if (head == 0) {
      if (share.part > 0) return;
      return finish_in_order(task, order, count, plan,
                             kIsAlone ? nullptr : found + row * found_pitch, bounds);
    }
    __syncthreads();
    memory.clear();
  }
}

/// Whether each row can have a cluster, with all of them running at once.
bool have_clusters(const Context& context, const Rows& rows) {
  const Grid largest{0, 1024, context.shared_bytes()};
  return rows.type.bytes <= 4 &&
         rows.count <= clusters_at_once<topk_kernel<uint32_t, ClusterPeers, true>>(
                           context, largest, ClusterPeers::kBlocks);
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
  const bool is_shared = !finds_minima &&
                         groups + (k << group_bits) >= tuning::select_cluster_min_keys &&
                         have_clusters(context, task.in) && is_on("select-in-cluster");
  // A cluster goes by its loosest bound, which uneven data makes much looser.
  const double most_listed =
      max(expected + 2 * std::sqrt(expected), is_shared ? min(2.0 * k, 1024.0 * kFewItems) : 0);
  const int64_t room = round_up<int64_t>(most_listed, 32 * kFewItems);
  if (room > 1024 * kFewItems) return std::nullopt;

  // As many threads as let every row's block run at once, within what its work calls for.
  const int64_t vectors = finds_minima ? int64_t{task.in.length} * task.in.type.bytes / 16 : 0;
  const int64_t reading = min<int64_t>(vectors / kSelectMostPerThread, kSelectReadingThreads);
  const int64_t fewest = std::max({reading, keys / kSelectMostPerThread, room / kFewItems, k / 4});
  const int64_t most = max(max(keys, vectors) / kSelectFewestPerThread, k);
  const int64_t at_once = context.multiprocessors() * int64_t{512} / task.in.count + 1;
  const int64_t threads =
      is_shared ? ClusterPeers::kThreads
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
  return SelectPlan{group_bits,           finds_minima,         is_shared,
                    uint32_t(threads),    uint32_t(group_room), uint32_t(room),
                    uint32_t(mark_bytes), uint32_t(bytes)};
}

void topk_in_block(Context& context, const SortTask& task, ValidCount valid_count,
                   const SelectPlan& plan) {
  const Rows found = plan.finds_minima
                         ? Rows{}
                         : find_group_minima(context, task, valid_count, plan.group_bits).keys;
  trace(plan.is_shared ? "select-in-cluster" : "select");
  const auto run = [&]<class Key, class Peers>() {
    const Grid grid{task.in.count * Peers::kBlocks, plan.threads, plan.shared_bytes, true,
                    Peers::kBlocks};
    with_starts<Key>(valid_count.has_starts, [&](auto may_start) {
      launch<topk_kernel<Key, Peers, decltype(may_start)::value>>(
          context, grid, task, task.order<Key>(), valid_count, static_cast<const Key*>(found.data),
          found.pitch, plan);
    });
  };
  if (plan.is_shared) return run.template operator()<uint32_t, ClusterPeers>();
  with_key(task.in.type, [&]<class Key>(Key) { run.template operator()<Key, NoPeers<Key>>(); });
}

}  // namespace thrust_contrib::cuda
