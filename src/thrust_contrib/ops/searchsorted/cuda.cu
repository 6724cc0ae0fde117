// A binary search for each value. Where a row has many values, its probes are laid out for them.
//
// Pad the row to 2^bits, and see the probes as a tree: node 1 is the root, and node n has the
// children 2n and 2n + 1. A search ends at node 2^bits + place. The tree is kept in three parts:
//
//  - Its top is in shared memory, by node. Lanes then seldom hit one bank, as they all would in the
//    row's own order, where the first probes are a large power of two apart.
//  - The middle of a long row's is in scratch. One vector holds a node and its two children, so two
//    levels cost one load, and all of it is small enough to stay in the cache.
//  - Its last levels are the row itself, where they lie side by side.
#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>

#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/searchsorted/task.h"
#include "thrust_contrib/ops/searchsorted/tuning.h"

namespace thrust_contrib::cuda {
namespace {

constexpr uint32_t kSearchThreads = 128, kSearchItems = 8,
                   kSearchTile = kSearchThreads * kSearchItems;

template <class Key>
struct SearchTree {
  SearchTask task;
  KeyOrder<Key> order;
  int bits;
  int top_end, middle_end;  ///< The first level after each part.
  Pack<Key, 4>* middle;     ///< [rows, 2^(middle_end - 1)], by node.

  /// The key just before `place`. Past the row it is the greatest, which is under no bound.
  template <class At>
  __device__ Key key_before(At at, uint32_t place) const {
    return place <= task.sorted.length ? order(at(place - 1)) : ~Key{0};
  }

  /// The first place of the `quarter` of a node's share of the row.
  __device__ uint32_t place_of(uint32_t node, uint32_t quarter) const {
    const int level = bit_width(node) - 1;
    return uint64_t{node - (1u << level)} * 4 + quarter << (bits - level) >> 2;
  }

  __device__ Pack<Key, 4>* middle_of(int64_t row) const {
    return middle + (row << (middle_end - 1));
  }

  /// Goes on from a node under the top. Returns how many elements are under `bound`.
  __device__ __forceinline__ uint32_t finish(int64_t row, uint32_t node, Key bound) const {
#pragma unroll 1
    for (int level = top_end; level < middle_end; level += 2) {
      const Pack<Key, 4> keys = middle_of(row)[node];
      node = 4 * node + (keys.at[0] < bound) + (keys.at[1] < bound) + (keys.at[2] < bound);
    }
    uint32_t place = place_of(node, 0);
    task.sorted.read<Key>(row, [&](auto at) {
#pragma unroll 1
      for (uint32_t step = 1u << (bits - middle_end) >> 1; step > 0; step /= 2) {
        if (key_before(at, place + step) < bound) place += step;
      }
    });
    return place;
  }
};

/// A row has `blocks`, which take tiles of its values in turn.
template <class Key>
__global__ void __launch_bounds__(kSearchThreads)
    search_kernel(SearchTree<Key> tree, uint32_t blocks) {
  const SearchTask& task = tree.task;
  const int64_t row = blockIdx.x / blocks;
  Key* top = reinterpret_cast<Key*>(shared_memory());
  const uint32_t nodes = 1u << tree.top_end;
  begin_kernel();
  task.sorted.read<Key>(row, [&](auto at) {
    // The tree has a probe less than the padded row has elements. Node 0 holds the row's last.
    if (threadIdx.x == 0) top[0] = tree.key_before(at, task.sorted.length);
#pragma unroll 8
    for (uint32_t i = threadIdx.x + 1; i < nodes; i += kSearchThreads) {
      top[(nodes + i) >> __ffs(i)] = tree.key_before(at, i << (tree.bits - tree.top_end));
    }
  });
  __syncthreads();

  const Key last = top[0];
#pragma unroll 1
  for (int64_t first = blockIdx.x % blocks * kSearchTile + threadIdx.x; first < task.per_row;
       first += blocks * kSearchTile) {
    const int32_t left = min<int64_t>(task.per_row - first, kSearchTile);
    Key values[kSearchItems];
    task.read_values<Key>(row * task.per_row + first, [&](auto at) {
#pragma unroll
      for (int i = 0; i < kSearchItems; ++i)
        values[i] = i * kSearchThreads < left ? at(i * kSearchThreads) : 0;
    });
    // The elements that precede a value are those under its bound. That overflows only for a value
    // which the last element precedes too. Nodes are in bytes, which saves an instruction a step.
    Key bounds[kSearchItems];
    uint32_t places[kSearchItems];
    for (int i = 0; i < kSearchItems; ++i) {
      values[i] = tree.order(values[i]), bounds[i] = values[i] + task.is_right,
      places[i] = sizeof(Key);
    }
#pragma unroll 1
    for (int level = 0; level < tree.top_end; ++level) {
      for (int i = 0; i < kSearchItems; ++i) {
        const Key probe = *reinterpret_cast<const Key*>(shared_memory() + places[i]);
        places[i] = 2 * places[i] + (probe < bounds[i] ? sizeof(Key) : 0);
      }
    }
#pragma unroll
    for (int i = 0; i < kSearchItems; ++i) {
      const uint32_t node = places[i] / sizeof(Key);
      places[i] = tree.top_end == tree.bits ? node - nodes : tree.finish(row, node, bounds[i]);
      if (task.precedes(last, values[i])) places[i] = task.sorted.length;
    }
    const auto store = [&](auto* to) {
      to = advanced(to, row * task.per_row + first);
#pragma unroll
      for (int i = 0; i < kSearchItems; ++i) {
        if (i * kSearchThreads < left) to[i * kSearchThreads] = places[i];
      }
    };
    task.places.type.bytes == 4 ? store(static_cast<int32_t*>(task.places.data))
                                : store(static_cast<int64_t*>(task.places.data));
  }
}

template <class Key>
void search_by_tree(Context& context, const SearchTask& task) {
  trace("search-tree");
  const int bits = ceil_log2(task.sorted.length);
  const int64_t rows = task.sorted.count;
  SearchTree<Key> tree{
      task, {task.sorted.type, false}, bits, min(bits, kTopLevels), min(bits, kTopLevels), nullptr};
  if (bits > kTopLevels + kRowLevels && is_on("search-middle")) {
    trace("search-middle");
    tree.middle_end = bits - kRowLevels;
    tree.top_end -= (tree.middle_end - tree.top_end) % 2;
    const int64_t nodes = int64_t{1} << (tree.middle_end - 1);
    tree.middle = context.take<Pack<Key, 4>>(rows * nodes);
    for_each(context, rows * nodes, [=] __device__(int64_t i) {
      const uint32_t node = i & (nodes - 1);
      const int level = bit_width(node) - 1;
      if (level < tree.top_end || (level - tree.top_end) % 2 != 0) return;
      Pack<Key, 4> keys{};
      for (uint32_t j = 0; j < 3; ++j) {
        const uint32_t place = tree.place_of(node, j + 1);
        if (place > tree.task.sorted.length) {
          keys.at[j] = ~Key{0};
          continue;
        }
        keys.at[j] =
            tree.order(tree.task.sorted.template raw<Key>(i >> (tree.middle_end - 1), place - 1));
      }
      tree.middle[i] = keys;
    });
  }
  // Each block builds the top for itself, so there are only as many as fill the GPU.
  const int64_t blocks =
      min(ceil_div(task.per_row, kSearchTile), ceil_div(12 * context.multiprocessors(), rows));
  launch<search_kernel<Key>>(context,
                             {rows * blocks, kSearchThreads, int64_t{sizeof(Key)} << tree.top_end},
                             tree, uint32_t(blocks));
}

template <class Key>
struct SearchOne {
  SearchTask task;
  KeyOrder<Key> order;

  __device__ void operator()(int64_t i) const {
    const Key value = task.read_values<Key>(i, [&](auto at) { return order(at(0)); });
    const thrust::counting_iterator<uint32_t, thrust::use_default, thrust::use_default, int64_t>
        first(0);
    task.sorted.read<Key>(i / task.per_row, [&](auto at) {
      const auto precedes = [&](uint32_t j, Key key) { return task.precedes(order(at(j)), key); };
      task.places.set(
          i, *thrust::lower_bound(thrust::seq, first, first + task.sorted.length, value, precedes));
    });
  }
};

}  // namespace

void search_sorted(Context& context, const SearchTask& task) {
  const int64_t length = task.sorted.length;
  with_key(task.sorted.type, [&]<class Key>(Key) {
    if (length > 0 && task.per_row >= max(+kTreeFewestValues, length / kTreeElementsPerValue) &&
        is_on("search-tree")) {
      return search_by_tree<Key>(context, task);
    }
    trace("search");
    for_each(context, task.sorted.count * task.per_row,
             SearchOne<Key>{task, {task.sorted.type, false}});
  });
}

}  // namespace thrust_contrib::cuda
