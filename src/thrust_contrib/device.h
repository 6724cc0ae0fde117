// The back end that an operation in this folder is being compiled for.
//
// These operations are written once, from `sort_rows`, `for_each` and `for_each_crew`. The build
// compiles each file as C++ and again as CUDA, and each instantiates itself for `device::Context`.
#pragma once

#ifdef __CUDACC__
#include "thrust_contrib/cuda/backend.h"
#include "thrust_contrib/cuda/for_each_block.cuh"
#define TC_DEVICE __device__
namespace thrust_contrib {
namespace device = cuda;
}
#else
#include "thrust_contrib/cpu/backend.h"
#define TC_DEVICE
namespace thrust_contrib {
namespace device = cpu;
}
#endif

#include "thrust_contrib/sort_rows.h"
