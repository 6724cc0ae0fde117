// The tiers of the CUDA sampler.
#pragma once

#include "thrust_contrib/cuda/context.h"
#include "thrust_contrib/ops/sample/cuda/tuning.h"
#include "thrust_contrib/ops/sample/task.h"

namespace thrust_contrib::cuda {

inline uint32_t list_capacity() {
  return min<int64_t>(tuning::sample_list_capacity, kListItems * kSampleThreads);
}

void sample_short_rows(Context& context, const SampleTask& task);
void sample_long_rows(Context& context, const SampleTask& task);

}  // namespace thrust_contrib::cuda
