// The arguments that sampling and log-probabilities share.
#pragma once

#include "thrust_contrib/ffi/staging.h"
#include "thrust_contrib/ops/sample/task.h"

namespace thrust_contrib::ffi {

/// The filters and the bitmask. The logits' rows are left unset, since they may need scratch.
SampleTask read_filters(Call& call, const Argument& logits);

/// Reads `rows` into the task, and returns the shape of the samples.
Shape read_samples(Call& call, const Argument& logits, SampleTask& task);

}  // namespace thrust_contrib::ffi
