// One stable pass on one byte. For each tile, a block takes four steps.
//
//  1. Count. Each warp counts its digits. The block publishes their sums at once, so that later
//     tiles seldom have to wait for them.
//  2. Stage. Each element goes to its place in shared memory, grouped by digit.
//  3. Look back. The earlier tiles' counts say at which column each digit's group begins.
//  4. Write. Neighbouring threads write neighbouring elements of a group.
#pragma once

#include "thrust_contrib/ops/sort/cuda/radix/count.cuh"

namespace thrust_contrib::cuda {

/// What a tile has published about one digit: nothing (zero), its own count plus one, or this flag
/// and the column after its last such element.
inline constexpr uint32_t kIsEnd = 1u << 31;

using SharedState = ::cuda::atomic_ref<uint32_t, ::cuda::thread_scope_device>;

/// The column of the first element with this digit in `tile`. It waits only for lower tickets.
__device__ inline uint32_t look_back(uint32_t* state, uint32_t pitch, uint32_t tile) {
  const auto earlier = [&](uint32_t j) {
    return SharedState(*(state - (j + 1) * pitch)).load(::cuda::memory_order_relaxed);
  };
  constexpr uint32_t kBatch = 2 * kLoadsInFlight;
  uint32_t sum = 0;
  for (;; tile -= kBatch, state -= kBatch * pitch) {
    uint32_t seen[kBatch];
#pragma unroll
    for (uint32_t j = 0; j < kBatch; ++j) seen[j] = j < tile ? earlier(j) : 0;
#pragma unroll
    for (uint32_t j = 0; j < kBatch; ++j) {
      while (seen[j] == 0) seen[j] = earlier(j);
      if (seen[j] >= kIsEnd) return sum + seen[j] - kIsEnd;
      sum += seen[j] - 1;
    }
  }
}

/// Only the device knows whether a launch is the last pass, or is needed at all.
template <class Key>
struct RadixLaunch {
  SortTask whole;             ///< The caller's task.
  SortTask steps[2];          ///< From this launch's input to a buffer, and to the caller's output.
  const uint32_t* positions;  ///< Of the input's elements; null in the first pass.
  KeyOrder<Key> order;
  RadixTiles tiles;
  RadixCounts<Key> counts;
  uint32_t* unsorted;  ///< If not null, receives each row's length or, once it is sorted, zero.
  int index;
};

/// A counter of each digit for each warp, then the staged tile, then its positions.
template <class Key>
constexpr int64_t radix_bytes(int64_t threads) {
  return threads / 32 * kDigits * sizeof(uint32_t) +
         threads * kTileItems * (sizeof(Key) + sizeof(uint32_t));
}

/// The lanes whose digit is this one's, from a vote on each bit. The compiler's own code for this
/// takes over twice the instructions.
__device__ __forceinline__ uint32_t lanes_with(uint32_t digit, OpaqueOne one) {
  uint32_t agreeing[kDigitBits];
#pragma unroll
  for (int bit = 0; bit < kDigitBits; ++bit) {
    // Multiplying by -1 and adding -1 inverts the votes, without the integer pipe.
    asm volatile(
        "{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0;"
        "  vote.sync.ballot.b32 %0, p, -1; @!p mad.lo.u32 %0, %0, %3, %3; }"
        : "=&r"(agreeing[bit])
        : "r"(digit), "r"(1 << bit), "r"(0u - one.value));
  }
  const auto [a, b, c, d, e, f, g, h] = agreeing;
  return and3(and3(a, b, c), and3(d, e, f), g & h);
}

/// A block's tile, in shared memory. One thread works it out for all.
struct TakenTile {
  Listed listed;
  uint32_t ticket;
  uint32_t size;  ///< Of its valid part.
};

template <class Key>
class RadixPass {
 public:
  __device__ RadixPass(const RadixLaunch<Key>& launch, const Schedule& schedule)
      : launch_(launch),
        is_last_(launch.index + 1 == schedule.passes()),
        shift_(schedule.shift(launch.index)),
        origin_(schedule.origin(launch.index)) {}

  /// The host does not know how many tiles segments have, so blocks take tickets until none is
  /// left.
  __device__ __forceinline__ void run() const {
    __shared__ TakenTile tiles[2];
    take(tiles[0]);
    __syncthreads();
#pragma unroll 1
    for (uint32_t turn = 0; tiles[turn].ticket < launch_.tiles.count(); turn ^= 1) {
      run_tile(tiles[turn], tiles[turn ^ 1]);
    }
  }

 private:
  /// A block may wait for any with a lower ticket, which CUDA does not promise of a lower index.
  /// By a thread that owns no digit, if there is one. A barrier must follow.
  __device__ __forceinline__ void take(TakenTile& tile) const {
    if (threadIdx.x != blockDim.x - 1) return;
    const uint32_t ticket = tile.ticket = atomicAdd(launch_.counts.tickets + launch_.index, 1);
    if (ticket >= launch_.tiles.count()) return;
    const Listed listed = tile.listed = launch_.tiles[ticket];
    const uint32_t before = min(listed.tile * RadixTiles::size(), listed.window.count);
    tile.size = min(RadixTiles::size(), listed.window.count - before);
  }

  __device__ __forceinline__ void run_tile(const TakenTile& tile, TakenTile& next) const {
    const auto [row, window, index] = tile.listed;
    const uint32_t first = index * RadixTiles::size();
    const bool is_full = tile.size == RadixTiles::size();
    if (!is_full && is_last_ && launch_.tiles.list.items == nullptr) {
      const Span tail{first + tile.size + threadIdx.x, first + RadixTiles::size(), blockDim.x};
      launch_.whole.from(window.start).template copy_tail<Key>(row, tail);
    }
    if (tile.size == 0) return __syncthreads(), take(next), __syncthreads();

    Key raws[kTileItems];
    uint32_t digits[kTileItems / 4], positions[kTileItems];
    const auto load_and_count = [&](auto exists) {
      load(raws, positions, row, window.start + first + first_slot<kTileItems>(), exists);
      count_digits(raws, exists, digits);
    };
    const int32_t left = tile.size - first_slot<kTileItems>();
    is_full ? load_and_count([](int) { return true; })
            : load_and_count([&](int i) { return 32 * i < left; });
    const uint32_t group = place_groups(tile);
    stage(raws, positions, digits);

    __shared__ uint32_t shifts[kDigits];
    take(next);
    const uint32_t column = first_column(tile.listed, tile.ticket);
    if (threadIdx.x < kDigits) {
      shifts[threadIdx.x] = column - (group & 0xffff);
      publish(tile.ticket, kIsEnd | (column + (group >> 16)));
    }
    __syncthreads();
    write(tile, shifts);
  }

  __device__ static uint32_t* counters(uint32_t warp) {
    return reinterpret_cast<uint32_t*>(shared_memory()) + warp * kDigits;
  }
  __device__ static Key* staged() { return reinterpret_cast<Key*>(counters(warp_count())); }
  __device__ static uint32_t* staged_positions() {
    return reinterpret_cast<uint32_t*>(staged() + RadixTiles::size());
  }

  __device__ uint32_t digit_of(Key raw) const {
    return (uint32_t(launch_.order(raw) >> shift_) - origin_) % kDigits;
  }

  /// A narrow key leaves the low byte of its raw free, where its digit is staged with it.
  __device__ bool carries_digit() const { return sizeof(Key) == 4 && launch_.order.padding > 0; }

  __device__ uint32_t* state(uint32_t ticket) const {
    const RadixCounts<Key>& counts = launch_.counts;
    return counts.states + (int64_t{ticket} * counts.launches + launch_.index) * kDigits +
           threadIdx.x;
  }

  __device__ void publish(uint32_t ticket, uint32_t value) const {
    SharedState(*state(ticket)).store(value, ::cuda::memory_order_relaxed);
  }

  template <class Exists>
  __device__ __forceinline__ void load(Key (&raws)[kTileItems], uint32_t (&positions)[kTileItems],
                                       int64_t row, uint32_t first, Exists exists) const {
    const Rows& in = launch_.steps[0].in;
    in.from(first).template read<Key>(row, [&](auto at) {
#pragma unroll
      for (int i = 0; i < kTileItems; ++i) raws[i] = exists(i) ? at(32 * i) : 0;
    });
    if (launch_.positions == nullptr) {
#pragma unroll
      for (int i = 0; i < kTileItems; ++i) positions[i] = first + 32 * i;
    } else {
      const uint32_t* from = advanced(launch_.positions, row * in.pitch + first);
#pragma unroll
      for (int i = 0; i < kTileItems; ++i) positions[i] = exists(i) ? from[32 * i] : 0;
    }
  }

  /// Packs the digits four to a word. Spare slots take the last digit. They are in a row's last
  /// tile, which no other looks back at.
  template <class Exists>
  __device__ __forceinline__ void count_digits(const Key (&raws)[kTileItems], Exists exists,
                                               uint32_t (&digits)[kTileItems / 4]) const {
    uint32_t* own = counters(warp_id());
    for (uint32_t i = 0; i < kDigits / 4; i += 32)
      reinterpret_cast<uint4*>(own)[i + lane_id()] = {};
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kTileItems; ++i) {
      const uint32_t digit = exists(i) ? digit_of(raws[i]) : kDigits - 1;
      atomicAdd(&own[digit], 1);
      digits[i / 4] =
          i % 4 == 0 ? digit : digit * (launch_.order.one.value << i % 4 * 8) + digits[i / 4];
    }
  }

  /// Turns each warp's count of a digit into the place of its first such element. The thread of a
  /// digit gets its group's size in the upper half, and first place in the lower. Is a barrier.
  /// A row's first tile publishes only its ends, so that no look back goes past it.
  __device__ __forceinline__ uint32_t place_groups(const TakenTile& tile) const {
    __syncthreads();
    const uint32_t warps = threadIdx.x < kDigits ? warp_count() : 0;
    uint32_t size = 0;
#pragma unroll 1
    for (uint32_t warp = 0; warp < warps; warp += 8) {
      for (int j = 0; j < 8; ++j) size += counters(warp + j)[threadIdx.x];
    }
    if (warps > 0 && tile.listed.tile > 0) publish(tile.ticket, size + 1);
    const uint32_t first = block_prefix<true>(size).before;
#pragma unroll 1
    for (uint32_t warp = 0, place = first; warp < warps; warp += 8) {
      uint32_t sizes[8];
      for (int j = 0; j < 8; ++j) sizes[j] = counters(warp + j)[threadIdx.x];
      for (int j = 0; j < 8; ++j) counters(warp + j)[threadIdx.x] = place, place += sizes[j];
    }
    __syncthreads();
    return size << 16 | first;
  }

  /// Votes on a digit's bits find the lanes that share it, which take its next places in order.
  __device__ __forceinline__ void stage(const Key (&raws)[kTileItems],
                                        const uint32_t (&positions)[kTileItems],
                                        const uint32_t (&digits)[kTileItems / 4]) const {
    uint32_t* own = counters(warp_id());
    uint32_t up_to_own = ~lanes_above();
    asm volatile("" : "+r"(up_to_own));  // Or it would be worked out for each item.
    const uint32_t carried = carries_digit() ? kDigits - 1 : 0;
#pragma unroll
    for (int i = 0; i < kTileItems; ++i) {
      const uint32_t digit = __byte_perm(digits[i / 4], 0, 0x4440 + i % 4);
      const uint32_t peers = lanes_with(digit, launch_.order.one);
      const uint32_t next = own[digit] + __popc(peers & up_to_own);
      __syncwarp();
      if (peers <= up_to_own) own[digit] = next;
      __syncwarp();
      (staged() - 1)[next] = raws[i] | (digit & carried);
      (staged_positions() - 1)[next] = positions[i];
    }
  }

  /// Of this thread's digit in the tile.
  __device__ __forceinline__ uint32_t first_column(const Listed& listed, uint32_t ticket) const {
    const bool owns_digit = threadIdx.x < kDigits;
    if (listed.tile > 0) {
      return owns_digit ? look_back(state(ticket), launch_.counts.launches * kDigits, listed.tile)
                        : 0;
    }
    const uint32_t* totals = launch_.counts.totals +
                             launch_.tiles.totals_of(listed) * launch_.counts.launches * kDigits +
                             (shift_ - launch_.order.padding) / kDigitBits * kDigits;
    return block_prefix<true>(owns_digit ? totals[(threadIdx.x + origin_) % kDigits] : 0).before;
  }

  /// `shifts` turn each digit's places into columns.
  __device__ __forceinline__ void write(const TakenTile& tile, const uint32_t* shifts) const {
    SortedRows out = launch_.steps[is_last_].from(tile.listed.window.start).out;
    out.origin = 0;  // The positions have had the start since the first pass.
    const int64_t offset = out.offset(tile.listed.row);
    const uint32_t slot = first_slot<kTileItems>();
    Key raws[kTileItems];
    uint32_t columns[kTileItems];
    const auto locate = [&](auto digit) {
#pragma unroll
      for (int i = 0; i < kTileItems; ++i) {
        raws[i] = staged()[slot + 32 * i];
        columns[i] = slot + 32 * i + shifts[digit(raws[i])];
      }
    };
    carries_digit() ? locate([](Key raw) { return raw % kDigits; })
                    : locate([&](Key raw) { return digit_of(raw); });
    const auto write_if = [&](auto is_kept) {
      const auto scatter = [&](auto* to, auto value) {
        to = advanced(to, offset);
#pragma unroll
        for (int i = 0; i < kTileItems; ++i) {
          const auto element = value(i);
          if (is_kept(i)) to[columns[i]] = element;
        }
      };
      out.scatter<Key>(
          scatter, [&](int i) { return raws[i]; },
          [&](int i) { return staged_positions()[slot + 32 * i]; });
    };
    const int32_t left = tile.size - slot;
    tile.size == RadixTiles::size() && out.keep >= tile.listed.window.count
        ? write_if([](int) { return true; })
        : write_if([&](int i) { return (32 * i < left) & (columns[i] < out.keep); });
  }

  const RadixLaunch<Key>& launch_;
  bool is_last_;
  int shift_;
  uint32_t origin_;
};

template <class Key>
__global__ void __launch_bounds__(sizeof(Key) == 4 ? 1024 : kMinRadixThreads,
                                  sizeof(Key) == 4 ? 1 : 2)
    radix_pass_kernel(const __grid_constant__ RadixLaunch<Key> launch) {
  // The list was complete before the counting began, so a block with no tile need not wait.
  if (launch.tiles.list.lacks(blockIdx.x)) return end_alongside();
  begin_kernel();
  const Schedule schedule(*launch.counts.extent, launch.order.padding);
  const bool is_in_vain = !schedule.is_within(launch.counts.launches, launch.order.padding);
  if (launch.unsorted != nullptr && launch.index == 0 && blockIdx.x == 0) {
    for (int64_t row = threadIdx.x; row < launch.whole.in.count; row += blockDim.x) {
      launch.unsorted[row] = is_in_vain ? launch.whole.in.length : 0;
    }
  }
  if (is_in_vain || launch.index >= schedule.passes()) return;
  RadixPass<Key>(launch, schedule).run();
}

}  // namespace thrust_contrib::cuda
