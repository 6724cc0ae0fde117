// One block lists a row's best elements: first the best groups, then the best of their elements.
#pragma once

#include "thrust_contrib/ops/topk/cuda/minima.cuh"
#include "thrust_contrib/ops/topk/cuda/select.cuh"
#include "thrust_contrib/ops/topk/cuda/tiers.h"

namespace thrust_contrib::cuda {

/// The block's shared memory, in order. `plan_select` adds up its size.
template <class Key>
struct SelectMemory {
  struct alignas(16) Sizes {
    uint32_t groups, list;
  };

  __device__ SelectMemory(char* shared, const SelectPlan& plan)
      : sizes(*reinterpret_cast<Sizes*>(shared)),
        histogram{reinterpret_cast<uint32_t*>(&sizes + 1)},
        groups(histogram.bins + 4 * blockDim.x),
        list(reinterpret_cast<Entry<Key>*>(groups + plan.group_room)),
        marks(reinterpret_cast<uint8_t*>(list + plan.room)),
        minima(reinterpret_cast<Key*>(marks + plan.mark_bytes)) {}

  __device__ void clear() const {
    histogram.own() = {};
    if (threadIdx.x == 0) sizes = {};
  }

  Sizes& sizes;
  Histogram histogram;
  uint32_t* groups;
  Entry<Key>* list;
  uint8_t* marks;
  Key* minima;

  /// Putting the list in order takes over the memory of the marks and minima.
  __device__ char* rest() const { return reinterpret_cast<char*>(marks); }
};

/// Finds the best k of the first `count` elements of a row, which are at least one. k is
/// `task.out.keep`. The whole block calls each function, and each is a barrier.
template <class Key>
class BestOfRow {
 public:
  __device__ BestOfRow(const SortTask& task, const KeyOrder<Key>& order, int64_t row,
                       uint32_t count, const SelectPlan& plan, const SelectMemory<Key>& memory,
                       Key low = 0, Key high = ~Key{0})
      : task_(task),
        order_(order),
        plan_(plan),
        memory_(memory),
        row_(row),
        count_(count),
        minima_{reinterpret_cast<Vec4<Key>*>(memory.minima), groups_in(count, plan.group_bits)},
        select_{memory.histogram, memory.marks, low, high} {}

  /// Bounds on the keys in the list.
  __device__ Key low() const { return select_.low; }
  __device__ Key high() const { return select_.high; }

  /// Lowers the bound to about the k-th minimum. Returns whether few keys seem to tie there.
  /// `found` holds the row's group minima, or is null to have the block find them.
  __device__ __forceinline__ bool narrow(const Key* found) {
    found ? minima_.fetch(found) : find_minima();
    select_.measure(minima_, task_.out.keep);
    // The greatest key also pads, so the sieve must not pass it.
    return minima_.count > plan_.group_room &&
           select_.narrow(minima_, task_.out.keep, plan_.group_room) <= kSieveMaxBin &&
           high() != ~Key{0};
  }

  /// After `narrow` has returned true: lists all the elements up to the bound, in any order.
  /// Returns how many, which may be more than the list has room for.
  __device__ __forceinline__ uint32_t sieve() const {
    uint32_t &groups = memory_.sizes.groups, &size = memory_.sizes.list;
    minima_.visit([&](uint32_t index, Vec4<Key> keys) {
      if (least_of(keys) > high()) return;
      append(keys, memory_.groups + atomicAdd(&groups, passing(keys)),
             [&](int i) { return 4 * index + i; });
    });
    __syncthreads();

    // The row's last group may be partial, and may now be anywhere among these.
    const auto readable = [&](uint32_t i) { return min(position_of(i), (count_ - 1) & ~3u); };
    candidates(readable, groups << plan_.group_bits).visit([&](uint32_t index, Vec4<Key> keys) {
      if (least_of(keys) > high()) return;
      const uint32_t first = position_of(4 * index);
      if (first + 4 > count_) pad(keys, count_ - min(first, count_));
      const uint32_t own = passing(keys), at = atomicAdd(&size, own);
      if (at + own > plan_.room) return;
      append(keys, memory_.list + at, [&](int i) { return Entry<Key>{first + i, keys.at[i]}; });
    });
    __syncthreads();
    return size;
  }

  /// After `narrow`: lists the k best and perhaps a few more, in the row's order, whatever ties
  /// there are. Returns how many.
  __device__ __forceinline__ uint32_t select_in_order() {
    const uint32_t k = task_.out.keep;
    const int bits = plan_.group_bits;
    const uint32_t best = select_.select(minima_, k, plan_.group_room, true, memory_.groups);

    // Those groups hold k keys up to the bound on their minima, and seldom many more.
    const uint32_t in_last = min(1u << bits, count_ - (memory_.groups[best - 1] << bits));
    uint32_t* taken = reinterpret_cast<uint32_t*>(memory_.minima);
    const uint32_t size = select_.select(
        candidates([&](uint32_t i) { return position_of(i); }, ((best - 1) << bits) + in_last), k,
        plan_.room, best >= k, taken);
    task_.in.read<Key>(row_, [&](auto at) {
#pragma unroll 2
      for (uint32_t i = threadIdx.x; i < size; i += blockDim.x) {
        const uint32_t position = position_of(taken[i]);
        memory_.list[i] = {position, order_(at(position))};
      }
    });
    __syncthreads();
    return size;
  }

 private:
  __device__ __forceinline__ void find_minima() const {
    with_storage<Key>(task_.in.type.bytes, [&]<class Stored>(Stored) {
      const MinimaPass<Key, Stored> pass(task_, order_, row_, count_, plan_.group_bits);
#pragma unroll 1
      for (uint32_t first = 0; first < count_; first += blockDim.x * pass.kPerThread) {
        pass.run_tile(first, memory_.minima);
      }
    });
    pad_minima(memory_.minima, minima_.count);
    __syncthreads();
  }

  /// Of element `i` among the groups taken.
  __device__ uint32_t position_of(uint32_t i) const {
    const int bits = plan_.group_bits;
    return memory_.groups[i >> bits] << bits | (i & ((1u << bits) - 1));
  }

  template <class PositionOf>
  __device__ RowKeys<Key, PositionOf> candidates(PositionOf position_of, uint32_t count) const {
    return {task_.in, order_, row_, count_, position_of, count};
  }

  __device__ uint32_t passing(const Vec4<Key>& keys) const {
    uint32_t count = 0;
    for (Key key : keys.at) add_if(count, key <= high(), 1);
    return count;
  }

  /// Stores `item(i)` for each of those.
  template <class T, class Item>
  __device__ __forceinline__ void append(const Vec4<Key>& keys, T* to, Item item) const {
    for (int i = 0; i < 4; ++i) {
      if (keys.at[i] <= high()) *to++ = item(i);
    }
  }

  const SortTask& task_;
  const KeyOrder<Key>& order_;
  const SelectPlan& plan_;
  const SelectMemory<Key>& memory_;
  int64_t row_;
  uint32_t count_;
  SharedKeys<Key> minima_;
  BlockSelect<Key> select_;
};

}  // namespace thrust_contrib::cuda
