// A least-significant-digit radix sort that knows about rows and valid counts, after Adinets and
// Merrill's Onesweep.
//
// One read counts every pass's digits. In a pass, a tile then learns where its digits go by looking
// back at the tiles before it in its row. Passes move the raw bits, the first makes the positions,
// and the last writes the caller's outputs, so nothing runs around them.
#include <cuda/atomic>

#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sort/cuda/tiers.h"
#include "thrust_contrib/ops/sort/cuda/tile_rank.cuh"

namespace thrust_contrib::cuda {
namespace {

constexpr int kDigitBits = 8;
constexpr uint32_t kDigits = 1 << kDigitBits;
static_assert(kMinRadixThreads >= kDigits);

/// What a tile has published about one digit: nothing (zero), its own count plus one, or this flag
/// and the column after its last such element.
constexpr uint32_t kIsEnd = 1u << 31;

using SharedState = ::cuda::atomic_ref<uint32_t, ::cuda::thread_scope_device>;

struct Counts {
  uint32_t* totals;   ///< [rows, passes, digits]
  uint32_t* tickets;  ///< [passes]
  uint32_t* states;   ///< [rows, tiles, passes, digits]
  uint32_t tiles;
  uint32_t pitch;  ///< Passes times digits.
};

__device__ uint32_t tile_size() { return blockDim.x * kTileItems; }

/// Adds up the totals and clears the states. A row's tiles are shared among `row_blocks`.
template <class Key>
__global__ void __launch_bounds__(kRadixThreads)
    count_kernel(Rows in, KeyOrder<Key> order, ValidCount valid_count, Counts counts,
                 uint32_t row_blocks) {
  begin_kernel();
  const int64_t row = blockIdx.x / row_blocks;
  const uint32_t count = valid_count(row);
  uint32_t* histogram = reinterpret_cast<uint32_t*>(shared_memory());
  for (uint32_t i = threadIdx.x; i < counts.pitch; i += blockDim.x) histogram[i] = 0;
  __syncthreads();
  for (uint32_t tile = blockIdx.x % row_blocks; tile * tile_size() < count; tile += row_blocks) {
    const uint32_t first = tile * tile_size(), size = min(tile_size(), count - first);
    Key keys[kTileItems];
    load_tile(keys, in, row, first, size, Key{0});
    uint32_t* states = counts.states + (row * counts.tiles + tile) * counts.pitch;
    for (uint32_t i = threadIdx.x; i < counts.pitch; i += blockDim.x) states[i] = 0;
    for (Key& key : keys) key = order(key);
    const int32_t left = size - first_slot<kTileItems>();
#pragma unroll 1
    for (int pass = 0; pass < in.type.bytes; ++pass) {
      const int shift = order.padding + pass * kDigitBits;
#pragma unroll
      for (int i = 0; i < kTileItems; ++i) {
        if (32 * i < left) atomicAdd(&histogram[pass * kDigits + (keys[i] >> shift) % kDigits], 1);
      }
    }
  }
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < counts.pitch; i += blockDim.x) {
    if (histogram[i] != 0) atomicAdd(&counts.totals[row * counts.pitch + i], histogram[i]);
  }
}

/// The column of the first element with this digit in `tile`. It waits only for lower tickets.
__device__ uint32_t look_back(uint32_t* state, uint32_t pitch, uint32_t tile) {
  const auto earlier = [&](uint32_t j) {
    return SharedState(*(state - (j + 1) * pitch)).load(::cuda::memory_order_relaxed);
  };
  uint32_t sum = 0;
  for (;; tile -= kLoadsInFlight, state -= kLoadsInFlight * pitch) {
    uint32_t seen[kLoadsInFlight];
#pragma unroll
    for (uint32_t j = 0; j < kLoadsInFlight; ++j) seen[j] = j < tile ? earlier(j) : 0;
#pragma unroll
    for (uint32_t j = 0; j < kLoadsInFlight; ++j) {
      while (seen[j] == 0) seen[j] = earlier(j);
      if (seen[j] >= kIsEnd) return sum + seen[j] - kIsEnd;
      sum += seen[j] - 1;
    }
  }
}

template <class Key>
struct Pass {
  SortTask step;              ///< From this pass's input to its output.
  const uint32_t* positions;  ///< Of the input's elements; null in the first pass.
  KeyOrder<Key> order;
  ValidCount valid_count;
  Counts counts;
  int index;

  __device__ uint32_t digit(Key raw) const {
    return (order(raw) >> (order.padding + index * kDigitBits)) % kDigits;
  }
};

/// `whole` is the caller's task, whose tail the last pass copies.
template <class Key>
__global__ void __launch_bounds__(sizeof(Key) == 4 ? kRadixThreads : kMinRadixThreads, 2)
    scatter_kernel(Pass<Key> pass, SortTask whole) {
  begin_kernel();
  const Counts& counts = pass.counts;
  const uint32_t block = take_ticket(counts.tickets + pass.index);
  const int64_t row = block / counts.tiles;
  const uint32_t tile = block % counts.tiles, first = tile * tile_size();
  const uint32_t count = pass.valid_count(row);
  const SortedRows& out = pass.step.out;
  if (pass.index + 1 == whole.in.type.bytes) {
    whole.copy_tail<Key>(row, {max(first, count) + threadIdx.x, first + tile_size(), blockDim.x});
  }
  if (first >= count) return;
  const uint32_t size = min(tile_size(), count - first), slot = first_slot<kTileItems>();
  const int32_t left = size - slot;
  Key raws[kTileItems];
  load_tile(raws, pass.step.in, row, first, size, Key{0});

  // Spare slots take the last digit. They are in the last tile, which no other looks back at.
  const auto classify = [&](int item, auto& digits, auto& peers) {
#pragma unroll
    for (int j = 0; j < kRankBatch; ++j) {
      digits[j] = pass.digit(raws[item + j]) | (32 * (item + j) < left ? 0 : kDigits - 1);
      for (int bit = 0; bit < kDigitBits; ++bit) {
        keep_agreeing(peers[j], digits[j] & 1 << bit, pass.order.one);
      }
    }
  };
  // First each digit's range in the grouped tile, then what turns a place there into a column.
  __shared__ uint32_t shifts[kDigits];
  uint32_t* states = counts.states + int64_t{block} * counts.pitch + pass.index * kDigits;
  const auto publish = [&](uint32_t digit, uint32_t state) {
    SharedState(states[digit]).store(state, ::cuda::memory_order_relaxed);
  };
  uint32_t places[kTileItems];
  rank_tile(places, kDigitBits, shared_memory(), classify,
            [&](uint32_t digit, uint32_t begin, uint32_t end) {
              if (tile > 0) publish(digit, end - begin + 1);
              shifts[digit] = end << 16 | begin;
            });

  Key* staged = reinterpret_cast<Key*>(shared_memory());
  uint32_t* positions = reinterpret_cast<uint32_t*>(staged + tile_size());
#pragma unroll
  for (int i = 0; i < kTileItems; ++i) staged[places[i]] = raws[i];
  uint32_t mine[kTileItems];
#pragma unroll
  for (int i = 0; i < kTileItems; ++i) mine[i] = first + slot + 32 * i;
  if (pass.positions != nullptr) {
    const uint32_t* from = advanced(pass.positions, row * whole.in.length + first + slot);
#pragma unroll
    for (int i = 0; i < kTileItems; ++i) {
      if (32 * i < left) mine[i] = from[32 * i];
    }
  }

  const bool owns_digit = threadIdx.x < kDigits;
  uint32_t column = 0;
  if (tile == 0) {
    const uint32_t* totals = counts.totals + row * counts.pitch + pass.index * kDigits;
    column = block_prefix(owns_digit ? totals[threadIdx.x] : 0).before;
  } else if (owns_digit) {
    column = look_back(states + threadIdx.x, counts.pitch, tile);
  }
  if (owns_digit) {
    const uint32_t range = shifts[threadIdx.x], shift = column - (range & 0xffff);
    publish(threadIdx.x, kIsEnd | (shift + (range >> 16)));
    shifts[threadIdx.x] = shift;
  }
  if (out.indices != nullptr) {
#pragma unroll
    for (int i = 0; i < kTileItems; ++i) positions[places[i]] = mine[i];
  }
  __syncthreads();

#pragma unroll
  for (int i = 0; i < kTileItems; ++i) {
    raws[i] = staged[slot + 32 * i];
    places[i] = (slot + 32 * i + shifts[pass.digit(raws[i])]) | (32 * i < left ? 0 : ~0u);
  }
  const auto scatter = [&](auto* to, auto value) {
    to = advanced(to, row * out.keep);
#pragma unroll
    for (int i = 0; i < kTileItems; ++i) {
      const auto element = value(i);
      if (places[i] < out.keep) to[places[i]] = element;
    }
  };
  out.scatter<Key>(
      scatter, [&](int i) { return raws[i]; }, [&](int i) { return positions[slot + 32 * i]; });
}

template <class Key>
void run_passes(Context& context, const SortTask& task, ValidCount valid_count) {
  const Rows& in = task.in;
  const int passes = in.type.bytes;
  constexpr int64_t kBytesPerThread = kTileItems * (sizeof(Key) + sizeof(uint32_t));
  const bool is_wide =
      sizeof(Key) == 4 && kRadixThreads * kBytesPerThread <= context.shared_bytes();
  const uint32_t threads = is_wide ? kRadixThreads : kMinRadixThreads;
  const uint32_t tiles = ceil_div(in.length, threads * kTileItems), pitch = passes * kDigits;
  SortedRows buffers[2];
  for (int i = 0; i < min(passes - 1, 2); ++i) {
    buffers[i] = {context.take(in.size() * in.type.bytes),
                  context.take<uint32_t>(task.out.indices ? in.size() : 0), in.type.bytes, kInt32,
                  in.length};
  }
  uint32_t* totals = context.take<uint32_t>(in.count * pitch + passes);
  const Counts counts{totals, totals + in.count * pitch,
                      context.take<uint32_t>(in.count * tiles * pitch), tiles, pitch};

  for_each(context, in.count * pitch + passes, [totals] __device__(int64_t i) { totals[i] = 0; });
  // Blocks that each count many tiles seldom contend for the totals.
  const uint32_t row_blocks =
      min<int64_t>(tiles, ceil_div<int64_t>(2048 / threads * context.multiprocessors(), in.count));
  const Grid counting{in.count * row_blocks, threads, pitch * int64_t{sizeof(uint32_t)}};
  launch<count_kernel<Key>>(context, counting, in, task.order<Key>(), valid_count, counts,
                            row_blocks);

  Pass<Key> pass{task, nullptr, task.order<Key>(), valid_count, counts, 0};
  for (int i = 0; i < passes; ++i) {
    pass.index = i;
    pass.step.out = i + 1 == passes ? task.out : buffers[i % 2];
    launch<scatter_kernel<Key>>(context, {in.count * tiles, threads, threads * kBytesPerThread},
                                pass, task);
    pass.step.in = dense_rows(pass.step.out.values, in.type, in.count, in.length);
    pass.positions = static_cast<const uint32_t*>(pass.step.out.indices);
  }
}

}  // namespace

void sort_by_radix(Context& context, const SortTask& task, ValidCount valid_count) {
  trace("radix");
  with_key(task.in.type, [&]<class Key>(Key) { run_passes<Key>(context, task, valid_count); });
}

}  // namespace thrust_contrib::cuda
