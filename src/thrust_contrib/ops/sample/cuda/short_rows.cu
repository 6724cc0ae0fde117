// A row that is short enough to list whole in shared memory takes one launch, and no scratch.
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sample/cuda/row_sampler.cuh"
#include "thrust_contrib/ops/sample/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

__global__ void __launch_bounds__(kSampleThreads)
    listed_kernel(const __grid_constant__ SampleTask task) {
  __shared__ TileSummary summaries[kListItems * kSampleThreads / kLogitTile];
  __shared__ Request request;
  __shared__ Shortlist shortlist;
  __shared__ Verdict verdict;
  begin_kernel();
  const int64_t sample = blockIdx.x, row_index = task.row_of(sample);
  if (row_index < 0) return store_no_token(task, sample);
  const LogitRow row(task, row_index);
  Quarters values;
  if (warp_id() < row.tiles()) row.load_tile(values, warp_id());
  request.read(task, sample, row_index);
  float* list = reinterpret_cast<float*>(shared_memory());
  for (int i = 0; i < 16 && warp_id() < row.tiles(); ++i) {
    list[LogitRow::start_in(warp_id(), i / 4) + i % 4] = values[i / 4].at[i % 4];
  }
  __syncthreads();
  if (warp_id() < row.tiles()) {
    const RowOptions options = task.options_of(request.given);
    summarise(task, values, options.temperature, options.top_k > 0, summaries[warp_id()], nullptr);
  }
  __syncthreads();

  RowSampler sampler{task,      row,
                     summaries, request,
                     shortlist, task.probabilities ? &verdict : nullptr,
                     sample,    range_of(summaries, row.tiles())};
  if (!sampler.weigh_tiles()) {
    const Cut cut = sampler.cut_of(list, task.active, sampler.values.low);
    sampler.finish(cut, list, task.active, [](uint32_t i) { return i; });
  }
  if (task.probabilities == nullptr) return;
  __syncthreads();
#pragma unroll 1
  for (uint32_t tile = warp_id(); tile * kLogitTile < task.in.length; tile += warp_count()) {
    write_tile(task, row_index, tile, INFINITY, verdict);
  }
}

}  // namespace

void sample_short_rows(Context& context, const SampleTask& task) {
  trace("listed");
  const int64_t bytes = round_up(task.active, kLogitTile) * sizeof(float);
  launch<listed_kernel>(context, {task.count, team_threads(task.active, kListItems), bytes}, task);
}

}  // namespace thrust_contrib::cuda
