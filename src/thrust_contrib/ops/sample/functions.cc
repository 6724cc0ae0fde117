// The packed functions of sampling.
#include "thrust_contrib/ops/sample/functions.h"

#include "thrust_contrib/ffi/registry.h"

namespace thrust_contrib::ffi {
namespace {

Option<double> read_share(Call& call, const char* name, Shape shape) {
  const auto share = call.option(name, shape);
  if (share.number >= 0 && share.number <= 1) return share;
  fail(kValueError, name, " is ", share.number, ", expected 0 to 1");
}

Shape rows_of(const Argument& logits) { return logits.shape.first(logits.ndim() - 1); }

Draws read_draws(Call& call, Shape samples) {
  if (call.has("uniform") == call.has("seed")) {
    fail(kValueError, "uniform and seed are both ", call.has("seed") ? "given" : "None",
         ", expected one of them");
  }
  const auto offset = call.option<uint64_t>("offset", samples);
  if (call.has("seed")) return {true, {}, call.option<uint64_t>("seed", samples), offset};
  if (offset.data != nullptr || offset.number != 0) {
    fail(kValueError, "offset is given with uniform, expected it only with seed");
  }
  return {false, call.option("uniform", samples), {}, {}};
}

void run(Call& call, const Argument& logits, SampleTask& task) {
  call.run([&](auto& context) {
    if (task.count == 0 || logits.size() == 0) return;
    task.in = rows_along(context, logits, logits.ndim() - 1);
    sample(context, task);
  });
}

void sample_tokens(Call& call) {
  const Argument logits = call.strided_input("logits");
  SampleTask task = read_filters(call, logits);
  const Shape samples = read_samples(call, logits, task);
  task.draws = read_draws(call, samples);
  const Argument tokens = call.output("tokens_out");
  tokens.require_one_for_each(samples);
  tokens.require_index(logits.shape.back());
  task.tokens = {tokens.data, tokens.type};
  run(call, logits, task);
}

void probabilities(Call& call) {
  const Argument logits = call.strided_input("logits");
  SampleTask task = read_filters(call, logits);
  const Argument out = call.output("probs_out");
  out.require_shape(logits.shape);
  out.require_type(out.type == kFloat32, "float32");
  task.probabilities = reinterpret_cast<float*>(out.data);
  run(call, logits, task);
}

const Define kFunctions{
    {ours("sample"),
     "logits, temperature, top_k, top_p, min_p, from_probs, active_size, uniform, seed, offset, "
     "rows, tokens_out[, workspace[, bitmask]]",
     sample_tokens},
    {ours("probabilities"),
     "logits, temperature, top_k, top_p, min_p, from_probs, active_size, probs_out[, workspace[, "
     "bitmask]]",
     probabilities},
};

}  // namespace

SampleTask read_filters(Call& call, const Argument& logits) {
  logits.require_some_axis();
  logits.require_type(logits.type.is_float() && logits.type.bytes <= 4,
                      "float16, bfloat16 or float32");
  const int64_t length = logits.shape.back();
  const int64_t active = call.expects("active_size") ? call.integer("active_size") : -1;
  if (length > kMaxSampleLength) {
    fail(kValueError, "logits has rows of ", length, " elements, expected at most ",
         kMaxSampleLength);
  }
  const Shape rows = rows_of(logits);
  SampleTask task{
      {},
      static_cast<uint32_t>(active < 0 ? length : min(active, length)),
      call.expects("from_probs") && call.flag("from_probs"),
      {call.option("temperature", rows), call.option("top_k", rows, /*is_integer=*/true),
       read_share(call, "top_p", rows), read_share(call, "min_p", rows)},
      logits.extent(0, logits.ndim() - 1)};
  const Option<double>& temperature = task.options[kTemperature];
  if (temperature.number != temperature.number) {
    fail(kValueError, "temperature is nan, expected a number");
  }
  if (task.from_probs && temperature.number != 1) {
    fail(kValueError, "temperature is given with from_probs, expected only one of them");
  }
  if (call.has("bitmask")) {
    const Argument bitmask = call.input("bitmask");
    bitmask.require_type(bitmask.type == kInt32, "int32");
    std::vector<int64_t> shape(rows.begin(), rows.end());
    shape.push_back(ceil_div(length, 32));
    // A mask may also be flat over the rows, as XGrammar allocates it.
    const bool is_flat = bitmask.ndim() == 2 && bitmask.shape[0] == task.count;
    bitmask.require_shape(is_flat ? std::vector{task.count, shape.back()} : shape);
    task.bitmask = reinterpret_cast<const uint32_t*>(bitmask.data);
  }
  return task;
}

Shape read_samples(Call& call, const Argument& logits, SampleTask& task) {
  Shape samples = rows_of(logits);
  if (call.has("rows")) {
    const Argument rows = call.input("rows");
    rows.require_type(rows.type.is_integer(), "an integer");
    samples = rows.shape;
    task.count = rows.size();
    task.rows = {0, rows.data, rows.type, false};
  }
  if (task.count > 0 && logits.size() == 0) {
    fail(kValueError, "logits has shape ", describe(logits.shape), ", expected a token to choose");
  }
  return samples;
}

}  // namespace thrust_contrib::ffi
