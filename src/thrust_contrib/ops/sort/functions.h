// The body that the packed functions of sort and top-k share.
#pragma once

#include "thrust_contrib/ffi/call.h"

namespace thrust_contrib::ffi {

// The forms that Relax calls. It passes outputs last, and cannot pass None among them.
inline constexpr const char* kRankValues = "data, axis, is_ascend, values_out[, workspace]";
inline constexpr const char* kRankIndices = "data, axis, is_ascend, indices_out[, workspace]";

/// Reads whichever of `topk_axis`'s parameters the function has. Top-k takes k from its outputs.
void sort_or_topk(Call& call, bool is_topk);

}  // namespace thrust_contrib::ffi
