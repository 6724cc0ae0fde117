// Sampling reads a row once, to summarise its chunks. The summaries then lead a block to the few
// values that matter. Only a broad row is read again, by a cluster. docs/kernels.md has the steps.
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sample/cuda/find_cut.cuh"
#include "thrust_contrib/ops/sample/cuda/outcome.cuh"
#include "thrust_contrib/ops/sample/cuda/peak.cuh"

namespace thrust_contrib::cuda {
namespace {

/// The kernels that only stream give each warp a chunk.
constexpr uint32_t kStreamWarps = 8;

struct Plan {
  uint32_t chunks, capacity;
  PeakPlan peak;
  float peak_share;
  uint32_t peak_chunks;     ///< The most of those that a block looks at that a peak would touch.
  ChunkSummary* summaries;  ///< [rows, chunks]
  uint32_t* maxima;         ///< [rows, groups]
  Verdict* verdicts;        ///< [rows], or null when tokens are wanted.
};

/// A sample's options, in shared memory.
struct Request {
  double given[kRowOptions];
  uint64_t fraction;

  /// A warp for each, so that their loads overlap. A barrier must follow.
  __device__ __forceinline__ void read(const SampleTask& task, int64_t sample, int64_t row) {
#pragma unroll 1
    for (uint32_t i = warp_count() - 1 - warp_id(); i <= kRowOptions; i += warp_count()) {
      if (lane_id() > 0) continue;
      if (i < kRowOptions) {
        given[i] = task.options[i][row];
      } else {
        fraction = draw(task.draws, sample);
      }
    }
    __syncwarp();
  }
};

/// The range of a row's values, from its summaries. Is a barrier.
__device__ __forceinline__ Range range_of(const ChunkSummary* summaries, uint32_t chunks) {
  __shared__ uint2 partial[32];
  float least = INFINITY, greatest = -INFINITY;
#pragma unroll 1
  for (uint32_t i = threadIdx.x; i < chunks; i += blockDim.x) {
    const ChunkSummary summary = summaries[i];
    least = fminf(least, summary.least), greatest = fmaxf(greatest, summary.greatest);
  }
  const uint2 keys{warp_max(key_of(least)), warp_min(key_of(greatest))};
  if (lane_id() == 0) partial[warp_id()] = keys;
  __syncthreads();
  const uint2 warp = partial[min(lane_id(), warp_count() - 1)];
  return {value_of(warp_max(warp.x)), value_of(warp_min(warp.y))};
}

/// One block's view of a summarised row.
struct RowSampler {
  const SampleTask& task;
  const LogitRow& row;
  const ChunkSummary* summaries;
  const Request& request;
  Shortlist& shortlist;
  Verdict* verdict;
  int64_t sample;
  Range values;
  RowOptions options{request.given, task.active};
  Weigher weigher{values.high, options.temperature, task.from_probs, task.active};
  uint64_t total = 0;  ///< The row's weight, unless a top-k is still to be applied.

  __device__ Weigher after_min_p() const {
    Weigher result = weigher;
    if (options.min_p > 0) result.drop_under(options.min_p);
    return result;
  }

  /// Sets `total`. Returns true if the row needs no cut, in which case block 0 finishes it.
  __device__ __forceinline__ bool weigh_chunks() {
    const bool is_done = options.keeps_all() || !weigher.has_weight();
    if (is_done ? Cluster::rank() > 0 : options.top_k > 0 || options.top_p == 1) return is_done;
    const auto add = [&](Tally& tally, uint32_t i) {
      tally.weight += summaries[i].weight_in(weigher);
    };
    const RunningTally<decltype(add), false> chunks(row.chunks(), add);
    total = chunks.total().weight;
    if (!is_done) return false;
    Outcome outcome(task, sample, verdict, weigher, {});
    outcome.aim(chunks.total(), true, request.fraction, threadIdx.x == 0);
    outcome.store_by_chunks(chunks, row);
    return true;
  }

  /// The cut of a list of all the values from `floor` up, or of at least the top k.
  __device__ __forceinline__ Cut cut_of(const float* list, uint32_t count, float floor) const {
    if (options.top_k == 1) return {values.high, 1};
    if (options.top_k == 0 && options.top_p == 1) return {};
    return shortlist.find(list, count, {floor, values.high}, options.top_k, options.top_p,
                          nucleus(total, options.top_p), weigher);
  }

  /// From a list, in the row's order, that has all that is kept.
  template <class Position>
  __device__ __forceinline__ void finish(Cut cut, const float* list, uint32_t count,
                                         Position position) const {
    Outcome outcome(task, sample, verdict, after_min_p(), cut);
    __syncthreads();
    const auto running = outcome.tally(count, [&](uint32_t i) { return list[i]; });
    outcome.aim(running.total(), false, request.fraction, threadIdx.x == 0);
    outcome.store(running, {}, position);
  }

  /// Judges by the chunks, which is quicker than trying. Few may reach `floor`, and the others may
  /// not outweigh what top-p can drop, as they do in a broad row that is in order.
  __device__ __forceinline__ bool seems_to_peak(const Plan& plan, float floor,
                                                float droppable) const {
    constexpr int kHeavyChunks = 8;
    const uint32_t chunk = threadIdx.x * ceil_div(plan.chunks, kSampleThreads);
    const ChunkSummary summary = summaries[min(chunk, plan.chunks - 1)];
    const bool reaches = summary.greatest >= floor;
    const bool is_heavy = !reaches && kHeavyChunks * float(summary.weight_in(weigher)) > droppable;
    const uint32_t reaching = __syncthreads_count(chunk < plan.chunks && reaches);
    const uint32_t heavy = __syncthreads_count(chunk < plan.chunks && is_heavy);
    return floor <= values.high && reaching <= plan.peak_chunks && heavy < kHeavyChunks;
  }

  /// Returns whether the row's peak held its cut. All of a cluster's blocks come to one answer.
  __device__ __forceinline__ bool try_peak(const Plan& plan, const uint32_t* maxima) const {
    if (options.top_k >= plan.peak.group_room) return false;
    if (options.top_k > 0 && Cluster::rank() > 0) return true;
    const float sure = after_min_p().bound(Weigher::kLeast);
    const float droppable = (1 - options.top_p) * total;
    const float likely = weigher.value_near(droppable * plan.peak_share);
    const bool may_miss = options.top_k == 0 && options.top_p < 1 && likely > sure;
    const float floor = may_miss ? likely : sure;
    if (options.top_k == 0 && !seems_to_peak(plan, floor, may_miss ? droppable : INFINITY))
      return false;
    Peak peak(shared_memory(), plan.peak);
    const uint32_t count = peak.list(row, maxima, options.top_k, floor);
    if (count == 0) return false;
    const Cut cut = cut_of(peak.values(), count, peak.floor());
    if (may_miss && cut.ties == 0) return false;
    if (Cluster::rank() == 0)
      finish(cut, peak.values(), count, [&](uint32_t i) { return peak.position(i); });
    return true;
  }

  /// The warps' tallies say which segment holds what is sought, and its block reads that again.
  /// Returns false if it has applied only a large top-k, whose nucleus may still be a peak.
  __device__ __forceinline__ bool search_together(const Plan& plan) {
    __shared__ Cluster::Mail mail;
    __syncthreads();  // The search takes over the peak's memory.
    Cluster cluster(mail);
    const SharedRow shared{row, summaries, ceil_div(plan.chunks, Cluster::size() * warp_count())};
    SearchMemory& memory = *reinterpret_cast<SearchMemory*>(shared_memory());
    Gathered<Tally> parts;
    CutFinder finder(shared, cluster, memory, shortlist, plan.capacity, weigher);
    const Cut cut = finder.find(options, values, total, parts);
    if (finder.has_left_top_p()) {
      total = Kept(weigher, cut).weight(parts.total());
      options.top_k = 0, values.low = fmaxf(values.low, cut.value);
      Cluster::sync();  // All have read their mail before any starts again.
      return false;
    }
    Outcome outcome(task, sample, verdict, after_min_p(), cut);
    outcome.aim(parts.total(), true, request.fraction, Cluster::rank() == 0 && threadIdx.x == 0);
    if (outcome.is_settled()) return true;

    const auto sum_before = [](const Tally& part, uint32_t end) {
      return across_warp(lane_id() < end ? part : Tally{});
    };
    const Tally start = sum_before(parts.of_block, Cluster::rank());
    if (!outcome.is_short(start)) return true;
    const Tally through{warp_inclusive_sum(parts.of_warp.weight),
                        warp_inclusive_sum(parts.of_warp.ties)};
    const uint32_t warp = __popc(__ballot_sync(kAllLanes, outcome.is_short(start + through)));
    if (warp >= warp_count()) return true;
    const uint32_t first = shared.first_chunk(warp) * kChunk;
    outcome.store(
        outcome.tally(shared.segment_chunks * kChunk, [&](uint32_t i) { return row[first + i]; }),
        start + sum_before(parts.of_warp, warp), [&](uint32_t i) { return first + i; });
    return true;
  }
};

/// A row short enough to list whole takes this one launch, and no scratch.
__global__ void __launch_bounds__(kSampleThreads)
    listed_kernel(const __grid_constant__ SampleTask task) {
  __shared__ ChunkSummary summaries[kListItems * kSampleThreads / kChunk];
  __shared__ Request request;
  __shared__ Shortlist shortlist;
  __shared__ Verdict verdict;
  begin_kernel();
  const int64_t sample = blockIdx.x, row_index = task.row_of(sample);
  const LogitRow row(task, row_index);
  Quarters values;
  if (warp_id() < row.chunks()) row.load_chunk(values, warp_id());
  request.read(task, sample, row_index);
  float* list = reinterpret_cast<float*>(shared_memory());
  for (int i = 0; i < 16 && warp_id() < row.chunks(); ++i) {
    list[LogitRow::start_in(warp_id(), i / 4) + i % 4] = values[i / 4].at[i % 4];
  }
  __syncthreads();
  const float temperature = RowOptions(request.given, task.active).temperature;
  if (warp_id() < row.chunks()) summarise(task, values, temperature, summaries[warp_id()], nullptr);
  __syncthreads();

  RowSampler sampler{task,      row,
                     summaries, request,
                     shortlist, task.probabilities ? &verdict : nullptr,
                     sample,    range_of(summaries, row.chunks())};
  if (!sampler.weigh_chunks()) {
    const Cut cut = sampler.cut_of(list, task.active, sampler.values.low);
    sampler.finish(cut, list, task.active, [](uint32_t i) { return i; });
  }
  if (task.probabilities == nullptr) return;
  __syncthreads();
#pragma unroll 1
  for (uint32_t chunk = warp_id(); chunk * kChunk < task.in.length; chunk += warp_count()) {
    write_chunk(task, row_index, chunk, INFINITY, verdict);
  }
}

__global__ void __launch_bounds__(32 * kStreamWarps)
    summary_kernel(const __grid_constant__ SampleTask task, Plan plan, uint32_t row_blocks) {
  const int64_t row = blockIdx.x / row_blocks;
  const uint32_t chunk = blockIdx.x % row_blocks * kStreamWarps + warp_id();
  begin_kernel();
  if (chunk >= plan.chunks) return;
  Quarters values;
  const double temperature = task.options[kTemperature][row];
  LogitRow(task, row).load_chunk(values, chunk);
  const int64_t index = row * plan.chunks + chunk;
  summarise(task, values, temperature > 0 ? temperature : 1, plan.summaries[index],
            plan.maxima + index * kChunkGroups);
}

__global__ void __launch_bounds__(kSampleThreads, 2)
    decide_kernel(const __grid_constant__ SampleTask task, const __grid_constant__ Plan plan) {
  __shared__ Request request;
  __shared__ Shortlist shortlist;
  // The options were ready before the summary kernel let this one start.
  const int64_t sample = Cluster::index(), row_index = task.row_of(sample);
  request.read(task, sample, row_index);
  begin_kernel();
  const LogitRow row(task, row_index);
  const ChunkSummary* summaries = advanced(plan.summaries, row_index * plan.chunks);
  RowSampler sampler{task,      row,
                     summaries, request,
                     shortlist, plan.verdicts ? plan.verdicts + sample : nullptr,
                     sample,    range_of(summaries, plan.chunks)};
  if (sampler.weigh_chunks()) return;
  const uint32_t* maxima = advanced(plan.maxima, row_index * plan.chunks * kChunkGroups);
  if (sampler.try_peak(plan, maxima) || sampler.search_together(plan)) return;
  // A large top-k has been applied, and top-p is left. A loop would cost other rows registers.
  if (!sampler.try_peak(plan, maxima)) sampler.search_together(plan);
}

__global__ void __launch_bounds__(32 * kStreamWarps)
    write_kernel(const __grid_constant__ SampleTask task, Plan plan, uint32_t row_blocks) {
  // The last rows go first, since they are likeliest to be in the cache still.
  const int64_t row = task.in.count - 1 - blockIdx.x / row_blocks;
  const uint32_t chunk = blockIdx.x % row_blocks * kStreamWarps + warp_id();
  begin_kernel();
  if (chunk * kChunk >= task.in.length) return;
  const float greatest =
      chunk < plan.chunks ? plan.summaries[row * plan.chunks + chunk].greatest : NAN;
  write_chunk(task, row, chunk, greatest, Verdict{plan.verdicts[row]});
}

/// The fewest that give each warp as few chunks as can be, with all rows running at once. If those
/// cannot, two still keep a broad row from running on long after the others.
int blocks_for(Context& context, const SampleTask& task, const Plan& plan) {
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
  const uint32_t one_each = ceil_div(plan.chunks, kSampleThreads / 32);
  const int64_t room = context.multiprocessors() * tuning::sample_blocks_percent / 100 / task.count;
  uint32_t blocks = min<int64_t>(min<int64_t>(one_each, kMaxClusterBlocks), room);
  if (blocks < 2) return one_each > 1 && task.count <= 4 * at_once(2) ? 2 : 1;
  while (blocks > 1 && at_once(blocks) < task.count) --blocks;
  return ceil_div(one_each, ceil_div(one_each, blocks));
}

}  // namespace

void sample(Context& context, const SampleTask& task) {
  Plan plan{};
  plan.capacity = min<int64_t>(tuning::sample_list_capacity, kListItems * kSampleThreads);
  if (task.active <= plan.capacity) {
    trace("listed");
    return launch<listed_kernel>(context,
                                 {task.count, team_threads(task.active, kListItems),
                                  round_up(task.active, kChunk) * int64_t{sizeof(float)}},
                                 task);
  }
  trace("summarised");
  plan.chunks = ceil_div(task.active, kChunk);
  const uint32_t groups = plan.chunks * kChunkGroups;
  const uint32_t group_room = min<int64_t>(tuning::sample_peak_groups, plan.capacity / 8) / 4 * 4;
  plan.peak = {groups <= kSelectMaxKeys ? group_room : 0, 4 * group_room};
  plan.peak_share = 1.0f / tuning::sample_peak_divisor;
  // Among C chunks, n groups at random leave a share of exp(-n / C) untouched.
  const uint32_t seen = ceil_div(plan.chunks, ceil_div(plan.chunks, kSampleThreads));
  plan.peak_chunks = std::ceil(-std::expm1(-1.2 * group_room / plan.chunks) * seen);
  plan.summaries = context.take<ChunkSummary>(task.in.count * plan.chunks);
  plan.maxima = context.take<uint32_t>(task.in.count * groups);
  plan.verdicts = context.take<Verdict>(task.probabilities ? task.count : 0);

  const uint32_t reading = ceil_div(plan.chunks, kStreamWarps);
  launch<summary_kernel>(context, {task.in.count * reading, 32 * kStreamWarps}, task, plan,
                         reading);
  const int64_t bytes = max<int64_t>(Peak::bytes(plan.peak, groups), sizeof(SearchMemory));
  const int blocks = blocks_for(context, task, plan);
  launch<decide_kernel>(context, {task.count * blocks, kSampleThreads, bytes, true, blocks}, task,
                        plan);
  if (task.probabilities == nullptr) return;
  const uint32_t writing = ceil_div(task.in.length, kChunk * kStreamWarps);
  launch<write_kernel>(context, {task.count * writing, 32 * kStreamWarps}, task, plan, writing);
}

}  // namespace thrust_contrib::cuda
