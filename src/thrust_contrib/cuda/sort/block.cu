// Rows that fit shared memory: read once, sorted on chip, written once.
#include "thrust_contrib/cuda/block/team_sort.cuh"
#include "thrust_contrib/cuda/items.h"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/sort/tiers.h"

namespace thrust_contrib::cuda {
namespace {

constexpr uint32_t kSharedBlockThreads = 128;

/// `row_threads` of at most 32 share a block among several rows; more have it to themselves.
template <class Key, int kItems>
__global__ void __launch_bounds__(kMaxTeamThreads<kItems>)
    block_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, uint32_t row_threads) {
  begin_kernel();
  using Sort = TeamSort<Key, kItems>;
  const uint32_t slot = threadIdx.x / row_threads;
  int64_t row = blockIdx.x * int64_t{blockDim.x / row_threads} + slot;
  const bool exists = row < task.in.count;
  row = lesser(row, task.in.count - 1);
  const uint32_t count = exists ? valid_count(row) : 0;

  Team team{row_threads, threadIdx.x - slot * row_threads};
  if (row_threads > 32) team.size = team_threads(count, kItems);
  // The warps that a small count leaves idle copy the tail meanwhile.
  const uint32_t first_copier = team.size < row_threads ? team.size : 0;
  if (exists && team.rank >= first_copier) {
    task.copy_tail<Key>(
        row, {count + team.rank - first_copier, task.in.length, row_threads - first_copier});
  }
  if (team.rank >= team.size) return;

  Sort sort(team, shared_memory() + slot * Sort::bytes(row_threads), order);
  task.in.read<Key>(row, [&](auto at) { sort.load(count, at); });
  // Rows of a few values would defeat spreading, and be much slower than random ones.
  sort.template sort<false>();
  task.out.write<Key>(
      row, 0, {team.rank, count, team.size}, [&](uint32_t i) { return sort.raw(i); },
      [&](uint32_t i) { return sort.source(i); });
}

}  // namespace

uint32_t block_capacity(const Context& context, DType type) {
  const int64_t warp_bytes =
      with_key(type, []<class Key>(Key) { return TeamSort<Key, kManyItems>::bytes(32); });
  // Whole pairs of warps, so that the widest teams fit too.
  return lesser(context.shared_bytes() / (2 * warp_bytes) * 64 * kManyItems,
                tuning.block_max_length);
}

void sort_in_block(Context& context, const SortTask& task, ValidCount valid_count) {
  const uint32_t length = task.in.length;
  const bool is_idle = context.is_latency_bound(task.in.size());
  int items = kManyItems;
  if (length <= tuning.few_items_max_length || (is_idle && length <= 1024 * kFewItems)) {
    items = kFewItems;
  } else if (!is_idle && !valid_count.varies && length > tuning.many_items_max_length) {
    items = kMostItems;
  }
  with_key(task.in.type, [&]<class Key>(Key) {
    with_items<kFewItems, kManyItems, kMostItems>(items, [&](auto chosen) {
      constexpr uint32_t kItems = decltype(chosen)::value;
      const uint32_t row_threads = length <= 32 * kItems ? ceil_pow2(ceil_div(length, kItems))
                                                         : team_threads(length, kItems);
      const uint32_t rows = row_threads <= 32 ? kSharedBlockThreads / row_threads : 1;
      const Grid grid{ceil_div(task.in.count, rows), rows * row_threads,
                      rows * TeamSort<Key, kItems>::bytes(row_threads)};
      launch<block_kernel<Key, kItems>>(context, grid, task, task.order<Key>(), valid_count,
                                        row_threads);
    });
  });
}

}  // namespace thrust_contrib::cuda
