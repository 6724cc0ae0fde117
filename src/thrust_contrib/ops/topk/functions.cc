// The packed functions of top-k.
#include "thrust_contrib/ops/sort/functions.h"

#include "thrust_contrib/ffi/registry.h"

namespace thrust_contrib::ffi {
namespace {

void topk(Call& call) { sort_or_topk(call, true); }

const Define kFunctions{
    {ours("topk"), "data, values_out, indices_out, is_ascend[, workspace[, valid_count]]", topk},
    {ours("topk_axis"), kRankBoth, topk},
    {ours("topk_axis_values"), kRankValues, topk},
    {ours("topk_axis_indices"), kRankIndices, topk},
};

}  // namespace
}  // namespace thrust_contrib::ffi
