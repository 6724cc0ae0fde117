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

/// Picks the splitters, and passes the sorted sample to `use`. The block's first `threads` call
/// this, and the sort takes the start of its shared memory.
template <int kItems, class Key, class Use>
__device__ __forceinline__ void sort_sample(const Rows& in, const KeyOrder<Key>& order, int64_t row,
                                            uint32_t count, uint32_t samples,
                                            const PartitionPlan& plan, uint32_t threads,
                                            Entry<Key>* splitters, Use use) {
  const Strata position(count, samples, plan.seed);
  TeamSort<Key, kItems> sort(threads, samples, shared_memory(), order);
  in.read<Key>(row, [&](auto at) { sort.load([&](uint32_t i) { return at(position(i)); }); });
  sort.sort();
  for (uint32_t bucket = threadIdx.x + 1; bucket < plan.buckets_for(count); bucket += threads) {
    const uint32_t rank = bucket * plan.oversample;
    splitters[bucket] =
        splitter_at(position(sort.source(rank)), order(sort.raw(rank)), order(sort.raw(rank - 1)));
  }
  use(sort);
}

/// A row of up to `plan.whole` is its own sample, and goes straight to the output. The partition
/// copies its tail meanwhile.
template <class Key>
__global__ void __launch_bounds__(1024)
    splitter_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, PartitionPlan plan,
                    Entry<Key>* splitters) {
  begin_kernel();
  const int64_t row = blockIdx.x;
  const auto [start, count] = valid_count.window(row);
  const uint32_t samples = count <= plan.whole ? count : plan.samples_for(count);
  const uint32_t threads = team_threads(samples, kFewItems);
  if (samples == 0 || threadIdx.x >= threads) return;
  sort_sample<kFewItems>(task.in.from(start), order, row, count, samples, plan, threads,
                         splitters + row * plan.buckets, [&](const auto& sort) {
                           if (count > plan.whole) return;
                           sort.write(task.from(start).out, row, 0, [](uint32_t i) { return i; });
                         });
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
  sort_sample<kManyItems>(in.from(start), order, 0, count, plan.samples_for(count), plan, threads,
                          splitters + blockIdx.x, [](const auto&) {});
}

/// A sample too large for one block is sorted as rows of its own.
template <class Key>
void pick_from_large_sample(Context& context, Rows in, KeyOrder<Key> order, ValidCount valid_count,
                            PartitionPlan plan, Entry<Key>* splitters) {
  const uint32_t length = plan.samples_for(in.length);
  Key* keys = context.take<Key>(in.count * length);
  uint32_t* positions = context.take<uint32_t>(in.count * length);
  uint32_t* ranking = context.take<uint32_t>(in.count * length);
  uint32_t* sample_counts = context.take<uint32_t>(in.count);
  trace("large-sample");

  for_each(context, in.count * length, [=] __device__(int64_t slot) {
    const int64_t row = slot / length;
    const uint32_t i = slot % length, samples = plan.samples_for(valid_count(row));
    if (i == 0) sample_counts[row] = samples;
    if (i >= samples) return;
    positions[slot] = Strata(valid_count(row), samples, plan.seed)(i);
    keys[slot] = order(in.raw<Key>(row, valid_count.start(row) + positions[slot]));
  });
  const Rows sample = dense_rows(keys, {DType::kUnsigned, sizeof(Key)}, in.count, length);
  sort_rows(context, valid_positions_of(sample, false, ranking),
            counted_rows(sample_counts, length));
  for_each(context, in.count * plan.buckets, [=] __device__(int64_t slot) {
    const int64_t row = slot / plan.buckets;
    const uint32_t rank = slot % plan.buckets * plan.oversample;
    if (rank == 0 || rank >= sample_counts[row]) return;
    const int64_t chosen = row * length + ranking[row * length + rank];
    const int64_t previous = row * length + ranking[row * length + rank - 1];
    splitters[slot] = splitter_at(positions[chosen], keys[chosen], keys[previous]);
  });
}

}  // namespace

uint32_t most_sorted_whole(const Context& context, const Rows& in, const PartitionPlan& plan) {
  const int64_t bytes =
      with_key(in.type, []<class Key>(Key) { return team_sort_bytes<Key>(1024, kFewItems); });
  // Such blocks are large, so each needs a multiprocessor to itself.
  const uint32_t most = min(1024u * kFewItems, in.length);
  const bool suits = in.count <= context.multiprocessors() && bytes <= context.shared_bytes() &&
                     plan.samples_for(in.length) <= 1024 * kFewItems && is_on("short-counts");
  return suits ? most : 0;
}

template <class Key>
const Entry<Key>* pick_splitters(Context& context, const SortTask& task, ValidCount valid_count,
                                 const PartitionPlan& plan) {
  Entry<Key>* splitters = context.take<Entry<Key>>(task.in.count * plan.buckets);
  const uint32_t threads =
      team_threads(max(plan.samples_for(task.in.length), plan.whole), kFewItems);
  // Sorts that overlap end to end, so that the GPU never drains, were measured up to 20% slower.
  const Grid grid{task.in.count, threads, team_sort_bytes<Key>(threads, kFewItems), false};
  if (threads <= 1024 && grid.shared_bytes <= context.shared_bytes()) {
    launch<splitter_kernel<Key>>(context, grid, task, task.order<Key>(), valid_count, plan,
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
