// Tokens and probabilities on the CPU.
#include "thrust_contrib/ops/sample/cpu/row_sampler.h"

namespace thrust_contrib::cpu {

void sample(Context& context, const SampleTask& task) {
  RowWork work(context, task);
  Draws draws = task.draws;
  if (task.may_repeat()) {
    uint32_t* streams = context.take<uint32_t>(task.count);
    for (const DrawKey& key : work.keys()) streams[key.sample] = key.stream_in(work.keys().data());
    draws.streams = streams;
  }
  work.run([&](int64_t sample, int64_t row, const RowSampler& sampler, int) {
    if (task.probabilities != nullptr) {
      sampler.write_probabilities(task.probabilities + row * task.in.length);
    } else {
      task.tokens.set(sample, row >= 0 ? sampler.pick(draw(draws, sample)) : kNoToken);
    }
  });
}

}  // namespace thrust_contrib::cpu
