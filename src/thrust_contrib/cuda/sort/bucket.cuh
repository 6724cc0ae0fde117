// The second half of the partition tier: a block gathers one bucket and sorts it on chip.
#pragma once

#include "thrust_contrib/cuda/block/team_sort.cuh"
#include "thrust_contrib/cuda/sort/partition.cuh"

namespace thrust_contrib::cuda {

/// Where a bucket's elements lie in the partitioned row.
struct Fragments {
  uint32_t* ordinals;  ///< [tiles + 1]: how many of the bucket's elements precede each fragment.
  uint32_t* sources;   ///< [tiles]: where in the row each fragment starts.
  uint32_t tiles;
  uint32_t size = 0;   ///< Elements in the bucket.
  uint32_t first = 0;  ///< Elements in earlier buckets.

  __device__ Fragments(char* shared, const uint16_t* starts, const PartitionPlan& plan,
                       uint32_t count)
      : ordinals(reinterpret_cast<uint32_t*>(shared)),
        sources(ordinals + plan.tiles + 1),
        tiles(ceil_div(count, plan.tile)) {
    for (uint32_t base = 0; base < tiles; base += blockDim.x) {
      const uint32_t tile = base + threadIdx.x;
      const uint32_t begin = tile < tiles ? starts[tile] : 0;
      const uint32_t end = tile < tiles ? starts[plan.tiles + tile] : 0;
      const Prefix<uint64_t> prefix = block_prefix(uint64_t{begin} << 32 | (end - begin));
      if (tile < tiles) {
        ordinals[tile] = size + static_cast<uint32_t>(prefix.before);
        sources[tile] = tile * plan.tile + begin;
      }
      size += static_cast<uint32_t>(prefix.total);
      first += prefix.total >> 32;
    }
    if (threadIdx.x == 0) ordinals[tiles] = size;
    __syncthreads();
  }

  /// Writes each element's place in the partitioned row. Sorted input makes a few long fragments
  /// and huge rows make many short ones, so a lane takes a short one and a warp a long one.
  __device__ void list(uint32_t* places) const {
    constexpr uint32_t kShort = 24;
    for (uint32_t base = 0; base < tiles; base += blockDim.x) {
      const uint32_t tile = base + lane_id() * warp_count() + warp_id();
      uint32_t ordinal = 0, length = 0, source = 0;
      if (tile < tiles) {
        ordinal = ordinals[tile];
        length = ordinals[tile + 1] - ordinal;
        source = sources[tile];
      }
      if (length <= kShort) {
        for (uint32_t i = 0; i < length; ++i) places[ordinal + i] = source + i;
      }
      for (uint32_t rest = __ballot_sync(kAllLanes, length > kShort); rest; rest &= rest - 1) {
        const int owner = __ffs(rest) - 1;
        uint32_t* to = places + __shfl_sync(kAllLanes, ordinal, owner);
        const uint32_t from = __shfl_sync(kAllLanes, source, owner);
        const uint32_t end = __shfl_sync(kAllLanes, length, owner);
#pragma unroll 1
        for (uint32_t i = lane_id(); i < end; i += 32) to[i] = from + i;
      }
    }
    __syncthreads();
  }

  /// Calls `f(place)` for every element of the bucket, shared among `step` threads.
  template <class F>
  __device__ void visit(uint32_t rank, uint32_t step, F f) const {
    for (uint32_t tile = 0; tile < tiles; ++tile) {
      const uint32_t length = ordinals[tile + 1] - ordinals[tile];
      for (uint32_t i = rank; i < length; i += step) f(sources[tile] + i);
    }
  }
};

template <class Key, int kItems>
constexpr int64_t bucket_bytes(uint32_t capacity) {
  return capacity * sizeof(uint32_t) + TeamSort<Key, kItems>::bytes(capacity / kItems);
}

template <class Key, int kItems>
__global__ void __launch_bounds__(kMaxTeamThreads<kItems>)
    bucket_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, PartitionPlan plan,
                  Partitioned from) {
  begin_kernel();
  const int64_t row = blockIdx.x / plan.buckets;
  const uint32_t bucket = blockIdx.x % plan.buckets;
  const uint32_t count = valid_count(row), buckets = plan.buckets_for(count);
  if (bucket >= buckets) return;

  uint32_t* places = reinterpret_cast<uint32_t*>(shared_memory());
  char* shared = reinterpret_cast<char*>(places + plan.capacity);
  Rows source = task.in;
  const uint16_t* offsets = nullptr;
  const auto position_of = [&](uint32_t place) {
    return offsets ? (place & ~(plan.tile - 1)) + offsets[place] : place;
  };
  uint32_t size = count, first = 0;
  if (buckets == 1) {
    for (uint32_t i = threadIdx.x; i < size; i += blockDim.x) places[i] = i;
    __syncthreads();
  } else {
    source.data = from.values;
    source.pitch = source.length;
    if (from.offsets != nullptr) offsets = from.offsets + row * source.length;
    const Fragments fragments(
        shared, from.starts + (row * (plan.buckets + 1) + bucket) * plan.tiles, plan, count);
    size = fragments.size;
    first = fragments.first;
    if (first >= task.out.keep) return;
    if (size > plan.capacity) {
      // The sample makes this about as likely as a hardware fault, so it only has to be right.
      // Places ascend with positions within a bucket, so they break ties as well.
      fragments.visit(warp_id(), warp_count(), [&](uint32_t place) {
        const Key raw = source.raw<Key>(row, place);
        uint32_t rank = 0;
        fragments.visit(lane_id(), 32, [&](uint32_t other) {
          rank +=
              Entry<Key>{other, order(source.raw<Key>(row, other))} < Entry<Key>{place, order(raw)};
        });
        rank = warp_sum(rank);
        if (lane_id() == 0) task.out.write_one(row, first + rank, raw, position_of(place));
      });
      return;
    }
    fragments.list(places);
  }

  const Team team{team_threads(size, kItems), threadIdx.x};
  if (size == 0 || team.rank >= team.size) return;
  TeamSort<Key, kItems> sort(team, shared, order);
  source.read<Key>(row,
                   [&](auto at) { sort.load(size, [&](uint32_t i) { return at(places[i]); }); });
  if (offsets != nullptr) {
    // Fetched now, while neighbouring threads still hold neighbouring elements.
    uint32_t positions[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      positions[i] = position_of(places[lesser(i * team.size + team.rank, size - 1)]);
    }
    team.sync();
#pragma unroll
    for (int i = 0; i < kItems; ++i) places[i * team.size + team.rank] = positions[i];
  }
  sort.template sort<true>();
  task.out.write<Key>(
      row, first, {team.rank, size, team.size}, [&](uint32_t i) { return sort.raw(i); },
      [&](uint32_t i) { return places[sort.source(i)]; });
}

}  // namespace thrust_contrib::cuda
