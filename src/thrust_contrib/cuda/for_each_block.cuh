// The threads that share one task of an operation written for both devices.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <cuda/functional>

#include "thrust_contrib/cuda/block.cuh"
#include "thrust_contrib/cuda/launch.cuh"

namespace thrust_contrib::cuda {

/// Every thread of the block calls each of its functions.
struct Block {
  static constexpr uint32_t kSize = 512;

  __device__ uint32_t rank() const { return threadIdx.x; }
  __device__ void sync() const { __syncthreads(); }

  template <class T>
  __device__ Prefix<T> prefix(T value) const {
    return block_prefix(value);
  }

  template <class T>
  __device__ T least(T value) const {
    __shared__ T result;
    sync();
    value = cub::BlockReduce<T, kSize>().Reduce(value, ::cuda::minimum<T>{});
    if (rank() == 0) result = value;
    sync();
    return result;
  }
};

template <class F>
__global__ void __launch_bounds__(Block::kSize) for_each_block_kernel(F f) {
  begin_kernel();
  f(int64_t{blockIdx.x}, Block{});
}

/// Calls `f(i, block)` in every thread of a block, for each `i` in [0, count).
template <class F>
void for_each_block(Context& context, int64_t count, F f) {
  launch<for_each_block_kernel<F>>(context, {count, Block::kSize}, f);
}

}  // namespace thrust_contrib::cuda
