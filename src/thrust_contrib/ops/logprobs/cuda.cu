// The sampler's two launches summarise each row and reach a verdict on it. A third then reads only
// the tiles and groups that the summaries point to: those that reach the token, and the best n.
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/logprobs/task.h"
#include "thrust_contrib/ops/logprobs/tuning.h"
#include "thrust_contrib/ops/sample/cuda/peak.cuh"
#include "thrust_contrib/ops/sample/cuda/shared_row.cuh"
#include "thrust_contrib/ops/sample/cuda/tiers.h"
#include "thrust_contrib/sort_rows.h"

namespace thrust_contrib::cuda {
namespace {

__device__ Scorer scorer_of(const LogprobsTask& task, const Summarised& rows, int64_t row) {
  return row < 0 ? Scorer() : Scorer(rows.verdicts[row], task.filtered.options_of(row));
}

__device__ __forceinline__ void score_token(const LogprobsTask& task, const Summarised& rows,
                                            int64_t sample, int64_t row) {
  const LogitRow logits(task.filtered, max<int64_t>(row, 0));
  const uint32_t token = task.token_of(sample);
  const float own = row < 0 ? NAN : logits[token];
  uint32_t at_least = 0, before = 0;
  const SharedRow tiles{logits, rows.summaries + max<int64_t>(row, 0) * rows.tiles,
                        ceil_div(rows.tiles, warp_count())};
  tiles.visit(own, [&](const Quarters& values, uint32_t tile) {
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const float value = values[i / 4].at[i % 4];
      add_if(at_least, value >= own, 1);
      add_if(before, LogitRow::start_in(tile, i / 4) + i % 4 < token ? value >= own : value > own,
             1);
    }
  });
  const uint64_t both = block_prefix<true>(uint64_t{at_least} << 32 | before).total;
  begin_kernel();
  if (threadIdx.x > 0) return;
  task.chosen[sample] = scorer_of(task, rows, row)(own, token, uint32_t(both));
  task.ranks.set(sample, both >> 32);
}

__device__ __forceinline__ void score_best(const LogprobsTask& task, const Summarised& rows,
                                           PeakPlan plan, int64_t sample, int64_t row) {
  const int64_t read = max<int64_t>(row, 0);
  Peak peak(shared_memory(), plan);
  const uint32_t count =
      peak.list(LogitRow(task.filtered, read), rows.maxima_of(read), task.n, -INFINITY);
  begin_kernel();
  if (threadIdx.x >= count) return;
  const Scorer score = scorer_of(task, rows, row);
#pragma unroll 1
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
    // The list is in the row's order.
    const float own = peak.values()[i];
    uint32_t column = 0;
#pragma unroll 4
    for (uint32_t j = 0; j < count; ++j) {
      add_if(column, j < i ? peak.values()[j] >= own : peak.values()[j] > own, 1);
    }
    if (column < task.n) task.store_best(sample, column, score, Ranked::of(own, peak.position(i)));
  }
}

/// A sample has a block for its token and, if `plan` has room, one for its best. The summaries were
/// ready before the previous kernel let this one start, so both wait only for the verdict.
__global__ void __launch_bounds__(kSampleThreads, 2)
    score_kernel(const __grid_constant__ LogprobsTask task, Summarised rows, PeakPlan plan) {
  const int64_t count = task.filtered.count;
  const bool takes_best = plan.room > 0 && blockIdx.x < count;
  const int64_t sample = blockIdx.x - (blockIdx.x < count ? 0 : count);
  const int64_t row = task.filtered.row_of(sample);
  takes_best ? score_best(task, rows, plan, sample, row) : score_token(task, rows, sample, row);
}

/// A whole row, as a source for `BlockSelect`. No two of its keys tie.
struct RankedRow {
  const LogitRow& row;

  template <class F>
  __device__ __forceinline__ void visit(F f) const {
#pragma unroll 1
    for (uint32_t tile = warp_id(); tile < row.tiles(); tile += warp_count()) {
      Quarters values;
      row.load_tile(values, tile);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        Vec4<uint64_t> keys;
        for (int j = 0; j < 4; ++j) {
          keys.at[j] = Ranked::of(values[i].at[j], LogitRow::start_in(tile, i) + j).bits;
        }
        f(0, keys);
      }
    }
  }
};

/// Lists exactly the best n of each sample's row, in any order.
__global__ void __launch_bounds__(kSampleThreads)
    list_best_kernel(const __grid_constant__ LogprobsTask task, uint64_t* lists) {
  __shared__ Pack<uint32_t, 4> bins[kSampleThreads];
  __shared__ uint32_t listed;
  BlockSelect<uint64_t> select{{bins[0].at}, nullptr};
  select.histogram.own() = {};
  if (threadIdx.x == 0) listed = 0;
  __syncthreads();
  begin_kernel();
  const LogitRow row(task.filtered, max<int64_t>(task.filtered.row_of(blockIdx.x), 0));
  const RankedRow source{row};
  select.narrow(source, task.n, task.n);
  source.visit([&](uint32_t, const Vec4<uint64_t>& keys) {
    for (uint64_t key : keys.at) {
      if (key <= select.high) lists[int64_t{blockIdx.x} * task.n + atomicAdd(&listed, 1)] = key;
    }
  });
}

void score_best_by_sorting(Context& context, const LogprobsTask& task, const Summarised& rows) {
  trace("best-sorted");
  const int64_t count = task.filtered.count;
  uint64_t *lists = context.take<uint64_t>(count * task.n),
           *sorted = context.take<uint64_t>(count * task.n);
  launch<list_best_kernel>(context, {count, kSampleThreads}, task, lists);
  const Rows listed = dense_rows(lists, {DType::kUnsigned, 8}, count, task.n);
  sort_rows(context, {listed, {sorted, nullptr, 8, kInt32, task.n}, false}, whole_rows(task.n));
  for_each(context, count * task.n, [=] __device__(int64_t i) {
    const int64_t sample = i / task.n;
    task.store_best(sample, i % task.n, scorer_of(task, rows, task.filtered.row_of(sample)),
                    {sorted[i]});
  });
}

}  // namespace

void logprobs(Context& context, const LogprobsTask& task) {
  const Summarised rows = judge_rows(context, task.filtered);
  const uint32_t groups = rows.tiles * kTileGroups;
  const bool is_compared = task.n <= tuning::logprobs_most_compared && groups <= kSelectMaxKeys;
  if (task.n > 0 && !is_compared) score_best_by_sorting(context, task, rows);
  // The slack lets a selection stop early.
  const PeakPlan plan = task.n > 0 && is_compared
                            ? PeakPlan{round_up(task.n + 32, 4), round_up(task.n, 4) + 64}
                            : PeakPlan{};
  const Grid grid{task.filtered.count * (plan.room > 0 ? 2 : 1), kSampleThreads,
                  Peak::bytes(plan, groups)};
  launch<score_kernel>(context, grid, task, rows, plan);
}

}  // namespace thrust_contrib::cuda
