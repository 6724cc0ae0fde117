// Top-k of short rows, a warp to a row.
#include "thrust_contrib/cuda/items.h"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sort/cuda/team/network.cuh"
#include "thrust_contrib/ops/topk/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

constexpr int kTournamentThreads = 128;

__device__ uint32_t best_in_warp(uint32_t word) { return warp_min(word); }

template <class Key>
__device__ Entry<Key> best_in_warp(Entry<Key> entry) {
  const Key key = warp_min(entry.key);
  return {warp_min(entry.key == key ? entry.position : ~0u), key};
}

__device__ uint32_t identity(uint32_t word) { return word; }

template <class Key>
__device__ uint32_t identity(Entry<Key> entry) {
  return entry.position;
}

/// Returns the warp's item of this lane's rank, for the first `k` lanes, and leaves in `items[0]`
/// this lane's best of the rest. `lists` lets each lane index its items at run time.
template <class T, int kItems>
__device__ __forceinline__ uint32_t play(T (&items)[kItems], T last, uint32_t k, void* lists) {
  sort_registers<0, kItems>(items);
  T* next = static_cast<T*>(lists) + lane_id();
#pragma unroll
  for (int i = 0; i < kItems; ++i) next[32 * i] = i + 1 < kItems ? items[i + 1] : last;
  uint32_t mine = 0;
#pragma unroll 4
  for (uint32_t round = 0; round < k; ++round) {
    const uint32_t winner = identity(best_in_warp(items[0]));
    if (lane_id() == round) mine = winner;
    if (identity(items[0]) == winner) items[0] = *next, next += 32;
  }
  return mine;
}

/// Whether the first `k` lanes' `winner`s ascend, and miss no key below the last of them. That
/// holds when their prefixes tie only because their keys do.
template <class Key, int kItems>
__device__ __forceinline__ bool is_ranking(const Key (&keys)[kItems], Key winner, uint32_t k) {
  const Key last = __shfl_sync(kAllLanes, winner, k - 1);
  const Key previous = __shfl_up_sync(kAllLanes, winner, 1);
  uint32_t missed = lane_id() < k && winner < last ? -1 : 0;
  for (Key key : keys) missed += key < last;
  return warp_sum(missed) == 0 && __all_sync(kAllLanes, lane_id() >= k || previous <= winner);
}

template <class Key, int kItems>
__global__ void __launch_bounds__(kTournamentThreads)
    tournament_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count,
                      bool tries_prefixes) {
  begin_kernel();
  __shared__ Entry<Key> lists[kTournamentThreads / 32][32 * kItems];
  const int64_t row = blockIdx.x * int64_t{kTournamentThreads / 32} + warp_id();
  if (row >= task.in.count) return;
  const Window window = valid_count.window(row);
  const uint32_t k = task.out.keep, count = window.count;
  task = task.from(window.start);
  const int32_t left = count - lane_id();

  // The tail ties with the last key, so that its positions keep it last and in order.
  Key keys[kItems];
  task.in.read<Key>(row, [&](auto at) {
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      keys[i] = 32 * i < left ? at(size_t{lane_id()} + 32 * i) : order.last;
  });
  for (Key& key : keys) key = order(key);

  if (tries_prefixes) {
    // One word holds a key's prefix and its position. That decides unless winners share a prefix.
    constexpr uint32_t kMask = 32 * kItems - 1;
    constexpr int kLowerBits = kKeyBits<Key> - 32;
    uint32_t words[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      words[i] = ((uint32_t(keys[i] >> kLowerBits) & ~kMask) | lane_id()) + 32 * i;
    }
    const uint32_t mine = play(words, ~0u, k, lists[warp_id()]);
    const uint32_t runner_up = warp_min(words[0]), above = __shfl_down_sync(kAllLanes, mine, 1);
    const uint32_t position = mine & kMask, after = lane_id() + 1 < k ? above : runner_up;
    if (!__any_sync(kAllLanes, lane_id() < k && (mine ^ after) <= kMask) ||
        is_ranking(keys, order(position < count ? task.in.raw<Key>(row, position) : order.last),
                   k)) {
      return task.place<Key>(row, lane_id(), position, count);
    }
    __syncwarp();
  }
  Entry<Key> entries[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) entries[i] = {lane_id() + 32 * i, keys[i]};
  task.place<Key>(row, lane_id(), play(entries, Entry<Key>::last(), k, lists[warp_id()]), count);
}

}  // namespace

void topk_by_tournament(Context& context, const SortTask& task, ValidCount valid_count) {
  static_assert(kTournamentMaxLength == 32 * 16);
  trace("tournament");
  // Wide integers are mostly small, so their prefixes would tie.
  const bool tries_prefixes = task.in.type.is_float() || task.in.type.bytes <= 2;
  with_key(task.in.type, [&]<class Key>(Key) {
    with_items<4, 8, 16>(ceil_div(task.in.length, 32), [&](auto items) {
      launch<tournament_kernel<Key, decltype(items)::value>>(
          context, {ceil_div(task.in.count, kTournamentThreads / 32), kTournamentThreads}, task,
          task.order<Key>(), valid_count, tries_prefixes);
    });
  });
}

}  // namespace thrust_contrib::cuda
