// A k so large that most groups would hold one of the best. A block keeps its whole row in
// registers, selects a little over k of it, and sorts only those.
#include "thrust_contrib/cuda/prefetch.cuh"
#include "thrust_contrib/ops/sort/cuda/team/team_sort.cuh"
#include "thrust_contrib/ops/topk/cuda/select.cuh"
#include "thrust_contrib/ops/topk/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

/// A source for `BlockSelect`.
template <class Key, int kVectors>
struct KeysInRegisters {
  Vec4<Key> vectors[kVectors];
  uint32_t count;

  __device__ __forceinline__ KeysInRegisters(const Rows& in, const KeyOrder<Key>& order,
                                             int64_t row, uint32_t size)
      : count(size) {
    const auto same = [](uint32_t i) { return i; };
    const RowKeys<Key, decltype(same)> keys{in, order, row, size, same, size};
    uint32_t starts[kVectors];
    keys.load(vectors, starts, threadIdx.x);
#pragma unroll
    for (int j = 0; j < kVectors; ++j) {
      keys.make_keys(vectors[j], starts[j]);
      if (threadIdx.x + j * blockDim.x == size / 4) pad(vectors[j], size % 4);
    }
  }

  template <class F>
  __device__ __forceinline__ void visit(F f) const {
#pragma unroll
    for (int j = 0; j < kVectors; ++j) {
      const uint32_t index = threadIdx.x + j * blockDim.x;
      if (4 * index < count) f(index, vectors[j]);
    }
  }
};

/// Shared memory has the positions taken, and then the sort's, which the selection borrows first.
template <class Key, int kVectors, int kItems>
__global__ void __launch_bounds__(1024)
    pruned_kernel(SortTask whole, KeyOrder<Key> order, ValidCount valid_count, uint32_t room,
                  uint32_t lead) {
  uint32_t* taken = reinterpret_cast<uint32_t*>(shared_memory());
  const Histogram histogram{taken + room};
  histogram.own() = {};
  const int64_t row = blockIdx.x;
  begin_kernel();
  const auto [start, count] = valid_count.window(row);
  const SortTask task = whole.from(start);
  const uint32_t k = task.out.keep;
  if (count < k) task.copy_tail<Key>(row, {count + threadIdx.x, k, blockDim.x});
  if (count == 0) return;

  uint32_t size;
  {
    const KeysInRegisters<Key, kVectors> keys(task.in, order, row, count);
    if (row + lead < task.in.count) {
      prefetch_row(whole.in, row + lead, valid_count.start(row + lead), count, blockDim.x);
    }
    BlockSelect<Key> select{histogram, reinterpret_cast<uint8_t*>(histogram.bins + 4 * blockDim.x)};
    select.measure(keys, k);
    size = select.select(keys, k, room, false, taken);
  }
  if (threadIdx.x >= team_threads(size, kItems)) return;
  TeamSort<Key, kItems> sort(team_threads(size, kItems), size,
                             reinterpret_cast<char*>(histogram.bins), order);
  task.in.read<Key>(row, [&](auto at) { sort.load([&](uint32_t i) { return at(taken[i]); }); });
  sort.sort();
  sort.write(whole.from(valid_count.start(row)).out, row, 0, [&](uint32_t i) { return taken[i]; });
}

}  // namespace

std::optional<PrunedPlan> plan_pruned(const Context& context, const SortTask& task) {
  const uint32_t length = task.in.length, k = task.out.keep;
  const uint32_t items = task.in.type.bytes == 8 ? kFewItems : kManyItems;
  const uint32_t threads = bit_ceil(team_threads(length, 2 * items));
  // The slack lets a selection stop early, and costs little up to a whole warp.
  const uint32_t room = team_threads(k + length / kPrunedSlack, items) * items;
  const int64_t bytes = with_key(task.in.type, [&]<class Key>(Key) {
    return room * sizeof(uint32_t) +
           max(team_sort_bytes<Key>(room / items, items),
               Histogram::bytes(threads) + round_up(ceil_div(length, 4), 16));
  });
  const bool fits = threads <= 1024 && room <= threads * items && bytes <= context.shared_bytes();
  return fits ? std::optional(PrunedPlan{threads, room, uint32_t(bytes)}) : std::nullopt;
}

void topk_pruned(Context& context, const SortTask& task, ValidCount valid_count, PrunedPlan plan) {
  trace("pruned");
  const Grid grid{task.in.count, plan.threads, plan.shared_bytes};
  const auto run = [&]<class Key, int kItems>() {
    launch<pruned_kernel<Key, kItems / 2, kItems>>(context, grid, task, task.order<Key>(),
                                                   valid_count, plan.room,
                                                   prefetch_lead(context, grid));
  };
  if (task.in.type.bytes == 8) return run.template operator()<uint64_t, kFewItems>();
  run.template operator()<uint32_t, kManyItems>();
}

}  // namespace thrust_contrib::cuda
