#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sort/cuda/splitters.h"
#include "thrust_contrib/ops/sort/cuda/strata.cuh"
#include "thrust_contrib/ops/sort/cuda/team/team_sort.cuh"
#include "thrust_contrib/sort_rows.h"

namespace thrust_contrib::cuda {
namespace {

/// Only a key that repeats in the sample needs its position. Without one, partitioning is faster.
template <class Key>
__device__ Entry<Key> splitter_at(uint32_t position, Key key, Key previous_key) {
  return {key == previous_key ? position : 0, key};
}

/// For a row of more than one bucket. The block's first `threads` call this, and the sort takes the
/// start of its shared memory.
template <int kItems, class Key>
__device__ __forceinline__ void sort_sample(const Rows& in, const KeyOrder<Key>& order, int64_t row,
                                            uint32_t count, const PartitionPlan& plan,
                                            uint32_t threads, Entry<Key>* splitters) {
  const uint32_t samples = plan.samples_for(count);
  const Strata position(count, samples, plan.seed);
  TeamSort<Key, kItems> sort(threads, samples, shared_memory(), order);
  in.read<Key>(row, [&](auto at) { sort.load([&](uint32_t i) { return at(position(i)); }); });
  sort.sort();
  for (uint32_t bucket = threadIdx.x + 1; bucket < plan.buckets_for(count); bucket += threads) {
    const uint32_t rank = bucket * plan.oversample;
    splitters[bucket] =
        splitter_at(position(sort.source(rank)), order(sort.raw(rank)), order(sort.raw(rank - 1)));
  }
}

template <class Key>
__global__ void __launch_bounds__(1024)
    splitter_kernel(Rows in, KeyOrder<Key> order, ValidCount valid_count, PartitionPlan plan,
                    Entry<Key>* splitters) {
  begin_kernel();
  const int64_t row = blockIdx.x;
  const auto [start, count] = valid_count.window(row);
  if (count <= plan.capacity) return;
  const uint32_t threads = team_threads(plan.samples_for(count), kFewItems);
  if (threadIdx.x < threads)
    sort_sample<kFewItems>(in.from(start), order, row, count, plan, threads,
                           splitters + row * plan.buckets);
}

/// The block of a segment's first tile picks its splitters.
template <class Key>
__global__ void __launch_bounds__(1024)
    segment_splitters_kernel(Rows in, KeyOrder<Key> order, SegmentList tiles, PartitionPlan plan,
                             Entry<Key>* splitters) {
  begin_kernel();
  if (tiles.lacks(blockIdx.x) || tiles.items[blockIdx.x].tile > 0) return;
  const auto [start, count] = tiles.items[blockIdx.x].window;
  const uint32_t threads = team_threads(plan.samples_for(count), kManyItems);
  if (threadIdx.x >= threads) return;
  sort_sample<kManyItems>(in.from(start), order, 0, count, plan, threads, splitters + blockIdx.x);
}

/// A row that needs no partition has no samples.
struct SampleCount {
  ValidCount valid_count;
  PartitionPlan plan;

  __device__ uint32_t operator()(int64_t row) const { return plan.samples_for(valid_count(row)); }
};

/// A sample too large for one block is sorted as rows of its own.
template <class Key>
void pick_from_large_sample(Context& context, Rows in, KeyOrder<Key> order, ValidCount valid_count,
                            PartitionPlan plan, Entry<Key>* splitters) {
  const uint32_t length = plan.samples_for(in.length);
  Key* keys = context.take<Key>(in.count * length);
  uint32_t* positions = context.take<uint32_t>(in.count * length);
  uint32_t* ranking = context.take<uint32_t>(in.count * length);
  const SampleCount sample_count{valid_count, plan};
  trace("large-sample");

  for_each(context, in.count * length, [=] __device__(int64_t slot) {
    const int64_t row = slot / length;
    const uint32_t i = slot % length, samples = sample_count(row);
    if (i >= samples) return;
    positions[slot] = Strata(valid_count(row), samples, plan.seed)(i);
    keys[slot] = order(in.raw<Key>(row, valid_count.start(row) + positions[slot]));
  });
  const Rows sample = dense_rows(keys, {DType::kUnsigned, sizeof(Key)}, in.count, length);
  sort_rows(context, valid_positions_of(sample, false, ranking), sample_count);
  for_each(context, in.count * plan.buckets, [=] __device__(int64_t slot) {
    const int64_t row = slot / plan.buckets;
    const uint32_t rank = slot % plan.buckets * plan.oversample;
    if (rank == 0 || rank >= sample_count(row)) return;
    const int64_t chosen = row * length + ranking[row * length + rank];
    const int64_t previous = row * length + ranking[row * length + rank - 1];
    splitters[slot] = splitter_at(positions[chosen], keys[chosen], keys[previous]);
  });
}

}  // namespace

template <class Key>
const Entry<Key>* pick_splitters(Context& context, const SortTask& task, ValidCount valid_count,
                                 const PartitionPlan& plan) {
  Entry<Key>* splitters = context.take<Entry<Key>>(task.in.count * plan.buckets);
  const uint32_t threads = team_threads(plan.samples_for(task.in.length), kFewItems);
  // Sorts that overlap end to end, so that the GPU never drains, were measured up to 20% slower.
  const Grid grid{task.in.count, threads, team_sort_bytes<Key>(threads, kFewItems), false};
  if (threads <= 1024 && grid.shared_bytes <= context.shared_bytes()) {
    launch<splitter_kernel<Key>>(context, grid, task.in, task.order<Key>(), valid_count, plan,
                                 splitters);
  } else {
    pick_from_large_sample(context, task.in, task.order<Key>(), valid_count, plan, splitters);
  }
  return splitters;
}

template <class Key>
const Entry<Key>* pick_splitters(Context& context, const SortTask& task, SegmentList tiles,
                                 const PartitionPlan& plan) {
  Entry<Key>* splitters = context.take<Entry<Key>>(tiles.room);
  const uint32_t threads = team_threads(plan.buckets * plan.oversample, kManyItems);
  const Grid grid{tiles.room, threads, team_sort_bytes<Key>(threads, kManyItems)};
  launch<segment_splitters_kernel<Key>>(context, grid, task.in, task.order<Key>(), tiles, plan,
                                        splitters);
  return splitters;
}

template const Entry<uint32_t>* pick_splitters(Context&, const SortTask&, SegmentList,
                                               const PartitionPlan&);
template const Entry<uint64_t>* pick_splitters(Context&, const SortTask&, SegmentList,
                                               const PartitionPlan&);
template const Entry<uint32_t>* pick_splitters(Context&, const SortTask&, ValidCount,
                                               const PartitionPlan&);
template const Entry<uint64_t>* pick_splitters(Context&, const SortTask&, ValidCount,
                                               const PartitionPlan&);

}  // namespace thrust_contrib::cuda
