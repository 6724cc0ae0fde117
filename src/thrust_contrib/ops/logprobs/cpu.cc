// Log-probabilities: the sampler prepares a row, and its tiles' maxima say which tiles to read
// again.
#include "thrust_contrib/ops/logprobs/task.h"
#include "thrust_contrib/ops/sample/cpu/row_sampler.h"

namespace thrust_contrib::cpu {
namespace {

void score_token(const LogprobsTask& task, int64_t sample, const RowSampler* row,
                 const Scorer& score) {
  const uint32_t token = task.token_of(sample);
  const float own = row && token < task.filtered.active ? row->values()[token] : NAN;
  uint32_t at_least = 0, before = 0;
  if (own == own) {
    row->visit_tiles(own, [&, values = row->values()](uint32_t begin, uint32_t end) {
      for (uint32_t i = begin; i < end; ++i) {
        at_least += values[i] >= own;
        before += (values[i] > own) | ((values[i] == own) & (i < token));
      }
    });
  }
  task.chosen[sample] = score(own, token, before);
  task.ranks.set(sample, at_least);
}

/// Leaves the row's best `n` in order at the start of `best`, which has room for twice as many.
void find_best(RowSampler& row, uint32_t n, uint64_t* best) {
  const float floor = row.floor_of_top(n);
  uint64_t bound = ~uint64_t{0};
  size_t count = 0;
  row.visit_tiles(floor, [&, values = row.values()](uint32_t begin, uint32_t end) {
    for (uint32_t i = begin; i < end; ++i) {
      if (values[i] < floor || Ranked::of(values[i], i).bits > bound) continue;
      best[count++] = Ranked::of(values[i], i).bits;
      if (count < 2 * n) continue;
      std::nth_element(best, best + n - 1, best + count);
      bound = best[n - 1], count = n;
    }
  });
  std::sort(best, best + count);
}

}  // namespace

void logprobs(Context& context, const LogprobsTask& task) {
  struct Worker {
    int64_t row;
    Scorer score;
    uint64_t* best;
  };
  RowWork work(context, task.filtered);
  std::vector<Worker> workers;
  for (int i = 0; i < work.workers(); ++i) {
    workers.push_back({-1, {}, context.take<uint64_t>(2 * task.n)});
  }
  work.run([&](int64_t sample, int64_t row, RowSampler& sampler, int worker) {
    auto& [last_row, score, best] = workers[worker];
    if (std::exchange(last_row, row) != row) {
      score = row < 0 ? Scorer() : Scorer(sampler.verdict(), task.filtered.options_of(row));
      if (row >= 0 && task.n > 0) find_best(sampler, task.n, best);
    }
    score_token(task, sample, row < 0 ? nullptr : &sampler, score);
    for (uint32_t i = 0; i < task.n; ++i)
      task.store_best(sample, i, score, {row < 0 ? 0 : best[i]});
  });
}

}  // namespace thrust_contrib::cpu
