// Top-k by one block per row: select the best groups, then their best elements, and order those.
#include <algorithm>
#include <cmath>

#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sort/cuda/team/team_sort.cuh"
#include "thrust_contrib/ops/topk/cuda/bin_rank.cuh"
#include "thrust_contrib/ops/topk/cuda/minima.cuh"
#include "thrust_contrib/ops/topk/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

/// `found` holds the group minima, or is null if the block finds them itself.
template <class Key>
__global__ void __launch_bounds__(1024)
    topk_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, const Key* found,
                int64_t found_pitch, SelectPlan plan) {
  const Histogram histogram{reinterpret_cast<uint32_t*>(shared_memory())};
  uint32_t* groups = histogram.bins + 4 * blockDim.x;
  uint32_t* positions = groups + plan.group_room;
  char* rest = reinterpret_cast<char*>(positions + plan.room);
  histogram.own() = {};
  begin_kernel();
  const int64_t row = blockIdx.x;
  const uint32_t count = valid_count(row), k = task.out.keep;
  if (count < k) task.copy_tail<Key>(row, {count + threadIdx.x, k, blockDim.x});
  if (count == 0) return;

  const int bits = plan.group_bits;
  Key* keys = reinterpret_cast<Key*>(rest + plan.mark_bytes);
  const StagedQuads<Key> minima{reinterpret_cast<Quad<Key>*>(keys), ((count - 1) >> bits) + 1};
  if (found == nullptr) {
    with_storage<Key>(task.in.type.bytes, [&]<class Stored>(Stored) {
      const MinimaPass<Key, Stored> pass(task, order, row, count, bits);
#pragma unroll 1
      for (uint32_t first = 0; first < count; first += blockDim.x * pass.kPerThread) {
        pass.run_tile(first, keys);
      }
    });
    pad_minima(keys, minima.count);
    __syncthreads();
  } else {
    minima.fetch(found + row * found_pitch);
  }
  BlockSelect<Key> select{histogram, reinterpret_cast<uint8_t*>(rest)};
  select.measure(minima, k);
  const uint32_t best = select.select(minima, k, plan.group_room, false, groups);

  // Those groups hold k keys up to the bound on their minima, and seldom many more.
  const uint32_t mask = (1u << bits) - 1;
  const auto position_of = [&](uint32_t i) { return groups[i >> bits] << bits | (i & mask); };
  const uint32_t in_last = lesser(mask + 1, count - (groups[best - 1] << bits));
  const RowQuads<Key, decltype(position_of)> candidates{
      task.in, order, row, count, position_of, ((best - 1) << bits) + in_last};
  const uint32_t kept = select.select(candidates, k, plan.room, best >= k, positions);

  // Loading a batch before storing it keeps several loads in flight.
  Key* raws = reinterpret_cast<Key*>(rest);
  task.in.read<Key>(row, [&](auto at) {
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first < kept; first += kLoadsInFlight * blockDim.x) {
      Key batch[kLoadsInFlight];
#pragma unroll
      for (uint32_t j = 0, i = first; j < kLoadsInFlight && i < kept; ++j, i += blockDim.x) {
        batch[j] = at(positions[i] = position_of(positions[i]));
      }
#pragma unroll
      for (uint32_t j = 0, i = first; j < kLoadsInFlight && i < kept; ++j, i += blockDim.x) {
        raws[i] = batch[j];
      }
    }
  });
  const bool is_done = rank_in_bins(
      raws, kept, k, select.low, select.high, order, histogram,
      reinterpret_cast<Entry<Key>*>(raws + plan.room),
      [&](uint32_t rank, uint32_t i) { task.out.write_one(row, rank, raws[i], positions[i]); });
  const uint32_t threads = team_threads(kept, kFewItems);
  if (is_done || threadIdx.x >= threads) return;
  TeamSort<Key, kFewItems> sort(threads, kept, rest, order);
  task.in.read<Key>(row, [&](auto at) { sort.load([&](uint32_t i) { return at(positions[i]); }); });
  sort.sort();
  sort.write(task.out, row, 0, [&](uint32_t slot) { return positions[slot]; });
}

}  // namespace

std::optional<SelectPlan> plan_select(const Context& context, const SortTask& task, int group_bits,
                                      bool finds_minima) {
  const int64_t k = task.out.keep, groups = ceil_div(task.in.length, 1u << group_bits);
  const int64_t key_bytes = greater<int64_t>(task.in.type.bytes, 4);
  // The slack lets a selection stop early.
  const int64_t group_room = round_up(k + k / 32 + 4, 4);
  const int64_t keys = greater(groups, group_room << group_bits);
  if (keys > kSelectMaxKeys || 3 * group_room > 2 * groups) return std::nullopt;
  // In random data, this many keys are up to the worst minimum of the groups taken.
  const double expected = -groups * std::log1p(-static_cast<double>(group_room) / groups);
  const int64_t room = round_up<int64_t>(expected + 2 * std::sqrt(expected), 32 * kFewItems);
  if (room > 1024 * kFewItems) return std::nullopt;

  // As many threads as let every row's block run at once, within what its work calls for.
  const int64_t vectors = finds_minima ? int64_t{task.in.length} * task.in.type.bytes / 16 : 0;
  const int64_t reading = lesser<int64_t>(vectors / kSelectMostPerThread, kSelectReadingThreads);
  const int64_t fewest = std::max({reading, keys / kSelectMostPerThread, room / kFewItems, k / 4});
  const int64_t most = greater(greater(keys, vectors) / kSelectFewestPerThread, k);
  const int64_t at_once = context.multiprocessors() * int64_t{512} / task.in.count + 1;
  const int64_t threads = lesser<int64_t>(ceil_pow2(greater(fewest, lesser(most, at_once))), 1024);
  const int64_t mark_bytes = round_up(ceil_div(keys, 4), 16);
  const int64_t selecting = mark_bytes + round_up(groups, 4) * key_bytes;
  const int64_t ordering = with_key(
      task.in.type, [&]<class Key>(Key) { return room * (sizeof(Key) + sizeof(Entry<Key>)); });
  const int64_t bytes = Histogram::bytes(threads) + (group_room + room) * sizeof(uint32_t) +
                        greater(selecting, ordering);
  if (bytes > context.shared_bytes()) return std::nullopt;
  return SelectPlan{group_bits,     finds_minima,         uint32_t(threads), uint32_t(group_room),
                    uint32_t(room), uint32_t(mark_bytes), uint32_t(bytes)};
}

void topk_in_block(Context& context, const SortTask& task, ValidCount valid_count,
                   const SelectPlan& plan) {
  const Rows found = plan.finds_minima
                         ? Rows{}
                         : find_group_minima(context, task, valid_count, plan.group_bits).keys;
  with_key(task.in.type, [&]<class Key>(Key) {
    launch<topk_kernel<Key>>(context, {task.in.count, plan.threads, plan.shared_bytes}, task,
                             task.order<Key>(), valid_count, static_cast<const Key*>(found.data),
                             found.pitch, plan);
  });
}

}  // namespace thrust_contrib::cuda
