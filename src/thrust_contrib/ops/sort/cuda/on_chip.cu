// Rows that fit shared memory: read once, sorted on chip, written once.
#include "thrust_contrib/cuda/prefetch.cuh"
#include "thrust_contrib/ops/sort/cuda/team/team_sort.cuh"
#include "thrust_contrib/ops/sort/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

constexpr uint32_t kWarpKernelThreads = 128;

/// The blocks that should fit a multiprocessor, which caps a thread's registers.
template <class Key, int kItems>
constexpr int kWarpKernelBlocks =
#if __CUDA_ARCH__ == 750
    sizeof(Key) == 4 ? 8 : 6;  // It holds no more than 1024 threads.
#else
    (sizeof(Key) == 4 ? 8 : 6) + (kItems == kFewItems ? 3 : 0);
#endif

/// Each row has 2^`row_thread_bits` of a warp's lanes.
template <class Key, int kItems>
__global__ void __launch_bounds__(kWarpKernelThreads, kWarpKernelBlocks<Key, kItems>)
    warp_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, int row_thread_bits) {
  begin_kernel();
  const uint32_t threads = 1u << row_thread_bits, team = threadIdx.x >> row_thread_bits;
  int64_t row = blockIdx.x * int64_t{kWarpKernelThreads >> row_thread_bits} + team;
  const bool exists = row < task.in.count;
  row = min(row, task.in.count - 1);
  const Window window = exists ? valid_count.window(row) : Window{};
  const SortTask own = task.from(window.start);

  TeamSort<Key, kItems, true> sort(
      threads, window.count, shared_memory() + team * team_sort_bytes<Key>(threads, kItems), order);
  if (exists) own.copy_tail<Key>(row, {window.count + sort.team().rank, task.in.length, threads});
  own.in.read<Key>(row, [&](auto at) { sort.load(at); });
  sort.sort();
  sort.write(task.from(valid_count.start(row)).out, row, 0, [](uint32_t slot) { return slot; });
}

template <class Key, int kItems>
__global__ void __launch_bounds__(1024)
    block_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, uint32_t lead) {
  begin_kernel();
  const int64_t row = blockIdx.x;
  const Window window = valid_count.window(row);
  const SortTask own = task.from(window.start);
  const uint32_t count = window.count, threads = count > 0 ? team_threads(count, kItems) : 0;
  // The warps that a small count leaves without slots copy the tail meanwhile.
  const uint32_t first_copier = threads < blockDim.x ? threads : 0;
  if (threadIdx.x >= first_copier) {
    own.copy_tail<Key>(
        row, {count + threadIdx.x - first_copier, task.in.length, blockDim.x - first_copier});
  }
  if (threadIdx.x >= threads) return;

  TeamSort<Key, kItems> sort(threads, count, shared_memory(), order);
  own.in.read<Key>(row, [&](auto at) { sort.load(at); });
  if (row + lead < task.in.count) {
    // That row's count is taken to be like this one's.
    const uint32_t read = task.out.values && task.is_in_place() ? own.out.keep : 0;
    prefetch_row(task.in, row + lead, valid_count.start(row + lead), max(count, read), threads);
  }
  sort.sort();
  // Reading the start again leaves its register to the sort.
  sort.write(task.from(valid_count.start(row)).out, row, 0, [](uint32_t slot) { return slot; });
}

template <class Key, int kItems>
void launch_warps(Context& context, const SortTask& task, ValidCount valid_count) {
  trace(kItems == kFewItems ? "warp-few-items" : "warp");
  const int bits = ceil_log2(ceil_div(task.in.length, kItems));
  const int64_t rows = kWarpKernelThreads >> bits;
  const Grid grid{ceil_div(task.in.count, rows), kWarpKernelThreads,
                  rows * team_sort_bytes<Key>(1u << bits, kItems)};
  launch<warp_kernel<Key, kItems>>(context, grid, task, task.order<Key>(), valid_count, bits);
}

template <class Key, int kItems>
void launch_blocks(Context& context, const SortTask& task, ValidCount valid_count) {
  trace(kItems == kFewItems ? "block-few-items" : "block");
  const uint32_t threads = team_threads(task.in.length, kItems);
  const Grid grid{task.in.count, threads, team_sort_bytes<Key>(threads, kItems)};
  launch<block_kernel<Key, kItems>>(context, grid, task, task.order<Key>(), valid_count,
                                    prefetch_lead(context, grid));
}

}  // namespace

uint32_t block_capacity(const Context& context, DType type) {
  const int64_t warp_bytes =
      with_key(type, []<class Key>(Key) { return team_sort_bytes<Key>(32, kManyItems); });
  return min(context.shared_bytes() / warp_bytes * 32 * kManyItems, kBlockMaxLength);
}

void sort_on_chip(Context& context, const SortTask& task, ValidCount valid_count) {
  const uint32_t length = task.in.length;
  const bool is_underfilled =
      context.is_underfilled_by(task.in.size()) && length <= 1024 * kFewItems;
  with_key(task.in.type, [&]<class Key>(Key) {
    if (length <= (is_underfilled ? kWarpMaxLength : kFewItemsMaxLength) && is_on("few-items")) {
      launch_warps<Key, kFewItems>(context, task, valid_count);
    } else if (length <= kWarpMaxLength) {
      launch_warps<Key, kManyItems>(context, task, valid_count);
    } else if (is_underfilled || length <= 32 * kFewItems) {
      launch_blocks<Key, kFewItems>(context, task, valid_count);
    } else {
      launch_blocks<Key, kManyItems>(context, task, valid_count);
    }
  });
}

}  // namespace thrust_contrib::cuda
