// Top-k of short rows, a warp to a row.
#include "thrust_contrib/cuda/block/network.cuh"
#include "thrust_contrib/cuda/items.h"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/topk/tiers.h"

namespace thrust_contrib::cuda {
namespace {

constexpr int kThreads = 128;

template <class Key, int kItems>
__global__ void __launch_bounds__(kThreads)
    tournament_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count) {
  begin_kernel();
  const int64_t row = blockIdx.x * int64_t{kThreads / 32} + warp_id();
  if (row >= task.in.count) return;
  const uint32_t count = valid_count(row);

  Entry<Key> entries[kItems];
  task.in.read<Key>(row, [&](auto at) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const uint32_t position = 32 * i + lane_id();
      entries[i] = {position, position < count ? at(position) : 0};
    }
  });
  // The tail ties with the largest key, so that its positions keep it last and in order.
  for (Entry<Key>& entry : entries) entry.key = entry.position < count ? order(entry.key) : ~Key{0};
  sort_registers<0, kItems>(entries);

  // Shared memory lets each lane index its list at run time.
  __shared__ Entry<Key> lists[kItems][kThreads];
#pragma unroll
  for (int i = 1; i < kItems; ++i) lists[i - 1][threadIdx.x] = entries[i];
  lists[kItems - 1][threadIdx.x] = Entry<Key>::last();

  Entry<Key> head = entries[0];
  uint32_t taken = 0, mine = 0;
  for (uint32_t round = 0; round < task.out.keep; ++round) {
    const Key best = warp_min(head.key);
    const uint32_t winner = warp_min(head.key == best ? head.position : ~0u);
    if (lane_id() == round) mine = winner;
    if (head.position == winner) head = lists[taken++][threadIdx.x];
  }
  task.place<Key>(row, lane_id(), mine);
}

}  // namespace

void topk_by_tournament(Context& context, const SortTask& task, ValidCount valid_count) {
  static_assert(kTournamentMaxLength == 32 * 16);
  with_key(task.in.type, [&]<class Key>(Key) {
    with_items<2, 4, 8, 16>(ceil_div(task.in.length, 32), [&](auto items) {
      launch<tournament_kernel<Key, decltype(items)::value>>(
          context, {ceil_div(task.in.count, kThreads / 32), kThreads}, task, task.order<Key>(),
          valid_count);
    });
  });
}

}  // namespace thrust_contrib::cuda
