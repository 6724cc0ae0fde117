// The threads that share one task of an operation written for both devices: here, a block.
#pragma once

#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/warp.cuh"

namespace thrust_contrib::cuda {

struct Crew {
  static constexpr uint32_t kSize = 512;

  __device__ uint32_t rank() const { return threadIdx.x; }
  __device__ void sync() const { __syncthreads(); }

  template <class T>
  __device__ Prefix<T> prefix(T value) const {
    return block_prefix(value);
  }

  template <class T>
  __device__ T min(T value, T identity) const {
    return block_reduce(value, identity, [](T a, T b) { return lesser(a, b); });
  }
};

template <class F>
__global__ void __launch_bounds__(Crew::kSize) crew_kernel(F f) {
  begin_kernel();
  f(int64_t{blockIdx.x}, Crew{});
}

/// Calls `f(i, crew)` in every thread of a crew, for each `i` in [0, count).
template <class F>
void for_each_crew(Context& context, int64_t count, F f) {
  launch<crew_kernel<F>>(context, {count, Crew::kSize}, f);
}

}  // namespace thrust_contrib::cuda
