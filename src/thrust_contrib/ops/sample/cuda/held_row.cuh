// A row that a cluster holds in shared memory, as vectors of four floats.
//
// Each warp has one segment of the row, and segments follow the order of blocks and of warps. In
// each step a warp covers 32 consecutive vectors. A thread reads only the vectors that it loaded,
// so none of this needs a barrier. A row too long to hold is loaded again, in parts, for each pass.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "thrust_contrib/cuda/cluster.cuh"
#include "thrust_contrib/ops/sample/weights.h"

namespace thrust_contrib::cuda {

using Four = Pack<float, 4>;

/// Ignores NaN.
__device__ __forceinline__ float greatest_of(const Four& four) {
  return fmaxf(fmaxf(four.at[0], four.at[1]), fmaxf(four.at[2], four.at[3]));
}

class HeldRow {
 public:
  /// Positions between a thread's vectors.
  static constexpr int kStride = 32 * 4;

  /// Each thread has `steps` vectors, and `stage` has room for `held_steps` of those.
  __device__ HeldRow(const SampleTask& task, int64_t row, uint32_t steps, uint32_t held_steps,
                     Four* stage)
      : task_(task),
        data_(static_cast<const char*>(task.in.data) + row * task.in.pitch * task.in.type.bytes),
        stage_(stage + warp_id() * 32 * held_steps + lane_id()),
        steps_(steps),
        held_steps_(held_steps) {}

  /// The first position of a warp's segment in this block. Vectors are aligned in memory, so the
  /// first may start before the row does. Positions outside the row read as NaN.
  __device__ int32_t segment_start(uint32_t warp) const {
    const uint32_t skew = reinterpret_cast<uintptr_t>(data_) >> task_.in.type.bytes / 2 & 3;
    return (Cluster::rank() * warp_count() + warp) * segment_length() - skew;
  }
  __device__ uint32_t segment_length() const { return steps_ * kStride; }

  /// From global memory.
  __device__ float operator[](int32_t position) const {
    return read(data_, task_.in.type, task_.active, position);
  }

  /// Loads the row, calls `meanwhile()`, and returns the greatest of this thread's values.
  template <class F>
  __device__ __forceinline__ float load(F meanwhile) {
    start(part(0));
    meanwhile();
    greatest_ = finish(part(0));
    for (uint32_t step = held_steps_; step < steps_; step += held_steps_) {
      greatest_ = fmaxf(greatest_, load_part(part(step)));
    }
    return greatest_;
  }

  __device__ float own_greatest() const { return greatest_; }

  /// Calls `f(position, four)` for each of this thread's vectors, in order and in step with its
  /// warp.
  template <class F>
  __device__ __forceinline__ void visit_all(F f) const {
#pragma unroll 1
    for (uint32_t step = 0; step < steps_; step += held_steps_) {
      const Part held = part(step);
      if (steps_ > held_steps_) load_part(held);
#pragma unroll 1
      for (uint32_t i = 0; i < held.steps; ++i) f(held.first + i * kStride, Four{stage_[32 * i]});
    }
  }

  /// Calls `f(value)` for this thread's values from `floor` up, and for some others.
  template <class F>
  __device__ __forceinline__ void visit(float floor, F f) const {
    if (greatest_ >= floor) {
      visit_all([&](int32_t, const Four& four) {
        if (!(greatest_of(four) >= floor)) return;
#pragma unroll
        for (float value : four.at) f(value);
      });
    }
    __syncwarp();
  }

 private:
  /// The vectors that a thread holds at one time.
  struct Part {
    const char* row;
    Four* stage;
    DType type;
    int32_t first, length;
    uint32_t steps;

    __device__ bool is_whole(int32_t position) const {
      return position >= 0 && position + 4 <= length;
    }
  };

  __device__ Part part(uint32_t step) const {
    const int32_t first = segment_start(warp_id()) + step * kStride + 4 * lane_id();
    return {data_,
            stage_,
            task_.in.type,
            first,
            int32_t(task_.active),
            min(held_steps_, steps_ - step)};
  }

  __device__ static float read(const char* row, DType type, uint32_t length, int32_t position) {
    if (static_cast<uint32_t>(position) >= length) return NAN;
    return with_logit(type,
                      [&]<class T>(T) { return float(reinterpret_cast<const T*>(row)[position]); });
  }

  __device__ __forceinline__ static void start(const Part& part) {
    with_logit(part.type, [&]<class T>(T) {
#pragma unroll 2
      for (uint32_t i = 0; i < part.steps; ++i) {
        const int32_t position = part.first + i * kStride;
        if (!part.is_whole(position)) continue;
        __pipeline_memcpy_async(part.stage + 32 * i,
                                reinterpret_cast<const T*>(part.row) + position, 4 * sizeof(T));
      }
    });
    __pipeline_commit();
  }

  /// Widens 16-bit values, fills in the row's edges, and returns the greatest.
  __device__ __forceinline__ static float finish(const Part& part) {
    return with_logit(part.type, [&]<class T>(T) {
      // The edges go first, so that their loads overlap the copies.
      float greatest = -INFINITY;
      if (!part.is_whole(part.first) || !part.is_whole(part.first + (part.steps - 1) * kStride)) {
#pragma unroll 1
        for (uint32_t i = 0; i < part.steps; ++i) {
          const int32_t position = part.first + i * kStride;
          if (part.is_whole(position)) continue;
          Pack<T, 4> edge;
          for (int j = 0; j < 4; ++j) {
            const bool is_inside = position + j >= 0 && position + j < part.length;
            edge.at[j] = is_inside ? reinterpret_cast<const T*>(part.row)[position + j] : T(NAN);
          }
          *reinterpret_cast<Pack<T, 4>*>(part.stage + 32 * i) = edge;
        }
      }
      __pipeline_wait_prior(0);
#pragma unroll 2
      for (uint32_t i = 0; i < part.steps; ++i) {
        Pack<T, 4> stored;
        memcpy(&stored, __builtin_assume_aligned(part.stage + 32 * i, 16), sizeof(stored));
        const Four four{{stored.at[0], stored.at[1], stored.at[2], stored.at[3]}};
        if (sizeof(T) < 4) part.stage[32 * i] = four;
        greatest = fmaxf(greatest, greatest_of(four));
      }
      return greatest;
    });
  }

  __device__ __noinline__ static float load_part(Part part) {
    start(part);
    return finish(part);
  }

  const SampleTask& task_;
  const char* data_;
  Four* stage_;
  uint32_t steps_, held_steps_;
  float greatest_;
};

}  // namespace thrust_contrib::cuda
