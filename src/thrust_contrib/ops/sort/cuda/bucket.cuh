// The second half of the partition tier: a block gathers one bucket and sorts it on chip.
//
// The first half grouped each tile by bucket, so a bucket is scattered over the row as one fragment
// in each tile. Laid end to end, the fragments fill the team's slots:
//
//     place    0 1 2 3 4 5 6 7 | 8 9 10 11 12 13 14 15      two tiles of eight
//     bucket   a a b b b c c c | a b  b  c  c  c  c  c
//     b's slot     0 1 2       |   3  4                     heads at slots 0 and 3
//
// A thread finds its slot's fragment by counting the heads up to that slot, and adds that
// fragment's shift (here 2, and then 6) to get the place.
#pragma once

#include "thrust_contrib/ops/sort/cuda/overfull.cuh"
#include "thrust_contrib/ops/sort/cuda/partition.cuh"
#include "thrust_contrib/ops/sort/cuda/team/team_sort.cuh"

namespace thrust_contrib::cuda {

/// Where a bucket's elements lie in the partitioned row. Slots follow the order of the tiles, and
/// the partition was stable, so equal keys still have slots in the order of their positions.
class Fragments {
 public:
  uint32_t size = 0;   ///< Elements in the bucket.
  uint32_t first = 0;  ///< Elements in earlier buckets.

  /// `starts` says where the bucket begins in each tile, and then where the next bucket does. A
  /// thread takes a tile, and a scan of the fragments' lengths gives each its first slot. Is a
  /// barrier too.
  __device__ Fragments(char* shared, const uint16_t* starts, const PartitionPlan& plan,
                       uint32_t count)
      : heads_(reinterpret_cast<uint32_t*>(shared)),
        shifts_(heads_ + plan.capacity / 32),
        starts_(starts),
        ends_(starts + plan.tiles),
        tile_(plan.tile),
        tiles_((count + plan.tile - 1) >> ceil_log2(plan.tile)) {
    // For each warp's tiles: the bucket's elements, its fragments, and earlier buckets' elements.
    struct alignas(uint4) Sums {
      uint32_t elements, fragments, earlier;
    };
    __shared__ Sums partial[32];
    if (threadIdx.x < plan.capacity / 32) heads_[threadIdx.x] = 0;
#pragma unroll 1
    for (uint32_t base = 0; base < tiles_; base += blockDim.x) {
      const uint32_t tile = base + threadIdx.x;
      const uint32_t busy_warps = min(ceil_div(tiles_ - base, 32), warp_count());
      // `through` adds the lengths up to this lane's, and `filled` marks the lanes that have one.
      uint32_t begin = 0, length = 0, through = 0, filled = 0;
      if (warp_id() < busy_warps) {
        if (tile < tiles_) begin = starts_[tile], length = ends_[tile] - begin;
        through = warp_inclusive_sum(length);
        filled = __ballot_sync(kAllLanes, length > 0);
        const Sums sums{through, static_cast<uint32_t>(__popc(filled)), warp_sum(begin)};
        if (lane_id() == 31) partial[warp_id()] = sums;
      }
      __syncthreads();
      const Sums warp = lane_id() < busy_warps ? partial[lane_id()] : Sums{};
      if (warp_id() < busy_warps) {
        const bool is_earlier = lane_id() < warp_id();
        const uint32_t slot = size + warp_sum(is_earlier ? warp.elements : 0) + through - length;
        const uint32_t fragment =
            count_ + warp_sum(is_earlier ? warp.fragments : 0) + __popc(filled & lanes_below());
        if (length > 0 && slot < plan.capacity) {
          atomicOr(&heads_[slot / 32], 1u << slot % 32);
          shifts_[fragment] = tile * tile_ + begin - slot;
        }
      }
      size += warp_sum(warp.elements);
      count_ += warp_sum(warp.fragments);
      first += warp_sum(warp.earlier);
      __syncthreads();
    }
  }

  /// The places of this thread's slots, in a bucket that fits. Spare slots repeat the last.
  template <int kItems>
  __device__ __forceinline__ void locate(uint32_t (&places)[kItems]) const {
    // Each word of heads covers 32 slots, which is one item of every lane in a warp. The heads up
    // to a slot, less one, number its fragment. Spare slots overshoot, and are clamped to `last`.
    uint32_t before = 0;
#pragma unroll 1
    for (uint32_t i = lane_id(); i < warp_id() * kItems; i += 32) before += __popc(heads_[i]);
    before = warp_sum(before) - 1;
    const uint32_t last = shifts_[count_ - 1] + size - 1;
    const uint32_t slot = first_slot<kItems>();
    uint32_t heads[kItems];
    read_run<kItems>(heads, heads_ + warp_id() * kItems, 0);  // From 0, as heads are not padded.
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      places[i] = min(slot + 32 * i + shifts_[before + __popc(heads[i] & ~lanes_above())], last);
      before += __popc(heads[i]);
    }
  }

  /// The block calls `f(place)` for every element of a bucket of any size.
  template <class F>
  __device__ void visit(F f) const {
#pragma unroll 1
    for (uint32_t tile = warp_id(); tile < tiles_; tile += warp_count()) {
#pragma unroll 1
      for (uint32_t i = starts_[tile] + lane_id(); i < ends_[tile]; i += 32) f(tile * tile_ + i);
    }
  }

 private:
  uint32_t* heads_;   ///< A bit for each slot, set where a fragment starts.
  uint32_t* shifts_;  ///< Place minus slot, for each fragment that is not empty.
  const uint16_t *starts_, *ends_;
  uint32_t tile_, tiles_;
  uint32_t count_ = 0;  ///< Of `shifts_`.
};

/// Each slot's position in the row, and then the team's memory, which `Fragments` borrows first.
template <class Key>
constexpr int64_t bucket_bytes(uint32_t capacity, uint32_t items) {
  return capacity * sizeof(uint32_t) + team_sort_bytes<Key>(capacity / items, items);
}

/// Fetches for the block `index`. Where its bucket lies is not known yet, so it takes the same
/// share of every tile, or a like share of the row if the whole row's blocks run at once.
__device__ __forceinline__ void prefetch_bucket(const SortTask& task, const PartitionPlan& plan,
                                                const Partitioned& from, uint32_t index,
                                                uint32_t threads) {
  const int64_t row = task.in.count - 1 - index / plan.buckets;
  const uint32_t bucket = index % plan.buckets, bytes = task.in.type.bytes;
  const char* values = static_cast<const char*>(from.values) + row * from.pitch * bytes;
  const uint16_t* offsets = from.offsets + row * from.pitch;
  prefetch_bytes(from.starts + row * from.starts_pitch + bucket * plan.tiles, 2 * plan.tiles,
                 threads);
  if (plan.tiles < threads) {
    const uint32_t first = bucket * plan.mean_bucket,
                   size = min(plan.mean_bucket, task.in.length - first);
    prefetch_bytes(values + first * int64_t{bytes}, size * bytes, threads);
    if (from.offsets != nullptr) prefetch_bytes(offsets + first, 2 * size, threads);
    return;
  }
  const uint32_t within = bucket * plan.tile / plan.buckets;
#pragma unroll 1
  for (uint32_t place = threadIdx.x * plan.tile + within; place < task.in.length;
       place += threads * plan.tile) {
    prefetch(values + place * int64_t{bytes});
    if (from.offsets != nullptr && bucket % 2 == 0) prefetch(offsets + place);
  }
}

template <class Key, int kItems, bool kMayStart>
__global__ void __launch_bounds__(1024)
    bucket_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, PartitionPlan plan,
                  Partitioned from, uint32_t lead) {
  if (kMayStart && from.list.lacks(blockIdx.x)) return end_alongside();
  begin_kernel();
  // The last rows go first, since the partition left them in the cache.
  const int64_t whole_row = task.in.count - 1 - blockIdx.x / plan.buckets;
  const auto piece = from.piece<kMayStart>(valid_count, whole_row, blockIdx.x % plan.buckets);
  const int64_t row = piece.scratch_row;
  const uint32_t bucket = piece.index, count = piece.window.count;
  if (!plan.has_bucket(count, bucket)) return;

  uint32_t* positions = reinterpret_cast<uint32_t*>(shared_memory());
  char* shared = reinterpret_cast<char*>(positions + plan.capacity);
  Rows source = task.in.from(piece.window.start);
  const uint16_t* offsets = advanced(from.offsets, row * from.pitch);
  // Without offsets, either places are positions already, or no indices are wanted.
  const bool has_offsets = from.offsets != nullptr && count > plan.capacity;
  // An element stayed within its tile, so its position is the tile's start plus its old offset.
  const auto position_of = [&](uint32_t place) {
    return (place & ~(plan.tile - 1)) | offsets[place];
  };
  uint32_t size = count, first = 0, places[kItems];
  if (count <= plan.capacity) {
    // So few are valid that the row was not partitioned. It is read from the input.
    if (threadIdx.x >= team_threads(size, kItems)) return;
    const uint32_t slot = first_slot<kItems>();
#pragma unroll
    for (int i = 0; i < kItems; ++i) places[i] = min(slot + 32 * i, size - 1);
  } else {
    const Fragments fragments(shared, from.starts + row * from.starts_pitch + bucket * plan.tiles,
                              plan, count);
    size = fragments.size;
    first = fragments.first;
    if (size == 0 || first >= task.out.keep) return;
    // It is all but impossible that a bucket which was left out of the tiles is needed.
    const bool is_left_out = bucket + 1 == plan.buckets && plan.is_pruned(count);
    if (!is_left_out) source.data = from.values, source.pitch = from.pitch;
    if (size > plan.capacity || is_left_out) {
      const auto key_at = [&](uint32_t place) { return order(source.raw<Key>(row, place)); };
      const auto visit = [&](auto f) {
        if (!is_left_out) return fragments.visit(f);
        const auto least =
            static_cast<const Entry<Key>*>(from.splitters)[(row + 1) * plan.buckets - 1];
#pragma unroll 1
        for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
          if (!(Entry<Key>{i, key_at(i)} < least)) f(i);
        }
      };
      return rank_overfull<Key>(
          shared_memory(), plan.capacity, size, visit, key_at, [&](uint32_t rank, uint32_t place) {
            task.from(piece.window.start)
                .out.write_one(piece.row, first + rank, source.raw<Key>(row, place),
                               has_offsets && !is_left_out ? position_of(place) : place);
          });
    }
    if (threadIdx.x >= team_threads(size, kItems)) return;
    fragments.locate(places);
  }

  TeamSort<Key, kItems> sort(team_threads(size, kItems), size, shared, order);
  source.read<Key>(row, [&](auto at) { sort.load_items([&](int i) { return at(places[i]); }); });
  if (has_offsets) {
#pragma unroll
    for (uint32_t& place : places) place = position_of(place);
  }
  uint32_t* own_positions = positions + first_slot<kItems>();
#pragma unroll
  for (int i = 0; i < kItems; ++i) own_positions[32 * i] = places[i];
  if (count > plan.capacity && task.out.keep == task.in.length && blockIdx.x + lead < gridDim.x) {
    prefetch_bucket(task, plan, from, blockIdx.x + lead, sort.team().size);
  }
  sort.team().sync();  // The sort takes over the fragments' memory.
  sort.sort();
  // Reading these again leaves their registers to the sort.
  const auto again = from.piece<kMayStart>(valid_count, row, 0);
  sort.write(task.from(again.window.start).out, again.row, first,
             [&](uint32_t slot) { return positions[slot]; });
}

}  // namespace thrust_contrib::cuda
