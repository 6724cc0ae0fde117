// Very short rows, several to a warp. An element's rank is the number of smaller keys, and of equal
// ones before it.
#include "thrust_contrib/cuda/items.h"
#include "thrust_contrib/cuda/prefetch.cuh"
#include "thrust_contrib/ops/sort/cuda/tiers.h"
#include "thrust_contrib/ops/sort/cuda/tile_rank.cuh"

namespace thrust_contrib::cuda {
namespace {

constexpr int kLaneThreads = 256;

template <class Key, int kBatch>
__global__ void __launch_bounds__(kLaneThreads)
    lanes_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, uint32_t lead) {
  begin_kernel();
  const uint32_t length = task.in.length, rows_per_warp = 32 / length;
  const uint32_t slot = lane_id() / length, column = lane_id() - slot * length;
  const int64_t warp = blockIdx.x * int64_t{kLaneThreads / 32} + warp_id();
  const int64_t first_row = warp * kBatch * rows_per_warp + slot;
  const auto row = [&](int i) { return min(first_row + i * rows_per_warp, task.in.count - 1); };

  bool is_valid[kBatch];
  for (int i = 0; i < kBatch; ++i) is_valid[i] = column < valid_count.window(row(i), false).count;
  const bool copies_tail = task.out.values && !task.is_padded();
  Key raws[kBatch], keys[kBatch];
  task.in.read<Key>(0, [&](auto at) {
    for (int i = 0; i < kBatch; ++i) {
      raws[i] = is_valid[i] || copies_tail ? at(row(i) * task.in.pitch + column) : Key(task.worst);
    }
  });
  prefetch_rows(task.in, blockIdx.x + lead, kLaneThreads / 32 * kBatch * rows_per_warp);
  uint32_t ranks[kBatch] = {};
  for (int i = 0; i < kBatch; ++i) {
    // The tail ties with the largest key, so that its positions keep it last and in order.
    keys[i] = is_valid[i] ? order(raws[i]) : ~Key{0};
  }
#pragma unroll 4
  for (uint32_t other = 0; other < length; ++other) {
    for (int i = 0; i < kBatch; ++i) {
      const Key key = __shfl_sync(kAllLanes, keys[i], slot * length + other);
      add_if(ranks[i], key < keys[i], 1);
    }
  }
  // Equal keys have the same rank so far. Without any, the ranks number the warp's lanes.
  const uint32_t row_lanes = slot < rows_per_warp ? ((2u << (length - 1)) - 1) << slot * length : 0;
  const uint32_t used_lanes = kAllLanes >> (32 - rows_per_warp * length);
  for (uint32_t& rank : ranks) {
    if (warp_sum((row_lanes & -row_lanes) << rank) == used_lanes) continue;
    uint32_t peers = row_lanes & lanes_below();
    for (uint32_t bit = 1; bit < length; bit *= 2) keep_agreeing(peers, rank & bit, order.one);
    rank += __popc(peers);
  }

  const SortedRows out = task.from(0).out;
  const auto scatter = [&](auto* to, auto value) {
    to += out.offset(first_row);
    for (int i = 0; i < kBatch; ++i) {
      if (first_row + i * rows_per_warp < task.in.count && ranks[i] < out.keep) {
        to[i * rows_per_warp * out.pitch + ranks[i]] = value(i);
      }
    }
  };
  if (slot >= rows_per_warp) return;
  out.scatter<Key>(
      scatter, [&](int i) { return raws[i]; },
      [&](int i) { return is_valid[i] ? column : task.from(0).tail_position(column); });
}

}  // namespace

void sort_in_lanes(Context& context, const SortTask& task, ValidCount valid_count) {
  trace("lanes");
  // Rows for each lane. Many keep enough loads in flight, and few spread a small input.
  const int batch = context.is_underfilled_by(task.in.size()) ? 2 : 8;
  with_key(task.in.type, [&]<class Key>(Key) {
    with_items<2, 8>(batch, [&](auto items) {
      const int64_t rows_per_block = 32 / task.in.length * items * (kLaneThreads / 32);
      const Grid grid{ceil_div(task.in.count, rows_per_block), kLaneThreads};
      launch<lanes_kernel<Key, decltype(items)::value>>(context, grid, task, task.order<Key>(),
                                                        valid_count, prefetch_lead(context, grid));
    });
  });
}

}  // namespace thrust_contrib::cuda
