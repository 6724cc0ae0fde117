// Prefix sums of rows, in one pass.
//
// A block scans a tile: part of a long row, or several short rows. The tiles of a long row share
// their sums through a tree of fan-in 32. Unlike the usual look-back, which adds whatever happens
// to be ready, a tile adds the sums that order.cuh calls for.
#include <cuda/atomic>

#include "thrust_contrib/cuda/block.cuh"
#include "thrust_contrib/cuda/prefetch.cuh"
#include "thrust_contrib/ops/scan/cuda/order.cuh"
#include "thrust_contrib/ops/scan/task.h"

namespace thrust_contrib::cuda {
namespace {

constexpr int kScanThreads = 256;

/// Bytes per thread. A block holds its tile while it waits for those before it, so only large tiles
/// keep memory busy. Small ones suit tiny rows, and an underfilled GPU.
constexpr int kScanShortBytes = 64;
constexpr int kScanLongBytes = 128;
constexpr int kScanShortMaxLength = 16;
static_assert(tuning::scan_shortest_tile == kScanThreads * kScanShortBytes / sizeof(double));

/// A long scan prefetches the cache's size over this ahead. Much further is evicted before its use.
constexpr int kScanLeadsPerCache = 7;

constexpr int kTreeLevels = 4;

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

TC_HOST_DEVICE constexpr uint32_t level_start(uint32_t tiles, int level) {
  uint32_t start = 0;
  for (int lower = 0; lower < level; ++lower) start += tiles >> 5 * lower;
  return start;
}

/// Adds up the lanes' values in pairs, and calls `f(bit, sum)` with the other half's sum at each
/// step.
template <class Sum, class F>
__device__ __forceinline__ Sum add_halves(Sum sum, uint32_t lanes, F f) {
#pragma unroll
  for (int bit = 0; bit < 5; ++bit) {
    if (1u << bit >= lanes) break;
    const Sum other = __shfl_xor_sync(kAllLanes, sum, 1 << bit);
    f(bit, other);
    sum += other;
  }
  return sum;
}

/// For each set bit of `tile`, stores in `lefts` the sum of the left
/// half at that bit. Is a barrier.
///
/// Like CUB's scan, it counts on blocks with lower indices starting first. Tickets cost it 5%.
template <class Sum>
__device__ void await_sums(Node<Sum>* tree, uint32_t tiles, uint32_t tile, Sum own, Sum* lefts) {
  if (const int top = warp_id(); top < kTreeLevels) {
    // A warp reads one level. If this tile ends a node of the next, it needs the lower ones too.
    const bool ends_parent = top + 1 < kTreeLevels && (tile + 1) % (32u << 5 * top) == 0;
#pragma unroll 1
    for (int level = ends_parent ? 0 : top; level <= top; ++level) {
      const uint32_t node = tile >> 5 * level;
      Node<Sum>* first = tree + level_start(tiles, level) + (node & ~31u);
      own = add_halves(lane_id() < node % 32 ? first[lane_id()].await() : own, 32,
                       [&](int bit, Sum other) {
                         if (level == top && lane_id() == node % 32) lefts[5 * level + bit] = other;
                       });
    }
    if (ends_parent && lane_id() == 0) {
      tree[level_start(tiles, top + 1) + (tile >> 5 * (top + 1))].publish(own);
    }
  }
  __syncthreads();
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
  __shared__ Sum warp_sums[kScanThreads / 32], lefts[5 * kTreeLevels];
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
    const uint32_t first_slot = cuda::first_slot<kItems>();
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
      prefetch(static_cast<const decltype(zero)*>(in.data) + ahead);
    }
    for (int i = 0; i < kItems; ++i) striped[33 * i] = as_sum<Sum>(loaded[i]);
  });
  __syncwarp();
  Sum items[kItems];
  for (int i = 0; i < kItems; ++i) items[i] = blocked[i];
  scan_items(items);
  Sum sum = items[kItems - 1];
  if (task.exclusive) shift_items(items);

  // The tile's sum is published first, so that it travels while the others are added.
  const uint32_t row_threads = (1u << slot_bits) / kItems;
  Sum lane_lefts[5] = {}, warp_lefts = 0;
  sum = add_halves(sum, row_threads,
                   [&](int bit, Sum other) { lane_lefts[bit] = lane_id() >> bit & 1 ? other : 0; });
  Node<Sum>* tree = trees + first_row * level_start(tiles, kTreeLevels);
  if (row_threads > 32) {
    if (lane_id() == 0) warp_sums[warp_id()] = sum;
    __syncthreads();
    // Each lane stands for a warp, such that lane 0 is this one. Lane 2^bit keeps the sum of the
    // other half at that bit.
    const uint32_t lane = lane_id() % (kScanThreads / 32);
    sum = warp_sums[warp_id() ^ lane];
#pragma unroll
    for (uint32_t half = 1; half < kScanThreads / 32; half *= 2) {
      if (lane == half) warp_lefts = sum;
      sum += __shfl_xor_sync(kAllLanes, sum, half);
    }
    if (tiles > 1) begin_kernel();
    if (tiles > 1 && threadIdx.x == 0) tree[tile].publish(sum);
  }
  Adder<Sum, kItems> adder{items};
#pragma unroll
  for (int bit = 0; bit < 5; ++bit) {
    if (1u << bit < row_threads) adder.add(lane_lefts[bit]);
  }
#pragma unroll
  for (uint32_t half = 1; half < kScanThreads / 32; half *= 2) {
    const Sum left = __shfl_sync(kAllLanes, warp_lefts, half);
    if (32 * half < row_threads && (warp_id() & half) != 0) adder.add(left);
  }
  if (tiles > 1) {
    await_sums(tree, tiles, tile, sum, lefts);
    // The lowest level is unrolled, since a row that has no other is bound by latency.
    for (int bit = 0; bit < 5; ++bit) lane_lefts[bit] = lefts[bit];
#pragma unroll
    for (int bit = 0; bit < 5; ++bit) adder.add(tile >> bit & 1 ? lane_lefts[bit] : 0);
#pragma unroll 1
    for (uint32_t rest = tile & ~31u; rest != 0; rest &= rest - 1)
      adder.add(lefts[__ffs(rest) - 1]);
  }
  adder.finish();
  for (int i = 0; i < kItems; ++i) blocked[i] = items[i];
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
  const int64_t blocks = ceil_div(in.count, kTile >> slot_bits) * tiles;
  const int64_t nodes = tiles > 1 ? in.count * level_start(tiles, kTreeLevels) : 0;
  Node<Sum>* trees = context.take<Node<Sum>>(nodes);
  for_each(context, nodes * Node<Sum>::kWords,
           [trees] __device__(int64_t i) { reinterpret_cast<uint64_t*>(trees)[i] = 0; });
  const bool is_dense = in.count == 1 || in.pitch == in.length;
  const int64_t lead =
      tiles > 1 && is_dense && is_on("prefetch")
          ? context.attribute(cudaDevAttrL2CacheSize) / kScanLeadsPerCache / in.type.bytes
          : 0;
  launch<scan_kernel<Sum, kItems>>(context, {blocks, kScanThreads}, task, slot_bits, tiles, trees,
                                   lead);
}

}  // namespace

void scan(Context& context, const ScanTask& task) {
  trace("rows");
  with_accumulator(task.out_type, [&]<class Sum>(Sum) {
    const bool is_large =
        task.in.length > kScanShortMaxLength && !context.is_underfilled_by(task.in.size());
    if (is_large ? is_on("scan-large-tiles") : !is_on("scan-small-tiles")) {
      run<Sum, kScanLongBytes / sizeof(Sum)>(context, task);
    } else {
      run<Sum, kScanShortBytes / sizeof(Sum)>(context, task);
    }
  });
}

}  // namespace thrust_contrib::cuda
