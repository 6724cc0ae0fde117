// A long row is read once, to summarise its tiles. The summaries then lead a block to the few
// values that matter. Only a broad row is read again, by a cluster. docs/kernels.md has the steps.
#include "thrust_contrib/ops/sample/cuda/peak_or_search.cuh"
#include "thrust_contrib/ops/sample/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

/// The kernels that only stream give each warp a tile.
constexpr uint32_t kStreamWarps = 8;

__global__ void __launch_bounds__(32 * kStreamWarps)
    summary_kernel(const __grid_constant__ SampleTask task, SamplePlan plan, uint32_t row_blocks) {
  const int64_t row = blockIdx.x / row_blocks;
  const uint32_t tile = blockIdx.x % row_blocks * kStreamWarps + warp_id();
  begin_kernel();
  if (tile >= plan.tiles) return;
  Quarters values;
  const double temperature = task.options[kTemperature].get(row);
  LogitRow(task, row).load_tile(values, tile);
  const int64_t index = row * plan.tiles + tile;
  summarise(task, values, temperature > 0 ? temperature : 1, plan.summaries[index],
            plan.maxima + index * kTileGroups);
}

__global__ void __launch_bounds__(kSampleThreads, 2)
    decide_kernel(const __grid_constant__ SampleTask task,
                  const __grid_constant__ SamplePlan plan) {
  __shared__ Request request;
  __shared__ Shortlist shortlist;
  // The options were ready before the summary kernel let this one start.
  const int64_t sample = Cluster::index(), row_index = task.row_of(sample);
  request.read(task, sample, max<int64_t>(row_index, 0));
  begin_kernel();
  if (row_index < 0) return store_no_token(task, sample);
  const LogitRow row(task, row_index);
  const TileSummary* summaries = advanced(plan.summaries, row_index * plan.tiles);
  Verdict* verdict = plan.verdicts ? plan.verdicts + sample : nullptr;
  LongRow sampler{
      {task, row, summaries, request, shortlist, verdict, sample, range_of(summaries, plan.tiles)},
      plan};
  if (sampler.weigh_tiles()) return;
  const uint32_t* maxima = advanced(plan.maxima, row_index * plan.tiles * kTileGroups);
  if (sampler.finish_from_peak(maxima) || sampler.finish_by_search()) return;
  // A large top-k has been applied, and top-p is left. A loop would cost other rows registers.
  if (!plan.retries || !sampler.finish_from_peak(maxima)) sampler.finish_by_search();
}

__global__ void __launch_bounds__(32 * kStreamWarps)
    write_kernel(const __grid_constant__ SampleTask task, SamplePlan plan, uint32_t row_blocks) {
  // The last rows go first, since they are likeliest to be in the cache still.
  const int64_t row = task.in.count - 1 - blockIdx.x / row_blocks;
  const uint32_t tile = blockIdx.x % row_blocks * kStreamWarps + warp_id();
  begin_kernel();
  if (tile * kLogitTile >= task.in.length) return;
  const float greatest = tile < plan.tiles ? plan.summaries[row * plan.tiles + tile].greatest : NAN;
  write_tile(task, row, tile, greatest, Verdict{plan.verdicts[row]});
}

/// Blocks for each sample: the fewest that give each warp as few tiles as can be, with all rows
/// running at once. If those cannot, two still keep a broad row from running on long after the
/// others.
int blocks_for(Context& context, const SampleTask& task, const SamplePlan& plan) {
  const Grid grid{0, kSampleThreads, sizeof(SearchMemory)};
  const auto at_once = [&](int blocks) {
    return clusters_at_once<decide_kernel>(context, grid, blocks);
  };
  const Option<double>& top_k = task.options[kTopK];
  const bool is_peak = top_k.number >= 1 && top_k.number < plan.peak.group_room;
  const auto is = [&](RowOption option, double number) {
    return !task.options[option].data && task.options[option].number == number;
  };
  if (is_peak || (is(kTopK, 0) && is(kTopP, 1) && is(kMinP, 0))) return 1;
  if (const int chosen = min<int64_t>(tuning::sample_blocks, kMaxClusterBlocks); chosen > 0)
    return at_once(chosen) > 0 ? chosen : 1;
  const uint32_t one_each = ceil_div(plan.tiles, kSampleThreads / 32);
  const int64_t room = context.multiprocessors() * kSampleBlocksPercent / 100 / task.count;
  uint32_t blocks = min<int64_t>(min<int64_t>(one_each, kMaxClusterBlocks), room);
  if (blocks < 2) return one_each > 1 && task.count <= 4 * at_once(2) ? 2 : 1;
  while (blocks > 1 && at_once(blocks) < task.count) --blocks;
  return ceil_div(one_each, ceil_div(one_each, blocks));
}

}  // namespace

void sample_long_rows(Context& context, const SampleTask& task) {
  static_assert(tuning::sample_tile == kLogitTile && tuning::sample_row_bytes == sizeof(Verdict));
  static_assert(tuning::sample_tile_bytes == sizeof(TileSummary) + kTileGroups * sizeof(uint32_t));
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
  plan.verdicts = context.take<Verdict>(task.probabilities ? task.count : 0);

  const uint32_t reading = ceil_div(plan.tiles, kStreamWarps);
  launch<summary_kernel>(context, {task.in.count * reading, 32 * kStreamWarps}, task, plan,
                         reading);
  const int64_t bytes = max<int64_t>(Peak::bytes(plan.peak, groups), sizeof(SearchMemory));
  const int blocks = blocks_for(context, task, plan);
  launch<decide_kernel>(context, {task.count * blocks, kSampleThreads, bytes, true, blocks}, task,
                        plan);
  if (task.probabilities == nullptr) return;
  const uint32_t writing = ceil_div(task.in.length, kLogitTile * kStreamWarps);
  launch<write_kernel>(context, {task.count * writing, 32 * kStreamWarps}, task, plan, writing);
}

}  // namespace thrust_contrib::cuda
