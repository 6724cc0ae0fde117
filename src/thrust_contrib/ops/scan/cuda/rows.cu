// Prefix sums in one pass, with a fixed order of additions.
//
// A block scans a tile: part of a long row, or several short rows. The tiles of a long row share
// their sums through a tree of fan-in 32. Unlike the usual look-back, which adds whatever happens
// to be ready, a tile always adds the same nodes in the same order, so floats repeat to the bit.
#include <cuda/atomic>

#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/warp.cuh"
#include "thrust_contrib/ops/scan/task.h"

namespace thrust_contrib::cuda {
namespace {

constexpr int kScanThreads = 256;

/// Bytes per thread. A block holds its tile while it waits for those before it, so only large tiles
/// keep memory busy. Small ones suit tiny rows, and an underfilled GPU.
constexpr int kScanShortBytes = 64;
constexpr int kScanLongBytes = 128;
constexpr int kScanShortMaxLength = 16;

/// A long scan prefetches the cache's size over this ahead. Much further is evicted before its use.
constexpr int kScanLeadsPerCache = 7;

constexpr int kTreeLevels = 4;
constexpr uint32_t kCacheLineBytes = 128;

/// Each 32 bits of a sum sit beside their own ready flag, so that no fence is needed.
template <class Sum>
struct Node {
  using Shared = ::cuda::atomic_ref<uint64_t, ::cuda::thread_scope_device>;
  static constexpr int kWords = sizeof(Sum) / 4;
  struct Words {
    uint32_t at[kWords];
  };

  __device__ void publish(Sum sum) {
    const Words parts = bit_cast<Words>(sum);
    for (int i = 0; i < kWords; ++i) {
      Shared(flagged[i]).store(uint64_t{1} << 32 | parts.at[i], ::cuda::memory_order_relaxed);
    }
  }

  __device__ Sum await() {
    Words parts;
    for (int i = 0; i < kWords; ++i) {
      uint64_t word;
      while ((word = Shared(flagged[i]).load(::cuda::memory_order_relaxed)) == 0) {
      }
      parts.at[i] = static_cast<uint32_t>(word);
    }
    return bit_cast<Sum>(parts);
  }

  uint64_t flagged[kWords];
};

TC_BOTH constexpr uint32_t level_start(uint32_t tiles, int level) {
  uint32_t start = 0;
  for (int lower = 0; lower < level; ++lower) start += tiles >> 5 * lower;
  return start;
}

/// Publishes this tile's sum and returns that of the tiles before it. It waits only for blocks
/// with lower indices, which the hardware starts first.
template <class Sum>
__device__ Sum exchange_sums(Node<Sum>* tree, uint32_t tiles, uint32_t tile, Sum own) {
  __shared__ Sum level_sums[kTreeLevels];
  const auto siblings_before = [&](int level) {
    const uint32_t node = tile >> 5 * level;
    Node<Sum>* first = tree + level_start(tiles, level) + (node & ~31u);
    const Sum sum = lane_id() < node % 32 ? first[lane_id()].await() : Sum{};
    return warp_reduce(sum, [](Sum a, Sum b) { return a + b; });
  };
  if (threadIdx.x == 0) tree[tile].publish(own);
  if (const int level = warp_id(); level < kTreeLevels) {
    const Sum sum = siblings_before(level);
    if (lane_id() == 0) level_sums[level] = sum;
    if (level + 1 < kTreeLevels && (tile + 1) % (32u << 5 * level) == 0) {
      for (int lower = 0; lower < level; ++lower) own = siblings_before(lower) + own;
      Node<Sum>& parent = tree[level_start(tiles, level + 1) + (tile >> 5 * (level + 1))];
      if (lane_id() == 0) parent.publish(sum + own);
    }
  }
  __syncthreads();
  Sum before{};
  for (int level = kTreeLevels - 1; level >= 0; --level) before += level_sums[level];
  return before;
}

/// A row, or a long row's tile, takes 2^`slot_bits` of the block's slots. `lead` is how many
/// elements ahead to prefetch, if the rows are dense.
template <class Sum, int kItems>
__global__ void __launch_bounds__(kScanThreads, 1024 / kScanThreads)
    scan_kernel(ScanTask task, int slot_bits, uint32_t tiles, Node<Sum>* trees, int64_t lead) {
  constexpr uint32_t kTile = kScanThreads * kItems;
  static_assert((int64_t{kTile} << 5 * kTreeLevels) > kMaxRowLength);
  // With several tiles, the previous kernel only clears the trees, so loading need not wait for it.
  if (tiles == 1) begin_kernel();
  __shared__ Sum slots[kTile + kTile / 32];
  __shared__ Sum warp_sums[kScanThreads / 32];
  const Rows& in = task.in;
  const uint32_t tile = blockIdx.x % tiles, first_column = tile * kTile;
  const int64_t first_row = int64_t{blockIdx.x / tiles} << (ceil_log2(kTile) - slot_bits);
  const uint32_t rows = min<int64_t>(in.count - first_row, kTile >> slot_bits);
  const uint32_t columns = min(in.length - first_column, 1u << slot_bits);
  const bool is_flat = rows * columns == kTile && (rows == 1 || in.pitch == in.length);

  // A warp reads and writes its own part of the tile, 32 slots at a time.
  const uint32_t first_slot = warp_id() * 32 * kItems + lane_id();
  Sum* striped = slots + first_slot + first_slot / 32;
  Sum* blocked = slots + threadIdx.x * kItems + threadIdx.x * kItems / 32;
  const auto visit = [&](auto* data, int64_t pitch, auto f) {
    data += first_row * pitch + first_column;
    if (is_flat) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) f(i, data[first_slot + 32 * i]);
      return;
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const uint32_t slot = first_slot + 32 * i;
      const uint32_t row = slot >> slot_bits, column = slot - (row << slot_bits);
      if (row < rows && column < columns) f(i, data[row * pitch + column]);
    }
  };

  with_source_of<Sum>(in.type, [&](auto zero) {
    decltype(zero) loaded[kItems] = {};
    visit(static_cast<const decltype(zero)*>(in.data), in.pitch,
          [&](int i, const auto& element) { loaded[i] = element; });
    // A block that waits for others has no loads in flight, so each fetches ahead for a later one.
    const uint32_t column = threadIdx.x * (kCacheLineBytes / sizeof(zero));
    const int64_t ahead = first_row * in.pitch + first_column + column + lead;
    if (lead > 0 && column < columns && ahead < in.count * in.length) {
      asm volatile(
          "prefetch.global.L2 [%0];" ::"l"(static_cast<const decltype(zero)*>(in.data) + ahead));
    }
    for (int i = 0; i < kItems; ++i) striped[33 * i] = static_cast<Sum>(loaded[i]);
  });
  __syncwarp();
  Sum sum{};
  for (int i = 0; i < kItems; ++i) sum += blocked[i];

  const uint32_t row_threads = (1u << slot_bits) / kItems, rank = threadIdx.x % row_threads;
  for (uint32_t distance = 1; distance < min(row_threads, 32u); distance *= 2) {
    const Sum lower = __shfl_up_sync(kAllLanes, sum, distance);
    if (rank % 32 >= distance) sum = lower + sum;
  }
  Sum before = __shfl_up_sync(kAllLanes, sum, 1);
  if (rank % 32 == 0) before = Sum{};
  if (row_threads > 32) {
    if (lane_id() == 31) warp_sums[warp_id()] = sum;
    __syncthreads();
    Sum lower_warps{}, total{};
    for (uint32_t warp = 0; warp < row_threads / 32; ++warp) {
      if (warp == rank / 32) lower_warps = total;
      total += warp_sums[warp_id() - rank / 32 + warp];
    }
    before = lower_warps + before;
    if (tiles > 1) {
      begin_kernel();
      Node<Sum>* tree = trees + first_row * level_start(tiles, kTreeLevels);
      before = exchange_sums(tree, tiles, tile, total) + before;
    }
  }

  Sum running{};
  for (int i = 0; i < kItems; ++i) {
    const Sum next = running + blocked[i];
    blocked[i] = before + (task.exclusive ? running : next);
    running = next;
  }
  __syncwarp();
  with_result_of<Sum>(task.out_type, [&](auto zero) {
    using Out = decltype(zero);
    visit(static_cast<Out*>(task.out), in.length,
          [&](int i, Out& element) { element = static_cast<Out>(striped[33 * i]); });
  });
}

template <class Sum, int kItems>
void run(Context& context, const ScanTask& task) {
  constexpr uint32_t kTile = kScanThreads * kItems;
  const Rows& in = task.in;
  const uint32_t tiles = ceil_div(in.length, kTile);
  const int slot_bits = ceil_log2(min(max<uint32_t>(in.length, kItems), kTile));
  const int64_t nodes = tiles > 1 ? in.count * level_start(tiles, kTreeLevels) : 0;
  Node<Sum>* trees = context.take<Node<Sum>>(nodes);
  for_each(context, nodes * Node<Sum>::kWords,
           [trees] __device__(int64_t i) { reinterpret_cast<uint64_t*>(trees)[i] = 0; });
  const bool is_dense = in.count == 1 || in.pitch == in.length;
  const int64_t lead =
      tiles > 1 && is_dense ? context.cache_bytes() / kScanLeadsPerCache / in.type.bytes : 0;
  const int64_t blocks = ceil_div(in.count, kTile >> slot_bits) * tiles;
  launch<scan_kernel<Sum, kItems>>(context, {blocks, kScanThreads}, task, slot_bits, tiles, trees,
                                   lead);
}

}  // namespace

void scan(Context& context, const ScanTask& task) {
  with_accumulator(task.out_type, [&]<class Sum>(Sum) {
    if (task.in.length > kScanShortMaxLength && !context.is_underfilled_by(task.in.size())) {
      run<Sum, kScanLongBytes / sizeof(Sum)>(context, task);
    } else {
      run<Sum, kScanShortBytes / sizeof(Sum)>(context, task);
    }
  });
}

}  // namespace thrust_contrib::cuda
