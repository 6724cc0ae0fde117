// Lists a row's best elements: first the best groups, then the best of their elements.
#pragma once

#include "thrust_contrib/ops/topk/cuda/minima.cuh"
#include "thrust_contrib/ops/topk/cuda/select.cuh"
#include "thrust_contrib/ops/topk/cuda/sieve.cuh"
#include "thrust_contrib/ops/topk/cuda/tiers.h"

namespace thrust_contrib::cuda {

/// The block's shared memory, in order. `plan_select` adds up its size.
template <class Key>
struct SelectMemory {
  struct alignas(16) Sizes {
    uint32_t groups;
    uint32_t lists[2];  ///< The elements may be listed twice.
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
  __device__ Entry<Key>* spare_list() const { return reinterpret_cast<Entry<Key>*>(marks); }
};

/// Finds the best k of the first `count` elements of a row, which are at least one. k is
/// `task.out.keep`. A block with a share of the groups looks for a like share of k among those.
/// The first `head` elements, fewer than a vector, are left out, except by `select_in_order`. The
/// whole block calls each function.
template <class Key>
class BestOfRow {
 public:
  __device__ BestOfRow(const SortTask& task, const KeyOrder<Key>& order, int64_t row,
                       uint32_t count, const SelectPlan& plan, const SelectMemory<Key>& memory,
                       RowShare share = {}, uint32_t head = 0)
      : task_(task),
        order_(order),
        plan_(plan),
        memory_(memory),
        row_(row),
        count_(count),
        head_(head),
        share_(share),
        minima_{reinterpret_cast<Vec4<Key>*>(memory.minima), groups_in(count, plan.group_bits)},
        select_{memory.histogram, memory.marks} {
    if (share.parts > 1) minima_.count = 4 * share.among(ceil_div(minima_.count, 4));
  }

  /// No key is below `low`, and at least k are up to `high`.
  struct Bounds {
    Key low, high;
  };

  __device__ Bounds bounds() const { return {select_.low, select_.high}; }
  __device__ void set_bounds(Bounds to) { select_.low = to.low, select_.high = to.high; }

  /// One of these two comes first.
  __device__ __forceinline__ void fetch_minima(const Key* found) const {
    minima_.fetch(found, share_);
  }

  __device__ __forceinline__ void find_minima() const {
    with_storage<Key>(task_.in.type.bytes, [&]<class Stored>(Stored) {
      const MinimaPass<Key, Stored> pass(task_, order_, row_, count_, plan_.group_bits, head_);
#pragma unroll 1
      for (uint32_t first = 0; first < count_; first += blockDim.x * pass.kPerThread) {
        pass.run_tile(first, memory_.minima);
      }
    });
    pad_minima(memory_.minima, minima_.count);
    __syncthreads();
  }

  /// Lowers the bound to about the k-th minimum. Returns whether a sieve is worth trying: few keys
  /// seem to tie there, and it is not the greatest key, which also pads.
  __device__ __forceinline__ bool narrow_groups() {
    // A share has the room of a whole row, and so can take a few more ties.
    const uint32_t room = share_.parts > 1 ? wanted() + kSieveMaxBin : plan_.group_room;
    select_.measure(minima_, wanted());
    return minima_.count > room && select_.narrow(minima_, wanted(), room, kSieveMaxBin) &&
           select_.high != ~Key{0};
  }

  /// Lists the groups up to the bound, in any order.
  __device__ __forceinline__ void sieve_groups() const {
    minima_.visit([&](uint32_t vector, Vec4<Key> keys) {
      if (least_of(keys) > select_.high) return;
      const uint32_t amount = count_up_to(select_.high, keys);
      const uint32_t at = atomicAdd(&memory_.sizes.groups, amount);
      if (is_overfull(at + amount)) return;
      append_up_to(select_.high, keys, memory_.groups + at,
                   [&](uint32_t i) { return 4 * share_.index_of(vector) + i; });
    });
    __syncthreads();
  }

  /// Lists their elements up to the bound, in any order. Returns more than the room if they do not
  /// fit.
  __device__ __forceinline__ uint32_t sieve_elements(Entry<Key>* list, uint32_t attempt) const {
    if (is_overfull(memory_.sizes.groups)) return plan_.room + 1;
    sieve(sieved_groups(), select_.high, Pile<Key>{list, memory_.sizes.lists[attempt], plan_.room});
    __syncthreads();
    return memory_.sizes.lists[attempt];
  }

  /// Where the best lie side by side, those groups hold far more than k up to the bound. This
  /// lowers it to about their k-th element, and returns whether a sieve is worth trying again. It
  /// also counts whatever pads a partial group, so fewer than k may then pass.
  __device__ __forceinline__ bool narrow_elements() {
    return !is_overfull(memory_.sizes.groups) &&
           select_.narrow(sieved_groups(), wanted(), wanted() + kSieveMaxBin, kSieveMaxBin);
  }

  /// Instead of a sieve, for a whole row: lists the k best and perhaps a few more, in the row's
  /// order, whatever ties there are. Returns how many.
  __device__ __forceinline__ uint32_t select_in_order() {
    const uint32_t k = task_.out.keep;
    const int bits = plan_.group_bits;
    const uint32_t best = select_.select(minima_, k, plan_.group_room, true, memory_.groups);

    // Those groups hold k keys up to the bound on their minima, and seldom many more.
    const uint32_t in_last = min(1u << bits, count_ - (memory_.groups[best - 1] << bits));
    uint32_t* taken = reinterpret_cast<uint32_t*>(memory_.minima);
    const uint32_t size =
        select_.select(candidates(((best - 1) << bits) + in_last), k, plan_.room, best >= k, taken);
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
  __device__ uint32_t wanted() const { return ceil_div(task_.out.keep, share_.parts); }

  /// Only another share's bound can let too many through.
  __device__ bool is_overfull(uint32_t groups) const {
    return share_.parts > 1 && groups > plan_.group_room;
  }

  /// Of element `i` among the groups taken.
  __device__ uint32_t position_of(uint32_t i) const {
    const int bits = plan_.group_bits;
    return memory_.groups[i >> bits] << bits | (i & ((1u << bits) - 1));
  }

  __device__ auto candidates(uint32_t count) const {
    const auto at = [this](uint32_t i) { return position_of(i); };
    return RowKeys<Key, decltype(at)>{task_.in, order_, row_, count_, at, count, head_};
  }

  __device__ auto sieved_groups() const {
    return candidates(memory_.sizes.groups << plan_.group_bits);
  }

  const SortTask& task_;
  const KeyOrder<Key>& order_;
  const SelectPlan& plan_;
  const SelectMemory<Key>& memory_;
  int64_t row_;
  uint32_t count_, head_;
  RowShare share_;
  SharedKeys<Key> minima_;
  BlockSelect<Key> select_;
};

}  // namespace thrust_contrib::cuda
