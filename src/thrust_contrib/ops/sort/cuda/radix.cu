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

/// The tiles of all rows, numbered in order. Those of segments have been listed.
struct Tiles {
  ValidCount valid_count;
  uint32_t per_row, most;
  SegmentList list{};

  __device__ static uint32_t size() { return blockDim.x * kTileItems; }
  __device__ uint32_t count() const { return list.items ? *list.size : most; }

  __device__ Listed operator[](uint32_t i) const {
    return list.items ? list.items[i]
                      : Listed{i / per_row, valid_count.window(i / per_row), i % per_row};
  }

  /// Which set of totals a tile's row has. No two listed segments start within `over`.
  __device__ int64_t totals_of(const Listed& tile) const {
    return list.items ? tile.window.start / list.over : tile.row;
  }
};

struct Counts {
  uint32_t* totals;   ///< [rows, passes, digits]
  uint32_t* tickets;  ///< [passes]
  uint32_t* states;   ///< [tiles, passes, digits]
  uint32_t pitch;     ///< Passes times digits.
};

/// Adds up the totals and clears the states.
template <class Key>
__global__ void __launch_bounds__(kRadixThreads)
    count_kernel(Rows in, KeyOrder<Key> order, Tiles tiles, Counts counts) {
  begin_kernel();
  uint32_t* histogram = reinterpret_cast<uint32_t*>(shared_memory());
  for (uint32_t i = threadIdx.x; i < counts.pitch; i += blockDim.x) histogram[i] = 0;
  __syncthreads();
  for (uint32_t index = blockIdx.x, end = tiles.count(); index < end; index += gridDim.x) {
    const Listed tile = tiles[index];
    const uint32_t first = min(tile.tile * tiles.size(), tile.window.count);
    const uint32_t size = min(tiles.size(), tile.window.count - first);
    Key keys[kTileItems];
    load_tile(keys, in.from(tile.window.start), tile.row, first, size, Key{0});
    uint32_t* states = counts.states + int64_t{index} * counts.pitch;
    for (uint32_t i = threadIdx.x; i < counts.pitch && size > 0; i += blockDim.x) states[i] = 0;
    for (Key& key : keys) key = order(key);
    const int32_t left = size - first_slot<kTileItems>();
#pragma unroll 1
    for (int pass = 0; pass < in.type.bytes && left > 0; ++pass) {
      const int shift = order.padding + pass * kDigitBits;
#pragma unroll
      for (int i = 0; i < kTileItems; ++i) {
        if (32 * i < left) atomicAdd(&histogram[pass * kDigits + (keys[i] >> shift) % kDigits], 1);
      }
    }
    if (index + gridDim.x < end && tiles[index + gridDim.x].row == tile.row) continue;
    __syncthreads();
    uint32_t* totals = counts.totals + tiles.totals_of(tile) * counts.pitch;
    for (uint32_t i = threadIdx.x; i < counts.pitch; i += blockDim.x) {
      if (histogram[i] != 0) atomicAdd(&totals[i], histogram[i]);
      histogram[i] = 0;
    }
    __syncthreads();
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
  Tiles tiles;
  Counts counts;
  int index;

  __device__ uint32_t digit(Key raw) const {
    return (order(raw) >> (order.padding + index * kDigitBits)) % kDigits;
  }
};

/// `whole` is the caller's task, whose tail the last pass copies.
template <class Key>
__device__ __forceinline__ void scatter_tile(const Pass<Key>& pass, const SortTask& whole,
                                             uint32_t block) {
  const Counts& counts = pass.counts;
  const Listed listed = pass.tiles[block];
  const int64_t row = listed.row;
  const auto [start, count] = listed.window;
  const uint32_t tile = listed.tile, first = tile * Tiles::size();
  const SortTask step = pass.step.from(start);
  if (pass.index + 1 == step.in.type.bytes && pass.tiles.list.items == nullptr) {
    const Span tail{max(first, count) + threadIdx.x, first + Tiles::size(), blockDim.x};
    whole.from(start).copy_tail<Key>(row, tail);
  }
  if (first >= count) return;
  const uint32_t size = min(Tiles::size(), count - first), slot = first_slot<kTileItems>();
  const int32_t left = size - slot;
  Key raws[kTileItems];
  load_tile(raws, step.in, row, first, size, Key{0});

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
  uint32_t* positions = reinterpret_cast<uint32_t*>(staged + Tiles::size());
#pragma unroll
  for (int i = 0; i < kTileItems; ++i) staged[places[i]] = raws[i];
  uint32_t mine[kTileItems];
#pragma unroll
  for (int i = 0; i < kTileItems; ++i) mine[i] = start + first + slot + 32 * i;
  if (pass.positions != nullptr) {
    const uint32_t* from = advanced(pass.positions, row * step.in.pitch + start + first + slot);
#pragma unroll
    for (int i = 0; i < kTileItems; ++i) {
      if (32 * i < left) mine[i] = from[32 * i];
    }
  }

  const bool owns_digit = threadIdx.x < kDigits;
  uint32_t column = 0;
  if (tile == 0) {
    const uint32_t* totals =
        counts.totals + pass.tiles.totals_of(listed) * counts.pitch + pass.index * kDigits;
    column = block_prefix(owns_digit ? totals[threadIdx.x] : 0).before;
  } else if (owns_digit) {
    column = look_back(states + threadIdx.x, counts.pitch, tile);
  }
  if (owns_digit) {
    const uint32_t range = shifts[threadIdx.x], shift = column - (range & 0xffff);
    publish(threadIdx.x, kIsEnd | (shift + (range >> 16)));
    shifts[threadIdx.x] = shift;
  }
  SortedRows out = step.out;
  out.origin = 0;  // The positions have had the start since the first pass.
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
    to = advanced(to, out.offset(row));
#pragma unroll
    for (int i = 0; i < kTileItems; ++i) {
      const auto element = value(i);
      if (places[i] < out.keep) to[places[i]] = element;
    }
  };
  out.scatter<Key>(
      scatter, [&](int i) { return raws[i]; }, [&](int i) { return positions[slot + 32 * i]; });
}

/// The host does not know how many tiles segments have, so blocks take tickets until none is left.
template <class Key>
__global__ void __launch_bounds__(sizeof(Key) == 4 ? kRadixThreads : kMinRadixThreads, 2)
    scatter_kernel(Pass<Key> pass, SortTask whole) {
  // The list was complete before the counting began, so a block with no tile need not wait.
  if (pass.tiles.list.lacks(blockIdx.x)) return end_alongside();
  begin_kernel();
#pragma unroll 1
  for (uint32_t tile;
       (tile = take_ticket(pass.counts.tickets + pass.index)) < pass.tiles.count();) {
    scatter_tile(pass, whole, tile);
    __syncthreads();
  }
}

template <class Key>
constexpr int64_t kBytesPerThread = kTileItems * (sizeof(Key) + sizeof(uint32_t));

/// `rows` is how many sets of totals there are.
template <class Key>
void run_passes(Context& context, const SortTask& task, const Tiles& tiles, int64_t rows) {
  trace("radix");
  const Rows& in = task.in;
  const int passes = in.type.bytes;
  const uint32_t threads = radix_tile_size(context, in.type) / kTileItems, pitch = passes * kDigits;
  // Segments share one row of each buffer, as they do of the input.
  const int64_t size = tiles.list.items ? in.length : in.size();
  const uint32_t buffer_pitch = tiles.list.items ? 0 : in.length;
  const auto take_buffer = [&](bool is_used) {
    return SortedRows{context.take(is_used ? size * in.type.bytes : 0),
                      context.take<uint32_t>(is_used && task.out.indices ? size : 0),
                      in.type.bytes,
                      kInt32,
                      in.length,
                      buffer_pitch};
  };
  const SortedRows buffers[2] = {take_buffer(passes > 1), take_buffer(passes > 2)};
  uint32_t* totals = context.take<uint32_t>(rows * pitch + passes);
  const Counts counts{totals, totals + rows * pitch,
                      context.take<uint32_t>(int64_t{tiles.most} * pitch), pitch};

  for_each(context, rows * pitch + passes, [totals] __device__(int64_t i) { totals[i] = 0; });
  // Blocks that each count many tiles seldom contend for the totals.
  const Grid counting{min<int64_t>(tiles.most, 2048 / threads * context.multiprocessors()), threads,
                      pitch * int64_t{sizeof(uint32_t)}};
  launch<count_kernel<Key>>(context, counting, in, task.order<Key>(), tiles, counts);

  const Grid scattering{min<int64_t>(tiles.most, 2 * context.multiprocessors()), threads,
                        threads * kBytesPerThread<Key>};
  Pass<Key> pass{task, nullptr, task.order<Key>(), tiles, counts, 0};
  for (; pass.index != passes; ++pass.index) {
    const bool is_last = pass.index + 1 == passes;
    pass.step.out = is_last ? task.out : buffers[pass.index % 2];
    pass.step.tail = is_last ? task.tail : Tail::kInPlace;
    launch<scatter_kernel<Key>>(context, scattering, pass, task);
    pass.step.in = {pass.step.out.values, in.type, in.count, in.length, buffer_pitch};
    pass.positions = static_cast<const uint32_t*>(pass.step.out.indices);
  }
}

}  // namespace

uint32_t radix_tile_size(const Context& context, DType type) {
  const bool is_wide =
      type.bytes <= 4 && kRadixThreads * kBytesPerThread<uint32_t> <= context.shared_bytes();
  return (is_wide ? kRadixThreads : kMinRadixThreads) * kTileItems;
}

void sort_by_radix(Context& context, const SortTask& task, ValidCount valid_count) {
  const uint32_t per_row = ceil_div(task.in.length, radix_tile_size(context, task.in.type));
  const Tiles tiles{valid_count, per_row, uint32_t(task.in.count * per_row)};
  with_key(task.in.type,
           [&]<class Key>(Key) { run_passes<Key>(context, task, tiles, task.in.count); });
}

void sort_by_radix(Context& context, const SortTask& task, SegmentList list) {
  const Tiles tiles{whole_rows(0), 0, list.room, list};
  const int64_t rows = task.in.length / list.over;
  with_key(task.in.type, [&]<class Key>(Key) { run_passes<Key>(context, task, tiles, rows); });
}

}  // namespace thrust_contrib::cuda
