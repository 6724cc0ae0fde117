// A scatter whose stores are all neighbours, since memory takes scattered ones far more slowly. The
// first launch groups the elements by the window of the output that they go to. The second fills
// each window in shared memory. The positions are a permutation, so each group's size is known.
#include "thrust_contrib/cuda/block.cuh"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/unique/task.h"

namespace thrust_contrib::cuda {
namespace {

constexpr uint32_t kGroupThreads = 512, kGroupItems = 8, kGroupTile = kGroupThreads * kGroupItems;
constexpr uint32_t kWindowsPerThread = 4, kMaxWindows = kWindowsPerThread * kGroupThreads;

struct alignas(8) Delivery {
  uint32_t position, number;
};

struct Windows {
  uint32_t count, shift;  ///< A window has `1 << shift` positions.
  uint32_t* filled;       ///< How many of each one's deliveries have arrived.
  Delivery* deliveries;   ///< As long as the output, and split at the same places.
};

__global__ void __launch_bounds__(kGroupThreads) group_kernel(Scatter task, Windows windows) {
  // `starts` first counts this tile's share of each window, and then says where it is in `staged`.
  Delivery* staged = reinterpret_cast<Delivery*>(shared_memory());
  uint32_t* starts = reinterpret_cast<uint32_t*>(staged + kGroupTile);
  uint32_t* moves = starts + windows.count;
  for (uint32_t i = threadIdx.x; i < windows.count; i += kGroupThreads) starts[i] = 0;
  begin_kernel();
  const uint32_t tile = blockIdx.x * kGroupTile, size = min(task.length - tile, +kGroupTile);
  Delivery own[kGroupItems];
  for (uint32_t i = 0; i < kGroupItems; ++i) {
    const uint32_t from = tile + min(i * kGroupThreads + threadIdx.x, size - 1);
    own[i] = {task.positions[from], task.numbers[from]};
  }
  __syncthreads();
  uint32_t ranks[kGroupItems];
  for (uint32_t i = 0; i < kGroupItems; ++i) {
    const bool exists = i * kGroupThreads + threadIdx.x < size;
    ranks[i] = exists ? atomicAdd(&starts[own[i].position >> windows.shift], 1) : 0;
  }
  __syncthreads();

  uint32_t shares[kWindowsPerThread], arrived[kWindowsPerThread], sum = 0;
  for (uint32_t i = 0; i < kWindowsPerThread; ++i) {
    const uint32_t window = i * kGroupThreads + threadIdx.x;
    sum += shares[i] = window < windows.count ? starts[window] : 0;
    arrived[i] = shares[i] > 0 ? atomicAdd(&windows.filled[window], shares[i]) : 0;
  }
  uint32_t start = block_prefix(sum).before;
  for (uint32_t i = 0; i < kWindowsPerThread; start += shares[i++]) {
    const uint32_t window = i * kGroupThreads + threadIdx.x;
    if (shares[i] == 0) continue;
    starts[window] = start;
    moves[window] = (window << windows.shift) + arrived[i] - start;
  }
  __syncthreads();

  for (uint32_t i = 0; i < kGroupItems; ++i) {
    if (i * kGroupThreads + threadIdx.x >= size) continue;
    staged[starts[own[i].position >> windows.shift] + ranks[i]] = own[i];
  }
  __syncthreads();
  for (uint32_t slot = threadIdx.x; slot < size; slot += kGroupThreads) {
    const Delivery delivery = staged[slot];
    windows.deliveries[moves[delivery.position >> windows.shift] + slot] = delivery;
  }
}

__global__ void __launch_bounds__(1024) window_kernel(Scatter task, Windows windows) {
  begin_kernel();
  uint32_t* numbers = reinterpret_cast<uint32_t*>(shared_memory());
  const uint32_t first = blockIdx.x << windows.shift;
  const uint32_t size = min(task.length - first, 1u << windows.shift);
  for (uint32_t base = threadIdx.x; base < size; base += kGroupItems * blockDim.x) {
    Delivery own[kGroupItems];
    for (uint32_t i = 0; i < kGroupItems; ++i) {
      own[i] = windows.deliveries[first + min(base + i * blockDim.x, size - 1)];
    }
    for (uint32_t i = 0; i < kGroupItems; ++i) {
      if (base + i * blockDim.x < size) numbers[own[i].position - first] = own[i].number;
    }
  }
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < size; i += blockDim.x) task.out[first + i] = numbers[i];
}

}  // namespace

void scatter(Context& context, const Scatter& task) {
  const int widest = bit_width(static_cast<uint64_t>(context.shared_bytes()) / 4) - 1;
  const uint32_t shift = min(ceil_log2(ceil_div(task.length, tuning::scatter_windows)), widest);
  const uint32_t count = ceil_div(task.length, 1u << shift);
  if (task.length <= tuning::scatter_direct_length || count > kMaxWindows ||
      !is_on("unique-windows")) {
    trace("scatter");
    return for_each(context, task.length,
                    [=] __device__(int64_t i) { task.out[task.positions[i]] = task.numbers[i]; });
  }
  trace("scatter-by-windows");
  const Windows windows{count, shift, context.take<uint32_t>(count),
                        context.take<Delivery>(task.length)};
  for_each(context, count, [=] __device__(int64_t i) { windows.filled[i] = 0; });
  const int64_t bytes = kGroupTile * sizeof(Delivery) + 2 * count * sizeof(uint32_t);
  launch<group_kernel>(context, {ceil_div(task.length, kGroupTile), kGroupThreads, bytes}, task,
                       windows);
  launch<window_kernel>(context,
                        {count, min(team_threads(1u << shift, kGroupItems), 1024u), 4 << shift},
                        task, windows);
}

}  // namespace thrust_contrib::cuda
