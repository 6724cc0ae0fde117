// An input so small that the GPU can compare each element with all of its row sooner than one block
// could sort that row. Every block holds a whole row, and each of its warps ranks four elements.
#include "thrust_contrib/cuda/instructions.cuh"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/warp.cuh"
#include "thrust_contrib/ops/sort/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

/// Counts the keys that precede each of the four in `vectors[own]`. Lane `i` gets the count for key
/// `i % 4`.
template <class Key>
__device__ __forceinline__ uint32_t rank_four(const Pack<Key, 4>* vectors, uint32_t size,
                                              uint32_t own) {
  const Pack<Key, 4> keys = vectors[own];
  uint32_t ranks[4] = {};
#pragma unroll 1
  for (uint32_t other = lane_id(); other < size; other += 32) {
    const Pack<Key, 4> others = vectors[other];
    // An equal key precedes only from an earlier vector. So spelled, that costs no more compares.
    for (int i = 0; i < 16; ++i) {
      add_if(ranks[i % 4],
             Entry<Key>{other >= own, others.at[i / 4]} < Entry<Key>{1, keys.at[i % 4]}, 1);
    }
  }
  uint32_t result = 0;
#pragma unroll
  for (uint32_t i = 0; i < 4; ++i) {
    uint32_t rank = warp_sum(ranks[i]);
    // Those in its own vector are left.
    for (uint32_t j = 0; j < i; ++j) rank += keys.at[j] == keys.at[i];
    if (lane_id() % 4 == i) result = rank;
  }
  return result;
}

/// A row has several `blocks`. They take its vectors in turn, so a small count is shared out too.
template <class Key>
__global__ void __launch_bounds__(1024)
    all_pairs_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, uint32_t blocks,
                     float rows_per_block) {
  const uint32_t row = (blockIdx.x + 0.5f) * rows_per_block;  // Exact, for so few blocks.
  const uint32_t own = warp_id() * blocks + blockIdx.x - row * blocks;
  const uint32_t position = 4 * own + lane_id() % 4;
  begin_kernel();
  const Window window = valid_count.window(row);
  const uint32_t count = window.count, size = ceil_div(count, 4);
  task = task.from(window.start);
  Key* keys = reinterpret_cast<Key*>(shared_memory());
  Key raw = 0;
  task.in.read<Key>(row, [&](auto at) {
    if (position < (task.out.values ? task.in.length : 0)) raw = at(position);
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first < 4 * size; first += kLoadsInFlight * blockDim.x) {
      Key raws[kLoadsInFlight];
#pragma unroll
      for (uint32_t j = 0, i = first; j < kLoadsInFlight; ++j, i += blockDim.x) {
        raws[j] = i < count ? at(i) : order.last;
      }
#pragma unroll
      for (uint32_t j = 0, i = first; j < kLoadsInFlight; ++j, i += blockDim.x) {
        if (i >= 4 * size) break;
        keys[i] = order(raws[j]);
      }
    }
  });
  __syncthreads();
  const auto* vectors = reinterpret_cast<const Pack<Key, 4>*>(keys);
  const uint32_t rank = own < size ? rank_four(vectors, size, own) : 0;
  if (lane_id() >= 4) return;
  const bool is_valid = position < count;
  if (!is_valid && task.is_padded()) raw = task.worst;
  task.out.write_one(row, is_valid ? rank : position, raw,
                     is_valid ? position : task.tail_position(position));
}

}  // namespace

bool suits_all_pairs(const Context& context, const Rows& rows) {
  const int64_t words = rows.size() * ceil_div(rows.type.bytes, 4);
  const int64_t longest = tuning::pairs_max_length / (rows.type.bytes == 8 ? 8 : 1);
  return context.is_underfilled_by(rows.size()) && rows.length <= longest &&
         words <= tuning::pairs_words_per_sm * context.multiprocessors();
}

void sort_by_all_pairs(Context& context, const SortTask& task, ValidCount valid_count) {
  trace("all-pairs");
  const int64_t rows = task.in.count, vectors = ceil_div(task.in.length, 4);
  const int64_t share = ceil_div(vectors, max<int64_t>(context.multiprocessors() / rows, 1));
  const int64_t warps = min<int64_t>(max<int64_t>(share, min(vectors, kPairsMinWarps)), 32);
  const uint32_t blocks = ceil_div(vectors, warps);
  with_key(task.in.type, [&]<class Key>(Key) {
    const Grid grid{rows * blocks, 32 * warps, vectors * int64_t{sizeof(Pack<Key, 4>)}};
    launch<all_pairs_kernel<Key>>(context, grid, task, task.order<Key>(), valid_count, blocks,
                                  1.0f / blocks);
  });
}

}  // namespace thrust_contrib::cuda
