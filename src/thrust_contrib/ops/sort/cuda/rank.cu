// Very short rows, several to a warp. An element's rank is the number of entries before it.
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/warp.cuh"
#include "thrust_contrib/ops/sort/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kBatch = kLoadsInFlight;

template <class Key>
__global__ void __launch_bounds__(kThreads)
    rank_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count) {
  begin_kernel();
  const uint32_t length = task.in.length, rows_per_warp = 32 / length;
  const uint32_t slot = lane_id() / length, column = lane_id() - slot * length;
  const int64_t warp = blockIdx.x * int64_t{kThreads / 32} + warp_id();
  const int64_t first_row = warp * kBatch * rows_per_warp + slot;
  const auto row = [&](int i) { return min(first_row + i * rows_per_warp, task.in.count - 1); };

  bool is_valid[kBatch];
  for (int i = 0; i < kBatch; ++i) is_valid[i] = column < valid_count(row(i));
  Key raws[kBatch], keys[kBatch];
  task.in.read<Key>(0, [&](auto at) {
    for (int i = 0; i < kBatch; ++i) {
      raws[i] = is_valid[i] || task.out.values ? at(row(i) * task.in.pitch + column) : 0;
    }
  });
  uint32_t ranks[kBatch] = {};
  for (int i = 0; i < kBatch; ++i) {
    // The tail ties with the largest key, so that its positions keep it last and in order.
    keys[i] = is_valid[i] ? order(raws[i]) : ~Key{0};
  }
#pragma unroll 4
  for (uint32_t other = 0; other < length; ++other) {
    for (int i = 0; i < kBatch; ++i) {
      const Key key = __shfl_sync(kAllLanes, keys[i], slot * length + other);
      if (Entry<Key>{other, key} < Entry<Key>{column, keys[i]}) ++ranks[i];
    }
  }

  const SortedRows& out = task.out;
  const auto scatter = [&](auto* to, auto value) {
    to += first_row * out.keep;
    for (int i = 0; i < kBatch; ++i) {
      if (first_row + i * rows_per_warp < task.in.count && ranks[i] < out.keep) {
        to[i * rows_per_warp * out.keep + ranks[i]] = value(i);
      }
    }
  };
  if (slot >= rows_per_warp) return;
  out.scatter<Key>(scatter, [&](int i) { return raws[i]; }, [&](int) { return column; });
}

}  // namespace

void sort_by_rank(Context& context, const SortTask& task, ValidCount valid_count) {
  trace("rank");
  const int64_t rows_per_block = 32 / task.in.length * kBatch * (kThreads / 32);
  with_key(task.in.type, [&]<class Key>(Key) {
    launch<rank_kernel<Key>>(context, {ceil_div(task.in.count, rows_per_block), kThreads}, task,
                             task.order<Key>(), valid_count);
  });
}

}  // namespace thrust_contrib::cuda
