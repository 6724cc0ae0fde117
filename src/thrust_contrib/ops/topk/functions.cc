// The packed functions of top-k.
#include "thrust_contrib/ops/sort/functions.h"

#include "thrust_contrib/ffi/registry.h"

namespace thrust_contrib::ffi {
namespace {

void topk(Call& call) { sort_or_topk(call, true); }

const Define kFunctions{
    {ours("topk"),
     "data, values_out, indices_out, is_ascend"
     "[, workspace[, valid_count[, pad[, valid_start[, offsets]]]]]",
     topk},
    {ours("topk_axis"),
     "data, axis, is_ascend, values_out, indices_out"
     "[, workspace[, valid_count[, pad[, valid_start[, offsets]]]]]",
     topk},
    {ours("topk_axis_values"), kRankValues, topk},
    {ours("topk_axis_indices"), kRankIndices, topk},
};

}  // namespace
}  // namespace thrust_contrib::ffi
