// The back end that the including file is being compiled for, with its primitives.
//
// An operation's both.cc is written once, from `sort_rows`, `compact`, `for_each` and
// `for_each_block`. The build compiles it as C++ and again as CUDA.
#pragma once

#ifdef __CUDACC__
#include "thrust_contrib/cuda/compact.cuh"
#include "thrust_contrib/cuda/for_each_block.cuh"
#define TC_DEVICE __device__
#define TC_BACK_END cuda
#else
#include "thrust_contrib/cpu/compact.h"
#include "thrust_contrib/cpu/for_each.h"
#define TC_DEVICE
#define TC_BACK_END cpu
#endif

#include "thrust_contrib/sort_rows.h"

namespace thrust_contrib {
namespace device = TC_BACK_END;
}
