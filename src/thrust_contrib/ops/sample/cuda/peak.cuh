// Lists a row's peak: its few greatest values, which in most rows hold all that is kept. As in
// top-k, the groups' maxima say which groups to read.
#pragma once

#include "thrust_contrib/ops/sample/cuda/row.cuh"
#include "thrust_contrib/ops/topk/cuda/select.cuh"

namespace thrust_contrib::cuda {

struct PeakPlan {
  uint32_t group_room;  ///< Zero if the row has too many groups to select from.
  uint32_t room;
};

/// The keys of the groups' maxima, as a source for `BlockSelect`.
struct GroupKeys {
  const Vec4<uint32_t>* vectors;
  uint32_t count;

  template <class F>
  __device__ __forceinline__ void visit(F f) const {
#pragma unroll 2
    for (uint32_t i = threadIdx.x; 4 * i < count; i += blockDim.x) f(i, vectors[i]);
  }
};

/// The keys of all values in some groups, likewise.
struct KeysInGroups {
  const LogitRow& row;
  const uint32_t* groups;
  uint32_t count;

  __device__ uint32_t position(uint32_t i) const {
    return groups[i / kSampleGroup] * kSampleGroup + i % kSampleGroup;
  }

  template <class F>
  __device__ __forceinline__ void visit(F f) const {
#pragma unroll 1
    for (uint32_t first = threadIdx.x; 4 * first < count; first += 4 * blockDim.x) {
      Quarters values;
      uint32_t offsets[4];
      for (int i = 0; i < 4; ++i) {
        offsets[i] =
            groups[min(4 * (first + i * blockDim.x), count - 4) / kSampleGroup] * kSampleGroup;
      }
      row.load(values, 4 * first % kSampleGroup, [&](int i) { return offsets[i]; });
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (4 * (first + i * blockDim.x) >= count) break;
        const auto [a, b, c, d] = values[i].at;
        f(first + i * blockDim.x, Vec4<uint32_t>{{key_of(a), key_of(b), key_of(c), key_of(d)}});
      }
    }
  }
};

/// In shared memory, in the row's order.
class Peak {
 public:
  TC_HOST_DEVICE static uint32_t bytes(PeakPlan plan, uint32_t groups) {
    if (plan.group_room == 0) return 0;
    return Histogram::bytes(kSampleThreads) + 4 * (plan.group_room + 2 * plan.room) +
           round_up(max(groups, plan.group_room * kSampleGroup) / 4, 16);
  }

  __device__ Peak(char* shared, PeakPlan plan)
      : plan_(plan),
        histogram_{reinterpret_cast<uint32_t*>(shared)},
        groups_(histogram_.bins + 4 * kSampleThreads),
        positions_(groups_ + plan.group_room),
        values_(reinterpret_cast<float*>(positions_ + plan.room)) {}

  /// Lists the `k` greatest values from `floor` up, and perhaps a few more. If `k` is 0, lists all
  /// from there, or none if they are too many. Returns how many. Is a barrier.
  __device__ __forceinline__ uint32_t list(const LogitRow& row, const uint32_t* maxima, uint32_t k,
                                           float floor) {
    const GroupKeys keys{reinterpret_cast<const Vec4<uint32_t>*>(maxima),
                         row.tiles() * kTileGroups};
    BlockSelect<uint32_t> select{histogram_, reinterpret_cast<uint8_t*>(values_ + plan_.room)};
    if (k > 0) {
      histogram_.own() = {};
      select.measure(keys, k);
    }
    const bool is_floored = key_of(floor) < select.high && floor > -INFINITY;
    if (is_floored || k == 0) select.high = key_of(floor);
    const uint32_t groups = select.select(keys, k, plan_.group_room, is_floored || k == 0, groups_);
    if (groups == 0) return 0;
    const KeysInGroups candidates{row, groups_, groups * kSampleGroup};
    const uint32_t count =
        select.select(candidates, k, plan_.room, is_floored || groups >= k, positions_);
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
      positions_[i] = candidates.position(positions_[i]);
      values_[i] = fmaxf(row[positions_[i]], -INFINITY);
    }
    floor_ = value_of(select.high);
    __syncthreads();
    return count;
  }

  __device__ const float* values() const { return values_; }
  __device__ uint32_t position(uint32_t i) const { return positions_[i]; }

  /// No listed value is under this.
  __device__ float floor() const { return floor_; }

 private:
  PeakPlan plan_;
  Histogram histogram_;
  uint32_t *groups_, *positions_;
  float* values_;
  float floor_;
};

}  // namespace thrust_contrib::cuda
