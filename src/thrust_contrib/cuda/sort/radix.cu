// A least-significant-digit radix sort that knows about rows and valid counts.
//
// Each pass counts digits per tile, scans the counts, and scatters. Passes move the raw bits, the
// first makes the positions, and the last writes the caller's outputs, so nothing runs around them.
#include "thrust_contrib/cuda/block/tile_rank.cuh"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/sort/tiers.h"

namespace thrust_contrib::cuda {
namespace {

constexpr int kDigitBits = 8;
constexpr uint32_t kDigits = 1 << kDigitBits;
static_assert(kMinRadixThreads >= kDigits);

__device__ uint32_t tile_size() { return blockDim.x * kTileItems; }

template <class Key>
struct Pass {
  SortTask step;              ///< From this pass's input to its output.
  const uint32_t* positions;  ///< Of the input's elements; null in the first pass.
  KeyOrder<Key> order;
  ValidCount valid_count;
  int shift;
  uint32_t tiles;
  uint32_t* counts;  ///< [rows, digits, tiles], then their prefix sums over the tiles.
  uint32_t* totals;  ///< [rows, digits]

  __device__ uint32_t digit(Key raw) const { return order(raw) >> shift & (kDigits - 1); }

  __device__ __forceinline__ void load(Key (&raws)[kTileItems], int64_t row, uint32_t first,
                                       uint32_t size) const {
    step.in.read<Key>(row, [&](auto at) {
#pragma unroll
      for (int i = 0; i < kTileItems; ++i) raws[i] = at(first + lesser(tile_position(i), size - 1));
    });
  }
};

template <class Key>
__global__ void __launch_bounds__(kRadixThreads) count_kernel(Pass<Key> pass) {
  begin_kernel();
  const int64_t row = blockIdx.x / pass.tiles;
  const uint32_t tile = blockIdx.x % pass.tiles, first = tile * tile_size();
  const uint32_t count = pass.valid_count(row);
  if (first >= count) return;
  const uint32_t size = lesser(tile_size(), count - first);
  Key raws[kTileItems];
  pass.load(raws, row, first, size);

  __shared__ uint32_t histogram[kDigits];
  if (threadIdx.x < kDigits) histogram[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kTileItems; ++i) {
    if (tile_position(i) < size) atomicAdd(&histogram[pass.digit(raws[i])], 1);
  }
  __syncthreads();
  if (threadIdx.x < kDigits) {
    pass.counts[(row * kDigits + threadIdx.x) * pass.tiles + tile] = histogram[threadIdx.x];
  }
}

/// A group of `width` threads, one or a whole block, scans the counts of one digit of one row.
__global__ void __launch_bounds__(1024)
    scan_kernel(uint32_t* counts, uint32_t* totals, uint32_t pitch, ValidCount valid_count,
                uint32_t tile_size, uint32_t width) {
  begin_kernel();
  const int64_t column = width == 1 ? blockIdx.x * int64_t{kDigits} + threadIdx.x : blockIdx.x;
  const uint32_t tiles = ceil_div(valid_count(column / kDigits), tile_size);
  const uint32_t share = ceil_div(tiles, width), begin = width == 1 ? 0 : threadIdx.x * share;
  const uint32_t end = lesser(begin + share, tiles);
  counts += column * pitch;
  uint32_t sum = 0;
  for (uint32_t tile = begin; tile < end; ++tile) sum += counts[tile];
  Prefix<uint32_t> prefix = width == 1 ? Prefix<uint32_t>{0, sum} : block_prefix(sum);
  if (width == 1 || threadIdx.x == 0) totals[column] = prefix.total;
  for (uint32_t tile = begin; tile < end; ++tile) {
    const uint32_t here = counts[tile];
    counts[tile] = prefix.before;
    prefix.before += here;
  }
}

/// `whole` is the caller's task, whose tail the last pass copies.
template <class Key>
__global__ void __launch_bounds__(sizeof(Key) == 4 ? kRadixThreads : kMinRadixThreads, 2)
    scatter_kernel(Pass<Key> pass, SortTask whole, bool is_last) {
  begin_kernel();
  const int64_t row = blockIdx.x / pass.tiles;
  const uint32_t tile = blockIdx.x % pass.tiles, first = tile * tile_size();
  const uint32_t count = pass.valid_count(row);
  const SortedRows& out = pass.step.out;
  if (is_last) {
    whole.copy_tail<Key>(row,
                         {greater(first, count) + threadIdx.x, first + tile_size(), blockDim.x});
  }
  if (first >= count) return;
  const uint32_t size = lesser(tile_size(), count - first);
  Key raws[kTileItems];
  pass.load(raws, row, first, size);

  // What to add to a place in the grouped tile to get a place in the row.
  __shared__ uint32_t shifts[kDigits];
  const bool owns_digit = threadIdx.x < kDigits;
  const int64_t column = row * kDigits + threadIdx.x;
  const uint32_t earlier_tiles = owns_digit ? pass.counts[column * pass.tiles + tile] : 0;
  const uint32_t lower_digits = block_prefix(owns_digit ? pass.totals[column] : 0).before;
  if (owns_digit) shifts[threadIdx.x] = lower_digits + earlier_tiles;

  uint32_t slots[kTileItems];
  const auto classify = [&](int item, auto& digits, auto& peers) {
#pragma unroll
    for (int j = 0; j < kRankBatch; ++j) {
      digits[j] = tile_position(item + j) < size ? pass.digit(raws[item + j]) : kDigits - 1;
      for (int bit = 0; bit < kDigitBits; ++bit) keep_agreeing(peers[j], digits[j] >> bit & 1);
    }
  };
  rank_tile(slots, kDigitBits, shared_memory(), classify,
            [&](uint32_t digit, uint32_t start) { shifts[digit] -= start; });

  Key* staged = reinterpret_cast<Key*>(shared_memory());
  uint32_t* positions = reinterpret_cast<uint32_t*>(staged + tile_size());
#pragma unroll
  for (int i = 0; i < kTileItems; ++i) staged[slots[i]] = raws[i];
  if (out.indices != nullptr) {
    uint32_t mine[kTileItems];
#pragma unroll
    for (int i = 0; i < kTileItems; ++i) mine[i] = first + lesser(tile_position(i), size - 1);
    if (pass.positions != nullptr) {
#pragma unroll
      for (uint32_t& position : mine) position = pass.positions[row * whole.in.length + position];
    }
#pragma unroll
    for (int i = 0; i < kTileItems; ++i) positions[slots[i]] = mine[i];
  }
  __syncthreads();

#pragma unroll
  for (int i = 0; i < kTileItems; ++i) {
    const uint32_t place = i * blockDim.x + threadIdx.x;
    raws[i] = staged[place];
    slots[i] = place < size ? place + shifts[pass.digit(raws[i])] : ~0u;
  }
  const auto scatter = [&](auto* to, auto value) {
    to += row * out.keep;
#pragma unroll
    for (int i = 0; i < kTileItems; ++i) {
      if (slots[i] < out.keep) to[slots[i]] = value(i);
    }
  };
  out.scatter<Key>(
      scatter, [&](int i) { return raws[i]; },
      [&](int i) { return positions[i * blockDim.x + threadIdx.x]; });
}

template <class Key>
void run_passes(Context& context, const SortTask& task, ValidCount valid_count) {
  const Rows& in = task.in;
  const int passes = in.type.bytes;
  const int64_t elements = in.size();
  constexpr int64_t kBytesPerThread = kTileItems * (sizeof(Key) + sizeof(uint32_t));
  const bool is_wide =
      sizeof(Key) == 4 && kRadixThreads * kBytesPerThread <= context.shared_bytes();
  const uint32_t threads = is_wide ? kRadixThreads : kMinRadixThreads, tile = threads * kTileItems;
  const uint32_t tiles = ceil_div(in.length, tile);
  SortedRows buffers[2];
  for (int i = 0; i < lesser(passes - 1, 2); ++i) {
    buffers[i] = {context.take(elements * in.type.bytes),
                  context.take<uint32_t>(task.out.indices ? elements : 0), in.type.bytes, kInt32,
                  in.length};
  }
  const KeyOrder<Key> order = task.order<Key>();
  Pass<Key> pass{task,
                 nullptr,
                 order,
                 valid_count,
                 order.padding,
                 tiles,
                 context.take<uint32_t>(in.count * kDigits * tiles),
                 context.take<uint32_t>(in.count * kDigits)};
  const uint32_t scan_width = tiles <= 16 ? 1 : lesser(round_up(ceil_div(tiles, 4), 32), 1024u);
  const Grid scan_grid =
      scan_width == 1 ? Grid{in.count, kDigits} : Grid{in.count * kDigits, scan_width};

  for (int i = 0; i < passes; ++i) {
    const bool is_last = i == passes - 1;
    pass.step.out = is_last ? task.out : buffers[i % 2];
    launch<count_kernel<Key>>(context, {in.count * tiles, threads}, pass);
    launch<scan_kernel>(context, scan_grid, pass.counts, pass.totals, tiles, valid_count, tile,
                        scan_width);
    launch<scatter_kernel<Key>>(context, {in.count * tiles, threads, threads * kBytesPerThread},
                                pass, task, is_last);
    pass.step.in = dense_rows(pass.step.out.values, in.type, in.count, in.length);
    pass.positions = static_cast<const uint32_t*>(pass.step.out.indices);
    pass.shift += kDigitBits;
  }
}

}  // namespace

void sort_by_radix(Context& context, const SortTask& task, ValidCount valid_count) {
  with_key(task.in.type, [&]<class Key>(Key) { run_passes<Key>(context, task, valid_count); });
}

}  // namespace thrust_contrib::cuda
