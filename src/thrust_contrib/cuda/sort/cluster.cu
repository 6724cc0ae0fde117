// A long row held in a thread-block cluster: each block partitions a tile in its shared memory,
// fetches one bucket from its neighbours', and sorts that. For the race of long-row designs only:
// it takes whole rows of 32-bit or narrower keys, and traps if a bucket overflows.
#include <cooperative_groups.h>

#include <cmath>

#include "thrust_contrib/cuda/block/team_sort.cuh"
#include "thrust_contrib/cuda/sort/partition.cuh"
#include "thrust_contrib/cuda/sort/splitters.h"

namespace thrust_contrib::cuda {
namespace {

using Key = uint32_t;
constexpr int kPartitionItems = 12;

__global__ void __launch_bounds__(1024)
    cluster_kernel(SortTask task, KeyOrder<Key> order, PartitionPlan plan,
                   const Entry<Key>* splitters) {
#if __CUDA_ARCH__ >= 900
  begin_kernel();
  const auto cluster = cooperative_groups::this_cluster();
  const int64_t row = blockIdx.x / plan.buckets;
  const uint32_t bucket = cluster.block_rank(), from = bucket * plan.tile;
  const uint32_t tile_size = lesser(plan.tile, task.in.length - from);
  __shared__ uint32_t starts[17];
  Entry<Key>* staged = reinterpret_cast<Entry<Key>*>(shared_memory());
  {
    Key raws[kPartitionItems];
    load_tile(raws, task.in, row, from, tile_size, order.last);
    const SplitterTree<Key> tree(shared_memory(), splitters + row * plan.buckets, plan.buckets,
                                 from, blockDim.x * kPartitionItems);
    const auto classify = [&](int item, auto& bins, auto& peers) {
      Key keys[kRankBatch];
      for (int j = 0; j < kRankBatch; ++j) keys[j] = order(raws[item + j]);
      tree.search(keys, from + first_slot<kPartitionItems>() + 32 * item, bins, peers);
    };
    if (threadIdx.x == 0) starts[plan.buckets] = tile_size;
    uint32_t places[kPartitionItems];
    rank_tile(
        places, tree.levels(), shared_memory() + tree.bytes(tree.levels()), classify,
        [&](uint32_t bin, uint32_t begin, uint32_t) { starts[bin] = lesser(begin, tile_size); });
    const uint32_t position = from + first_slot<kPartitionItems>();
#pragma unroll
    for (int i = 0; i < kPartitionItems; ++i) staged[places[i]] = {position + 32 * i, raws[i]};
  }
  cluster.sync();

  uint32_t begin = 0, length = 0;
  if (lane_id() < plan.buckets) {
    const uint32_t* theirs = cluster.map_shared_rank(starts, lane_id());
    begin = theirs[bucket];
    length = theirs[bucket + 1] - begin;
  }
  const auto [before, size] = warp_prefix(length);
  const uint32_t first = warp_sum(begin), threads = team_threads(size, kManyItems);
  if (size > plan.capacity) __trap();
  Entry<Key> entries[kManyItems];
  if (threadIdx.x < threads) {
    const uint32_t own = first_slot<kManyItems>();
#pragma unroll
    for (int i = 0; i < kManyItems; ++i) {
      const uint32_t slot = lesser(own + 32 * i, size - 1);
      const uint32_t warp_slot = lesser(own - lane_id() + 32 * i, size - 1);
      uint32_t tile = __popc(__ballot_sync(kAllLanes, before + length <= warp_slot));
      for (bool moves = true; __any_sync(kAllLanes, moves); tile += moves) {
        moves = __shfl_sync(kAllLanes, before + length, tile) <= slot;
      }
      entries[i] = cluster.map_shared_rank(
          staged, tile)[slot + __shfl_sync(kAllLanes, begin - before, tile)];
    }
  }
  cluster.sync();
  if (threadIdx.x >= threads || size == 0) return;

  uint32_t* positions = reinterpret_cast<uint32_t*>(shared_memory());
  TeamSort<Key, kManyItems> sort(threads, size, reinterpret_cast<char*>(positions + plan.capacity),
                                 order);
  sort.load_items([&](int i) { return entries[i].key; });
  uint32_t* own_positions = positions + first_slot<kManyItems>();
#pragma unroll
  for (int i = 0; i < kManyItems; ++i) own_positions[32 * i] = entries[i].position;
  sort.sort();
  sort.write(task.out, row, first, [&](uint32_t slot) { return positions[slot]; });
#endif
}

}  // namespace

void sort_in_cluster(Context& context, const SortTask& task, ValidCount valid_count) {
  PartitionPlan plan{};
  plan.buckets = plan.tiles = tuning.cluster_blocks;
  plan.mean_bucket = plan.tile = ceil_div(task.in.length, plan.buckets);
  plan.capacity = round_up(plan.tile * 10 / 7, 128 * kManyItems);
  const double ratio = static_cast<double>(plan.capacity) / plan.tile;
  plan.oversample = tuning.bucket_overflow_exponent / (ratio - 1 - std::log(ratio)) + 1;
  const Entry<Key>* splitters = pick_splitters<Key>(context, task, valid_count, plan);

  prepare_kernel<cluster_kernel>(context.device());
  cudaFuncSetAttribute(cluster_kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  cudaLaunchAttribute attributes[2]{};
  attributes[0].id = cudaLaunchAttributeClusterDimension;
  attributes[0].val.clusterDim = {plan.buckets, 1, 1};
  attributes[1].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attributes[1].val.programmaticStreamSerializationAllowed = 1;
  const uint32_t threads = plan.capacity / kManyItems;
  const cudaLaunchConfig_t config{dim3(task.in.count * plan.buckets),
                                  dim3(threads),
                                  plan.capacity * 4 + team_sort_bytes<Key>(threads, kManyItems),
                                  context.stream(),
                                  attributes,
                                  2};
  check(cudaLaunchKernelEx(&config, cluster_kernel, task, task.order<Key>(), plan, splitters),
        "launching a cluster");
}

}  // namespace thrust_contrib::cuda
