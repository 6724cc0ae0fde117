// The thresholds of log-probabilities on CUDA.
#pragma once

#include "thrust_contrib/core/tunable.h"

namespace thrust_contrib::cuda::tuning {

/// Up to this n, one block lists a row's best and compares each with all. More are sorted.
TC_TUNABLE(logprobs_most_compared, 512);

}  // namespace thrust_contrib::cuda::tuning
