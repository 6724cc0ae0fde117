// A few rows that are too long for one block to sort quickly, in one launch.
//
// Several blocks read the whole of each row. They all draw the same sample, and so agree on
// splitters without talking. Each then counts the elements before its range, and sorts those within
// it.
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sort/cuda/overfull.cuh"
#include "thrust_contrib/ops/sort/cuda/strata.cuh"
#include "thrust_contrib/ops/sort/cuda/team/team_sort.cuh"
#include "thrust_contrib/ops/sort/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

/// Few enough to rank by comparing each with all.
constexpr uint32_t kSamples = 128;

/// Fewer slices do not repay their sample, and more would have too few samples each.
constexpr uint32_t kMinSlices = 3, kMaxSlices = 16;

/// The entries from `low` up to, but without, `high`.
template <class Key>
struct Slice {
  const Rows& in;
  const KeyOrder<Key>& order;
  int64_t row;
  uint32_t count;
  Entry<Key> low, high;

  __device__ Key key_at(uint32_t position) const { return order(in.raw<Key>(row, position)); }

  /// Sets the bounds to the samples of these ranks. `entries` has room for two more than all.
  __device__ __forceinline__ void bound(uint32_t first, uint32_t end, uint32_t seed,
                                        Entry<Key>* entries) {
    if (threadIdx.x < kSamples) {
      const uint32_t position = Strata(count, kSamples, seed)(threadIdx.x);
      entries[threadIdx.x] = {position, key_at(position)};
    }
    __syncthreads();
    constexpr uint32_t kSharers = 8;
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < kSamples * kSharers; i += blockDim.x) {
      const Entry<Key> own = entries[i / kSharers];
      uint32_t rank = 0;
#pragma unroll
      for (uint32_t j = 0; j < kSamples; j += kSharers)
        add_if(rank, entries[j + i % kSharers] < own, 1);
      for (uint32_t step = 1; step < kSharers; step *= 2)
        rank += __shfl_xor_sync(kAllLanes, rank, step);
      if (i % kSharers == 0 && (rank == first || rank == end))
        entries[kSamples + (rank == end)] = own;
    }
    __syncthreads();
    low = first > 0 ? entries[kSamples] : Entry<Key>{};
    high = end < kSamples ? entries[kSamples + 1] : Entry<Key>::last();
  }

  /// Sets a bit of `marks` for each element within the slice. Returns how many before it this
  /// thread saw.
  __device__ __forceinline__ uint32_t mark(uint32_t* marks) const {
    constexpr int kBatch = 5;
    uint32_t before = 0;
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first - lane_id() < count; first += kBatch * blockDim.x) {
      Key raws[kBatch];
      in.read<Key>(row, [&](auto at) {
        for (int i = 0; i < kBatch; ++i) raws[i] = at(min(first + i * blockDim.x, count - 1));
      });
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const Entry<Key> entry{first + i * blockDim.x, order(raws[i])};
        if (entry.position - lane_id() >= count) break;
        const bool exists = entry.position < count, is_before = entry < low;
        add_if(before, exists & is_before, 1);
        const uint32_t votes = __ballot_sync(kAllLanes, exists & !is_before & (entry < high));
        if (lane_id() == 0) marks[entry.position / 32] = votes;
      }
    }
    return before;
  }

  /// The block calls `f(position)` for each element.
  template <class F>
  __device__ void visit(F f) const {
#pragma unroll 1
    for (uint32_t position = threadIdx.x; position < count; position += blockDim.x) {
      const Entry<Key> entry{position, key_at(position)};
      if (!(entry < low) && entry < high) f(position);
    }
  }
};

template <class Key>
__global__ void __launch_bounds__(1024)
    slice_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, SlicePlan plan,
                 uint32_t min_count, uint32_t seed) {
  const int64_t row = blockIdx.x / plan.slices;
  const uint32_t index = blockIdx.x % plan.slices;
  uint32_t* positions = reinterpret_cast<uint32_t*>(shared_memory());
  char* shared = reinterpret_cast<char*>(positions + plan.capacity);
  begin_kernel();
  const Window window = valid_count.window(row);
  const uint32_t count = window.count;
  task = task.from(window.start);
  const bool is_sliced = count > min_count;
  // A block that sorts the whole row leaves the tail to the others.
  const auto copy_tail = [&](uint32_t skipped) {
    task.copy_tail<Key>(row, {count + (index - skipped) * blockDim.x + threadIdx.x, task.out.keep,
                              (plan.slices - skipped) * blockDim.x});
  };
  if (is_sliced || index > 0) copy_tail(!is_sliced);
  if (!is_sliced && (index > 0 || count == 0)) return;

  uint32_t size = count, first = 0;
  if (is_sliced) {
    Slice<Key> slice{task.in, order, row, count, {}, {}};
    slice.bound(index * kSamples / plan.slices, (index + 1) * kSamples / plan.slices, seed,
                reinterpret_cast<Entry<Key>*>(positions));
    uint32_t* marks = reinterpret_cast<uint32_t*>(shared);
    const uint32_t before = slice.mark(marks);
    __syncthreads();
    // A row has at most a word of marks for each thread, and under 2^16 elements.
    uint32_t own = 32 * threadIdx.x < count ? marks[threadIdx.x] : 0;
    const Prefix<uint32_t> prefix = block_prefix<true>(before << 16 | __popc(own));
    size = prefix.total & 0xffff, first = prefix.total >> 16;
    if (size == 0 || first >= task.out.keep) return;
    if (size > plan.capacity) {
      return rank_overfull<Key>(
          shared_memory(), plan.capacity, size, [&](auto f) { slice.visit(f); },
          [&](uint32_t at) { return slice.key_at(at); },
          [&](uint32_t rank, uint32_t at) { task.place<Key>(row, first + rank, at, count); });
    }
#pragma unroll 1
    for (uint32_t slot = prefix.before & 0xffff; own != 0; own &= own - 1) {
      positions[slot++] = 32 * threadIdx.x + __ffs(own) - 1;
    }
    __syncthreads();
  }
  if (threadIdx.x >= team_threads(size, kFewItems)) return;
  const auto position_of = [&](uint32_t slot) { return is_sliced ? positions[slot] : slot; };
  TeamSort<Key, kFewItems> sort(team_threads(size, kFewItems), size, shared, order);
  task.in.read<Key>(
      row, [&](auto at) { sort.load([&](uint32_t slot) { return at(position_of(slot)); }); });
  sort.sort();
  sort.write(task.out, row, first, position_of);
}

template <class Key>
int64_t slice_bytes(uint32_t capacity) {
  return capacity * sizeof(uint32_t) + team_sort_bytes<Key>(capacity / kFewItems, kFewItems);
}

}  // namespace

std::optional<SlicePlan> plan_slices(const Context& context, const Rows& rows) {
  const uint32_t slices = min<int64_t>(context.multiprocessors() / rows.count, kMaxSlices);
  if (slices < kMinSlices || rows.length < kSliceMinLength ||
      rows.length > tuning::slice_max_length)
    return std::nullopt;
  constexpr uint32_t kWarp = 32 * kFewItems;
  const int64_t warp_bytes =
      with_key(rows.type, []<class Key>(Key) { return slice_bytes<Key>(kWarp); });
  const uint32_t capacity =
      min(context.shared_bytes() / warp_bytes * kWarp, tuning::slice_capacity);
  const double exponent =
      kSamples / slices * overflow_exponent_per_sample(double(capacity) * slices / rows.length);
  const bool is_safe = rows.length <= capacity || exponent >= tuning::slice_overflow_exponent;
  if (!is_safe || rows.length > 32 * capacity / kFewItems) return std::nullopt;
  return SlicePlan{slices, capacity};
}

void sort_in_slices(Context& context, const SortTask& task, ValidCount valid_count,
                    SlicePlan plan) {
  trace("slices");
  const uint32_t min_count =
      max<int64_t>(min<int64_t>(tuning::slice_min_count, plan.capacity), kSamples);
  with_key(task.in.type, [&]<class Key>(Key) {
    const Grid grid{task.in.count * plan.slices, plan.capacity / kFewItems,
                    slice_bytes<Key>(plan.capacity)};
    launch<slice_kernel<Key>>(context, grid, task, task.order<Key>(), valid_count, plan, min_count,
                              sample_seed());
  });
}

}  // namespace thrust_contrib::cuda
