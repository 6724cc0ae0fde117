// Top-k by one block per row: select the best groups, select the best elements, sort them.
#include "thrust_contrib/cuda/block/select.cuh"
#include "thrust_contrib/cuda/block/team_sort.cuh"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/sort/tiers.h"
#include "thrust_contrib/cuda/topk/tiers.h"

namespace thrust_contrib::cuda {
namespace {

struct Plan {
  uint32_t threads;
  uint32_t group_room;  ///< The most groups kept; zero without groups.
  uint32_t room;        ///< The most elements kept for the final sort.
  int64_t shared_bytes;
  bool is_possible;
};

template <class Key>
Plan make_plan(const Context& context, const SortTask& task, int group_bits) {
  const int64_t k = task.out.keep, length = task.in.length;
  // The slack lets a selection stop early. The second is a little wider than what the first leaves.
  const int64_t group_room = group_bits ? round_up(k + k / 16 + 2, 4) : 0;
  const int64_t room = round_up(k + k / 5 + 8, 32 * kFewItems);
  const int64_t keys =
      group_bits ? greater(ceil_div(length, 1 << group_bits), group_room << group_bits) : length;
  if (keys > 1024 * kMaxKeysPerThread || room > 1024 * kFewItems) return {};

  const int64_t keys_per_thread = task.in.count > 2 * context.multiprocessors() ? 16 : 4;
  const int64_t wanted = greater<int64_t>(greater(keys / keys_per_thread, room / kFewItems), 64);
  const uint32_t threads = lesser<int64_t>(ceil_pow2(wanted), 1024);
  const int64_t selecting =
      threads * kBinsPerThread * sizeof(uint32_t) + round_up(keys, 4) * sizeof(Key);
  const int64_t sorting = team_sort_bytes<Key>(room / kFewItems, kFewItems);
  const int64_t bytes = (group_room + room) * sizeof(uint32_t) + greater(selecting, sorting);
  return {threads, uint32_t(group_room), uint32_t(room), bytes, bytes <= context.shared_bytes()};
}

template <class Key>
__global__ void __launch_bounds__(1024)
    topk_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, GroupMinima minima,
                Plan plan) {
  begin_kernel();
  const int64_t row = blockIdx.x;
  const uint32_t count = valid_count(row), k = task.out.keep;
  task.copy_tail<Key>(row, {count + threadIdx.x, k, blockDim.x});
  if (count == 0) return;

  uint32_t* groups = reinterpret_cast<uint32_t*>(shared_memory());
  uint32_t* chosen = groups + plan.group_room;
  uint32_t* rest = chosen + plan.room;
  BlockSelect<Key> select{reinterpret_cast<Key*>(rest + blockDim.x * kBinsPerThread), rest};

  const int bits = minima.group_bits;
  uint32_t candidates = count;
  Key bound = ~Key{0};
  if (bits > 0) {
    const uint32_t group_count = ceil_div(count, 1u << bits);
    const Key* keys = static_cast<const Key*>(minima.keys.data) + row * minima.keys.pitch;
    select.load(group_count, bound, [&](uint32_t i) { return keys[i]; });
    const Selection<Key> best =
        select.select(k, plan.group_room, [&](uint32_t slot, uint32_t i) { groups[slot] = i; });
    if (group_count >= k) bound = best.bound;
    const uint32_t in_last = lesser(1u << bits, count - (groups[best.count - 1] << bits));
    candidates = ((best.count - 1) << bits) + in_last;
  }
  const auto position_of = [&](uint32_t i) {
    return bits > 0 ? groups[i >> bits] << bits | (i & ((1u << bits) - 1)) : i;
  };
  task.in.read<Key>(row, [&](auto at) {
    select.load(candidates, bound, [&](uint32_t i) { return order(at(position_of(i))); });
  });
  const uint32_t kept =
      select.select(k, plan.room, [&](uint32_t slot, uint32_t i) { chosen[slot] = i; }).count;
  if (kept <= blockDim.x && kept * kept <= kRankStepsInBlock * blockDim.x) {
    Key* keys = reinterpret_cast<Key*>(select.histogram);
    if (threadIdx.x < kept) keys[threadIdx.x] = select.keys[chosen[threadIdx.x]];
    __syncthreads();
    // A few lanes share the counting of the keys that precede each one.
    const uint32_t lanes = lesser(1u << (bit_width(blockDim.x / kept) - 1), 32u);
    const uint32_t mine = lesser(threadIdx.x / lanes, kept - 1),
                   position = position_of(chosen[mine]);
    const Key raw = task.in.raw<Key>(row, position);
    uint32_t rank = 0;
    for (uint32_t other = threadIdx.x % lanes; other < kept; other += lanes) {
      rank += Entry<Key>{other, keys[other]} < Entry<Key>{mine, keys[mine]};
    }
    for (uint32_t d = 1; d < lanes; d *= 2) rank += __shfl_xor_sync(kAllLanes, rank, d);
    if (threadIdx.x == mine * lanes) task.out.write_one(row, rank, raw, position);
    return;
  }

  const uint32_t threads = team_threads(kept, kFewItems);
  if (threadIdx.x >= threads) return;
  TeamSort<Key, kFewItems> sort(threads, kept, reinterpret_cast<char*>(rest), order);
  task.in.read<Key>(
      row, [&](auto at) { sort.load([&](uint32_t i) { return at(position_of(chosen[i])); }); });
  sort.sort();
  sort.write(task.out, row, 0,
             [&](uint32_t i) { return position_of(chosen[lesser(i, kept - 1)]); });
}

}  // namespace

bool topk_fits_block(const Context& context, const SortTask& task, int group_bits) {
  return with_key(task.in.type, [&]<class Key>(Key) {
    return make_plan<Key>(context, task, group_bits).is_possible;
  });
}

void topk_in_block(Context& context, const SortTask& task, ValidCount valid_count,
                   const GroupMinima* minima) {
  const GroupMinima groups = minima ? *minima : GroupMinima{};
  with_key(task.in.type, [&]<class Key>(Key) {
    const Plan plan = make_plan<Key>(context, task, groups.group_bits);
    launch<topk_kernel<Key>>(context, {task.in.count, plan.threads, plan.shared_bytes}, task,
                             task.order<Key>(), valid_count, groups, plan);
  });
}

}  // namespace thrust_contrib::cuda
