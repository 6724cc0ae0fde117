// A scatter in passes, each of which fills one window of the output. A window fits the cache, so
// its sectors are whole when they leave. Otherwise memory would read and write one for each
// element.
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/unique/task.h"

namespace thrust_contrib::cuda {
namespace tuning {
/// A window's share of the second-level cache.
TC_TUNABLE(scatter_window_percent, 40);
/// Every pass reads the whole input, so more than this many cost more than they save.
TC_TUNABLE(scatter_max_passes, 16);
}  // namespace tuning

namespace {

constexpr uint32_t kThreads = 512, kVectors = 2, kTile = 4 * kVectors * kThreads;

__global__ void __launch_bounds__(kThreads)
    scatter_kernel(Scatter task, uint32_t tiles, uint32_t window) {
  begin_kernel();
  const uint32_t low = blockIdx.x / tiles * window, tile = blockIdx.x % tiles * kTile;
  const auto store = [&](uint32_t position, uint32_t number) {
    if (position - low < window) task.out[position] = number;
  };
  if (task.length - tile < kTile) {
    for (uint32_t i = tile + threadIdx.x; i < task.length; i += kThreads) {
      store(task.positions[i], task.numbers[i]);
    }
    return;
  }
  // Streaming loads leave the cache to the window.
  uint4 positions[kVectors], numbers[kVectors];
  for (uint32_t i = 0; i < kVectors; ++i) {
    const uint32_t vector = tile / 4 + i * kThreads + threadIdx.x;
    positions[i] = __ldcs(reinterpret_cast<const uint4*>(task.positions) + vector);
    numbers[i] = __ldcs(reinterpret_cast<const uint4*>(task.numbers) + vector);
  }
  for (uint32_t i = 0; i < kVectors; ++i) {
    store(positions[i].x, numbers[i].x), store(positions[i].y, numbers[i].y);
    store(positions[i].z, numbers[i].z), store(positions[i].w, numbers[i].w);
  }
}

}  // namespace

void scatter(Context& context, const Scatter& task) {
  const int64_t fits = context.cache_bytes() * tuning::scatter_window_percent / 100 / 8;
  int64_t passes = ceil_div<int64_t>(task.length, max<int64_t>(fits, kTile));
  if (passes > tuning::scatter_max_passes) passes = 1;
  const uint32_t tiles = ceil_div(task.length, kTile), window = ceil_div(task.length, passes);
  trace(passes > 1 ? "scatter-in-passes" : "scatter");
  launch<scatter_kernel>(context, {passes * tiles, kThreads}, task, tiles, window);
}

}  // namespace thrust_contrib::cuda
