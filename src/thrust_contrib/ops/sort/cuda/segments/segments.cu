// Segments of any lengths, in a number of launches that the offsets have no say in.
//
// Two launches list them by class of length. Huge ones then take radix passes, long ones the
// partition, a block or part of a warp sorts each of the middling ones on chip, and the shortest
// are packed into warps. The last two need nothing but the lists, so their kernels run alongside
// each other.
#include <utility>

#include "thrust_contrib/ops/sort/cuda/segments/classes.cuh"
#include "thrust_contrib/ops/sort/cuda/segments/short.cuh"
#include "thrust_contrib/ops/sort/cuda/team/team_sort.cuh"

namespace thrust_contrib::cuda {
namespace {

/// The host does not know the list's size. So as many blocks as run at once take turns at it.
template <class Key>
__global__ void __launch_bounds__(1024)
    listed_segments_kernel(SortTask task, KeyOrder<Key> order, SegmentList list, bool waits) {
  waits ? begin_kernel() : release_next_kernel();
#pragma unroll 1
  for (uint32_t i = blockIdx.x; i < *list.size; i += gridDim.x) {
    const Window window = list.items[i].window;
    TeamSort<Key, kManyItems> sort(blockDim.x, window.count, shared_memory(), order);
    task.in.from(window.start).read<Key>(0, [&](auto at) { sort.load(at); });
    sort.sort();
    // Reading the item again leaves its registers to the sort.
    const Listed item = list.items[i];
    sort.write(task.from(item.window.start).out, item.row, 0, [](uint32_t slot) { return slot; });
    sort.team().sync();
  }
  end_alongside();
}

/// The same for the first `count` classes, whose segments each take part of a warp.
template <class Key>
__global__ void __launch_bounds__(kShortThreads, 8)
    segments_in_warps_kernel(SortTask task, KeyOrder<Key> order,
                             const __grid_constant__ SegmentClasses classes, int count,
                             bool waits) {
  waits ? begin_kernel() : release_next_kernel();
#pragma unroll 1
  for (int kind = 0; kind < count; ++kind) {
    const SegmentList& list = classes.lists[kind];
    const int bits = ceil_log2(classes.lists[kind + 1].over / kFewItems);
    const uint32_t threads = 1u << bits, teams = kShortThreads >> bits, team = threadIdx.x >> bits;
    // Whatever their size, a warp's teams have the same memory between them.
    char* shared = shared_memory() + team * team_sort_bytes<Key>(threads, kFewItems);
#pragma unroll 1
    for (uint32_t first = blockIdx.x * teams, size = *list.size; first < size;
         first += gridDim.x * teams) {
      const Listed item = first + team < size ? list.items[first + team] : Listed{};
      TeamSort<Key, kFewItems, true> sort(threads, item.window.count, shared, order);
      task.in.from(item.window.start).read<Key>(0, [&](auto at) { sort.load(at); });
      sort.sort();
      sort.write(task.from(item.window.start).out, item.row, 0, [](uint32_t slot) { return slot; });
      __syncwarp();
    }
  }
  end_alongside();
}

/// Sorts the first `count` classes, and what is shorter. Unless `waits`, an earlier kernel has
/// waited for the lists.
template <class Key>
void sort_classes_on_chip(Context& context, const SortTask& task, const SegmentClasses& classes,
                          int count, bool waits) {
  const int64_t multiprocessors = context.multiprocessors();
  for (; count > 0 && classes.lists[count].over > kWarpMaxLength; --count) {
    const SegmentList& list = classes.lists[count - 1];
    const uint32_t capacity = classes.lists[count].over;
    if (list.room == 0) continue;
    const int64_t threads = team_threads(capacity, kManyItems);
    const Grid grid{min<int64_t>(list.room, 1024 / threads * multiprocessors), threads,
                    team_sort_bytes<Key>(threads, kManyItems)};
    launch<listed_segments_kernel<Key>>(context, grid, task, task.order<Key>(), list, waits);
    waits = false;
  }

  if (count > 0 && classes.lists[0].room > 0) {
    constexpr uint32_t kBytes = kShortThreads / 4 * team_sort_bytes<Key>(4, kFewItems);
    static_assert(kBytes == kShortThreads / 16 * team_sort_bytes<Key>(16, kFewItems));
    const int64_t blocks = min<int64_t>(ceil_div(classes.lists[0].room, 8), 8 * multiprocessors);
    launch<segments_in_warps_kernel<Key>>(context, {blocks, kShortThreads, kBytes}, task,
                                          task.order<Key>(), classes, count, waits);
    waits = false;
  }

  // With few segments, a warp takes fewer. There are still enough threads to fill the other
  // columns.
  const int64_t per_warp = min<int64_t>(task.in.count / (32 * multiprocessors) + 1, 32);
  const int64_t columns = task.is_padded() ? task.in.count * task.out.keep : task.in.length;
  const int64_t wanted =
      max(ceil_div(task.in.count, per_warp * (kShortThreads / 32)), columns / kShortThreads + 1);
  const int64_t blocks = min(wanted, kShortBlocks<Key> * multiprocessors);
  launch<short_segments_kernel<Key>>(context, {blocks, kShortThreads}, task, task.order<Key>(),
                                     classes.offsets, uint32_t(per_warp), waits);
}

}  // namespace

void sort_segments(Context& context, const SortTask& task, Segments segments) {
  trace("segments");
  const Rows& in = task.in;
  SegmentClasses classes;
  // Each class that is sorted on chip holds twice the length of the one before, except that the
  // first of whole warps takes all that one warp can. Even an empty class costs microseconds.
  uint32_t over = kShortSegmentLength;
  for (const uint32_t largest = block_capacity(context, in.type); over < largest;) {
    classes.lists[classes.count++] = {over};
    over = min(over == kWarpMaxLength ? 32 * kManyItems : 2 * over, largest);
  }
  const int on_chip = classes.count;
  std::optional<PartitionPlan> plan = plan_segment_partition(context, in);
  if (plan && !is_on("segment-partition")) plan.reset();
  if (plan)
    classes.lists[classes.count++] = {std::exchange(over, plan->tiles * plan->tile), plan->tile};
  classes.lists[classes.count++] = {over, radix_tile_size(context, in)};
  list_segments(context, in, segments, classes);

  // The two tiers for long segments use the same scratch in turn. It is enough for either.
  const bool may_be_long = classes.lists[on_chip].room > 0;
  const size_t bytes = may_be_long ? int64_t{in.length} * (3 * in.type.bytes + 8) : 0;
  const std::span<char> scratch(context.take(bytes), bytes);
  if (const SegmentList& huge = classes.lists[classes.count - 1]; huge.room > 0) {
    Context own(context.device(), context.stream(), scratch);
    sort_by_radix(own, task, huge);
  }
  if (plan && may_be_long) {
    Context own(context.device(), context.stream(), scratch);
    sort_by_partition(own, task, classes.lists[on_chip], *plan);
  }
  with_key(in.type, [&]<class Key>(Key) {
    sort_classes_on_chip<Key>(context, task, classes, on_chip, !may_be_long);
  });
}

}  // namespace thrust_contrib::cuda
