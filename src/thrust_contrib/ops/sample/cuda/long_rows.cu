// A long row is read once, to summarise its tiles. The summaries then lead a block to the few
// values that matter. Only a broad row is read again: by a cluster, or in a large batch by the
// whole GPU. docs/kernels.md has the steps.
#include "thrust_contrib/ops/sample/cuda/deferred.cuh"
#include "thrust_contrib/ops/sample/cuda/peak_or_search.cuh"
#include "thrust_contrib/ops/sample/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

/// The kernels that only stream give each warp a tile.
constexpr uint32_t kStreamWarps = 8;
constexpr int kSurveyBlocksPerSm = 4;

__global__ void __launch_bounds__(32 * kStreamWarps)
    summary_kernel(const __grid_constant__ SampleTask task, Summarised to, uint32_t row_blocks,
                   uint32_t* deferred) {
  const int64_t row = blockIdx.x / row_blocks;
  const uint32_t tile = blockIdx.x % row_blocks * kStreamWarps + warp_id();
  begin_kernel();
  if (tile >= to.tiles) return;
  if (deferred != nullptr && blockIdx.x == 0 && threadIdx.x == 0) *deferred = 0;
  // A summary depends on neither top-p nor min-p.
  const RowOptions options =
      task.options_of({task.options[kTemperature].get(row), task.options[kTopK].get(row), 1, 0});
  Quarters values;
  LogitRow(task, row).load_tile(values, tile);
  const int64_t index = row * to.tiles + tile;
  summarise(task, values, options.temperature, options.top_k > 0, to.summaries[index],
            to.maxima + index * kTileGroups);
}

/// Finishes a row that needs no search, and passes any other to `finish_broad`.
template <class F>
__device__ __forceinline__ void decide(const SampleTask& task, const SamplePlan& plan,
                                       F finish_broad) {
  __shared__ Request request;
  __shared__ Shortlist shortlist;
  // The options were ready before the summary kernel let this one start.
  const int64_t sample = Cluster::index(), row = task.row_of(sample);
  request.read(task, sample, max<int64_t>(row, 0));
  begin_kernel();
  if (row < 0) return store_no_token(task, sample);
  const LogitRow logits(task, row);
  const TileSummary* summaries = advanced(plan.summaries, row * plan.tiles);
  LongRow sampler{{task, logits, summaries, request, shortlist, plan.verdict_of(sample), sample,
                   range_of(summaries, plan.tiles)},
                  plan};
  if (sampler.weigh_tiles()) return;
  if (sampler.options.top_k == 1) return sampler.finish_greedy();
  if (!sampler.finish_from_peak(plan.maxima_of(row))) finish_broad(sampler, row);
}

__global__ void __launch_bounds__(kSampleThreads, 2)
    decide_kernel(const __grid_constant__ SampleTask task,
                  const __grid_constant__ SamplePlan plan) {
  decide(task, plan, [&](LongRow& sampler, int64_t row) __attribute__((always_inline)) {
    if (sampler.finish_by_search()) return;
    // A large top-k has been applied, and top-p is left. A loop would cost other rows registers.
    if (!plan.retries || !sampler.finish_from_peak(plan.maxima_of(row))) sampler.finish_by_search();
  });
}

__global__ void __launch_bounds__(kSampleThreads, 2)
    defer_kernel(const __grid_constant__ SampleTask task, const __grid_constant__ SamplePlan plan,
                 Deferral deferral) {
  decide(task, plan, [&](const LongRow& sampler, int64_t row) {
    deferral.add(sampler, row, *reinterpret_cast<GuessHistogram*>(shared_memory()));
  });
}

/// Whether every row has a top-k that fits a peak. Then none is deferred, and a block can make
/// room for the next kernel without waiting to be told so. Is a barrier.
__device__ __forceinline__ bool are_all_peaks(const SampleTask& task, const SamplePlan& plan) {
  bool fits = true;
#pragma unroll 1
  for (int64_t row = threadIdx.x; fits && row < task.in.count; row += blockDim.x) {
    const uint32_t top_k = task.options_of(row).top_k;
    fits = top_k > 0 && top_k < plan.peak.group_room;
  }
  return __syncthreads_and(fits);
}

__global__ void __launch_bounds__(32 * kStreamWarps, kSurveyBlocksPerSm)
    survey_kernel(const __grid_constant__ SampleTask task, const __grid_constant__ SamplePlan plan,
                  Deferral deferral) {
  if (are_all_peaks(task, plan)) return end_alongside();
  begin_kernel();
  const uint32_t count = *deferral.count * deferral.tiles;
#pragma unroll 1
  for (uint32_t i = warp_id() * gridDim.x + blockIdx.x; i < count; i += kStreamWarps * gridDim.x) {
    deferral.survey(i / deferral.tiles, i % deferral.tiles);
  }
}

__global__ void __launch_bounds__(kSampleThreads, 2)
    resume_kernel(const __grid_constant__ SampleTask task, const __grid_constant__ SamplePlan plan,
                  Deferral deferral) {
  __shared__ Request request;
  __shared__ Shortlist shortlist;
  if (are_all_peaks(task, plan)) return end_alongside();
  begin_kernel();
  const uint32_t slot = Cluster::index();
  if (slot >= *deferral.count) return;
  const DeferredRow row = deferral.rows[slot];
  if (threadIdx.x == 0) request.fraction = row.fraction;
  const LogitRow logits(task, row.row);
  LongRow sampler{
      {task, logits, plan.summaries + row.row * plan.tiles, request, shortlist,
       plan.verdict_of(row.sample), row.sample, row.values, row.options, row.weigher, row.total},
      plan};
  if (deferral.finish(slot, row, sampler, reinterpret_cast<float*>(shared_memory()))) return;
#pragma unroll 1
  for (bool is_done = false; !is_done;) is_done = sampler.finish_by_search();
}

__global__ void __launch_bounds__(32 * kStreamWarps)
    write_kernel(const __grid_constant__ SampleTask task, Summarised plan, uint32_t row_blocks) {
  // The last rows go first, since they are likeliest to be in the cache still.
  const int64_t row = task.in.count - 1 - blockIdx.x / row_blocks;
  const uint32_t tile = blockIdx.x % row_blocks * kStreamWarps + warp_id();
  begin_kernel();
  if (tile * kLogitTile >= task.in.length) return;
  const float greatest = tile < plan.tiles ? plan.summaries[row * plan.tiles + tile].greatest : NAN;
  write_tile(task, row, tile, greatest, Verdict{plan.verdicts[row]});
}

/// Whether all rows have `number` for `option`, as far as the host can tell.
bool is_always(const SampleTask& task, RowOption option, double number) {
  return !task.options[option].data && task.options[option].number == number;
}

bool may_have_cuts(const SampleTask& task) {
  return !is_always(task, kTopK, 0) || !is_always(task, kTopP, 1);
}

/// False if the options are numbers that let the summaries or a peak settle every row.
bool may_have_broad_rows(const SampleTask& task, const SamplePlan& plan) {
  const Option<double>& top_k = task.options[kTopK];
  const bool is_peak = top_k.number >= 1 && top_k.number < plan.peak.group_room;
  const bool keeps_all = !may_have_cuts(task) && is_always(task, kMinP, 0);
  return !is_peak && !keeps_all && !is_always(task, kTemperature, 0);
}

/// Blocks for each sample: the fewest that give each warp as few tiles as can be, with all rows
/// running at once. Where searches are expected, blocks may share a multiprocessor, and two keep a
/// broad row from running on long after the others.
template <auto kKernel>
int blocks_for(Context& context, const SampleTask& task, const SamplePlan& plan,
               bool expects_searches) {
  const Grid grid{0, kSampleThreads, sizeof(SearchMemory)};
  const auto at_once = [&](int blocks) { return clusters_at_once<kKernel>(context, grid, blocks); };
  if (const int chosen = min<int64_t>(tuning::sample_blocks, kMaxClusterBlocks); chosen > 0)
    return at_once(chosen) > 0 ? chosen : 1;
  const uint32_t one_each = ceil_div(plan.tiles, kSampleThreads / 32);
  const int percent = expects_searches ? kSampleBlocksPercent : 100;
  const int64_t room = context.multiprocessors() * percent / 100 / task.count;
  uint32_t blocks = min<int64_t>(min<int64_t>(one_each, kMaxClusterBlocks), room);
  if (blocks < 2) return expects_searches && one_each > 1 && task.count <= 2 * at_once(2) ? 2 : 1;
  while (blocks > 1 && at_once(blocks) < task.count) --blocks;
  return ceil_div(one_each, ceil_div(one_each, blocks));
}

/// The launches that end in tokens or in verdicts.
Summarised decide_rows(Context& context, const SampleTask& task, bool wants_verdicts) {
  static_assert(tuning::sample_tile == kLogitTile && tuning::sample_row_bytes == sizeof(Verdict));
  static_assert(tuning::sample_tile_bytes == sizeof(TileSummary) + kTileGroups * sizeof(uint32_t));
  static_assert(tuning::sample_most_listed * sizeof(float) <= sizeof(SearchMemory));
  trace("summarised");
  SamplePlan plan{};
  plan.capacity = list_capacity();
  plan.retries = is_on("sample-retry");
  plan.tiles = ceil_div(task.active, kLogitTile);
  const uint32_t groups = plan.tiles * kTileGroups;
  const uint32_t group_room = min<int64_t>(tuning::sample_peak_groups, plan.capacity / 8) / 4 * 4;
  plan.peak = {groups <= kSelectMaxKeys ? group_room : 0, 4 * group_room};
  plan.summaries = context.take<TileSummary>(task.in.count * plan.tiles);
  plan.maxima = context.take<uint32_t>(task.in.count * groups);
  plan.verdicts = context.take<Verdict>(wants_verdicts ? task.count : 0);
  // The scratch is sized by the rows, so more samples than those are not deferred. Min-p alone
  // takes a cluster only one pass, which is quicker than two more launches.
  const bool may_be_broad = may_have_broad_rows(task, plan);
  const bool defers =
      may_be_broad && may_have_cuts(task) && task.count <= task.in.count &&
      task.count * plan.tiles >= tuning::sample_defer_min_tiles * context.multiprocessors() &&
      is_on("sample-defer");
  const Deferral deferral = defers ? Deferral::take(context, task.count, plan.tiles) : Deferral{};

  const uint32_t reading = ceil_div(plan.tiles, kStreamWarps);
  launch<summary_kernel>(context, {task.in.count * reading, 32 * kStreamWarps}, task,
                         Summarised{plan}, reading, deferral.count);
  const int64_t bytes = max<int64_t>(Peak::bytes(plan.peak, groups), sizeof(SearchMemory));
  const auto clusters = [&](int blocks) {
    return Grid{task.count * blocks, kSampleThreads, bytes, true, blocks};
  };
  if (deferral.count == nullptr) {
    const int blocks = may_be_broad ? blocks_for<decide_kernel>(context, task, plan, true) : 1;
    launch<decide_kernel>(context, clusters(blocks), task, plan);
    return plan;
  }
  trace("deferred");
  launch<defer_kernel>(context, clusters(1), task, plan, deferral);
  launch<survey_kernel>(context,
                        {kSurveyBlocksPerSm * context.multiprocessors(), 32 * kStreamWarps}, task,
                        plan, deferral);
  launch<resume_kernel>(context, clusters(blocks_for<resume_kernel>(context, task, plan, false)),
                        task, plan, deferral);
  return plan;
}

}  // namespace

Summarised judge_rows(Context& context, const SampleTask& task) {
  SampleTask by_row = task;
  by_row.count = task.in.count, by_row.rows = {};
  return decide_rows(context, by_row, true);
}

void sample_long_rows(Context& context, const SampleTask& task) {
  const Summarised rows = decide_rows(context, task, task.probabilities != nullptr);
  if (task.probabilities == nullptr) return;
  const uint32_t writing = ceil_div(task.in.length, kLogitTile * kStreamWarps);
  launch<write_kernel>(context, {task.count * writing, 32 * kStreamWarps}, task, rows, writing);
}

}  // namespace thrust_contrib::cuda
