// The packed function of log-probabilities.
#include "thrust_contrib/ops/sample/functions.h"

#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/logprobs/task.h"

namespace thrust_contrib::ffi {
namespace {

void score_tokens(Call& call) {
  const Argument logits = call.strided_input("logits");
  SampleTask filtered = read_filters(call, logits);
  filtered.ignores_greedy = true;
  const Shape samples = read_samples(call, logits, filtered);
  Integers tokens;
  if (call.has("tokens")) {
    const Argument given = call.input("tokens");
    given.require_int32_or_int64();
    given.require_one_for_each(samples);
    tokens = {given.data, given.type.bytes};
  }
  const Argument chosen = call.output("chosen_out"), ranks = call.output("rank_out"),
                 values = call.output("values_out"), indices = call.output("indices_out");
  values.require_some_axis();
  const int64_t n = values.shape.back(), length = logits.shape.back();
  if (n > length) fail(kValueError, "n is ", n, ", expected 0 to ", length);
  std::vector<int64_t> best(samples.begin(), samples.end());
  best.push_back(n);
  for (const Argument& each : {chosen, ranks}) each.require_one_for_each(samples);
  for (const Argument& each : {values, indices}) each.require_shape(best);
  for (const Argument& each : {chosen, values}) each.require_type(each.type == kFloat32, "float32");
  for (const Argument& each : {ranks, indices}) each.require_index(length);

  call.run([&](auto& context) {
    if (filtered.count == 0) return;
    filtered.in = rows_along(context, logits, logits.ndim() - 1);
    logprobs(context, {filtered,
                       tokens,
                       uint32_t(n),
                       reinterpret_cast<float*>(chosen.data),
                       reinterpret_cast<float*>(values.data),
                       {ranks.data, ranks.type},
                       {indices.data, indices.type}});
  });
}

const Define kFunctions{
    {ours("logprobs"),
     "logits, tokens, temperature, top_k, top_p, min_p, bitmask, rows, chosen_out, rank_out, "
     "values_out, indices_out[, workspace]",
     score_tokens},
};

}  // namespace
}  // namespace thrust_contrib::ffi
