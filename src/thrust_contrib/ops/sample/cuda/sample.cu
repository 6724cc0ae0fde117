// Sampling in one launch. A cluster reads its row once, finds the cut, and adds up what each warp's
// segment keeps. Those sums say which segment holds the token, or what to divide the weights by.
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sample/cuda/find_cut.cuh"

namespace thrust_contrib::cuda {
namespace {

struct Plan {
  uint32_t steps, held_steps;  ///< Vectors for each thread: in all, and in shared memory.
  uint32_t capacity;           ///< Of the list.
  bool guesses;
};

/// The start of a block's shared memory. The list, its listers, the histogram and the row follow.
struct alignas(16) Header {
  Cluster::Mail mail;
  SearchMemory::Small search;
  double options[kRowOptions];
  uint64_t fraction;
};

TC_BOTH uint32_t listers_at(const Plan& plan) {
  return sizeof(Header) + plan.capacity * sizeof(float);
}
TC_BOTH uint32_t histogram_at(const Plan& plan) {
  return (listers_at(plan) + plan.capacity + 15) & ~15u;
}
TC_BOTH uint32_t stage_at(const Plan& plan) {
  return histogram_at(plan) + (plan.guesses ? sizeof(GuessHistogram) : 0);
}

struct Greatest {
  int32_t rung = INT32_MIN;
};

__device__ __forceinline__ Greatest across_warp(Greatest own) { return {greatest_rung(own.rung)}; }

/// The sum of the parts that the lanes before `end` hold.
__device__ __forceinline__ Tally sum_before(const Tally& part, uint32_t end) {
  return across_warp(lane_id() < end ? part : Tally{});
}

/// The block that holds the token reads its segment again, and the thread that holds it writes it.
__device__ __forceinline__ void pick(const HeldRow& row, const Weigher& weigher, const Kept& kept,
                                     const Gathered<Tally>& parts, uint64_t fraction,
                                     IndexArray tokens) {
  const uint64_t total = kept.weight(parts.total()), target = part_of(total, fraction);
  if (total == 0 && Cluster::rank() == 0 && threadIdx.x == 0) tokens.set(Cluster::index(), 0);
  const auto is_short = [&](const Tally& tally) { return kept.weight(tally) <= target; };
  Tally running = sum_before(parts.of_block, Cluster::rank());
  if (!is_short(running) || is_short(sum_before(parts.of_block, Cluster::rank() + 1))) return;

  const Tally through{warp_inclusive_sum(parts.of_warp.weight),
                      warp_inclusive_sum(parts.of_warp.ties)};
  const uint32_t warp = __popc(__ballot_sync(kAllLanes, is_short(running + through)));
  running = running + sum_before(parts.of_warp, warp);

  const uint32_t each = ceil_div(row.segment_length(), blockDim.x);
  const int32_t start = row.segment_start(warp), begin = start + threadIdx.x * each;
  const int32_t end = min(begin + int32_t(each), start + int32_t(row.segment_length()));
  Tally own;
#pragma unroll 2
  for (int32_t i = begin; i < end; ++i) {
    const float value = row[i];
    kept.add(own, value, weigher(value));
  }
  running =
      running + Tally{block_prefix<true>(own.weight).before, block_prefix<true>(own.ties).before};
  if (!is_short(running) || is_short(running + own)) return;
  int32_t token = begin;
#pragma unroll 1
  for (; token + 1 < end; ++token) {
    const float value = row[token];
    kept.add(running, value, weigher(value));
    if (!is_short(running)) break;
  }
  tokens.set(Cluster::index(), token);
}

__device__ __forceinline__ void write_probabilities(const HeldRow& row, const Weigher& weigher,
                                                    const Kept& kept, const Gathered<Tally>& parts,
                                                    float* out, int32_t length) {
  const Normaliser normalise(kept.weight(parts.total()));
  const Cut cut = kept.cut;
  uint32_t ties =
      sum_before(parts.of_block, Cluster::rank()).ties + sum_before(parts.of_warp, warp_id()).ties;
  // Only the segment in which the kept ties run out has to count them.
  const uint32_t own_ties = __shfl_sync(kAllLanes, parts.of_warp.ties, warp_id());
  const bool counts_ties = ties < cut.ties && ties + own_ties > cut.ties;
  const float least =
      ties < cut.ties || cut.value == INFINITY ? cut.value : value_at(rung_of(cut.value) + 1);
  const float floor = ties >= cut.ties && cut.value == INFINITY
                          ? NAN
                          : fmaxf(least, weigher.bound(Weigher::kLeast));
  const bool is_aligned =
      reinterpret_cast<uintptr_t>(out + row.segment_start(0)) % sizeof(Four) == 0;

  weigher.with_function([&](auto weigh) {
    row.visit_all([&](int32_t position, const Four& four) {
      Four result{};
      if (greatest_of(four) >= floor) {
        for (int j = 0; j < 4; ++j)
          result.at[j] = four.at[j] >= floor ? normalise(weigh(four.at[j])) : 0;
      }
      if (counts_ties) {
        uint32_t own = 0;
        for (float value : four.at) own += value == cut.value;
        const Prefix<uint32_t> prefix = warp_prefix(own);
        uint32_t seen = ties + prefix.before;
        for (int j = 0; j < 4; ++j) {
          if (four.at[j] == cut.value && seen++ >= cut.ties) result.at[j] = 0;
        }
        ties += prefix.total;
      }
      if (is_aligned && position >= 0 && position + 4 <= length) {
        *reinterpret_cast<Four*>(out + position) = result;
      } else {
        for (int j = 0; j < 4; ++j) {
          if (position + j >= 0 && position + j < length) out[position + j] = result.at[j];
        }
      }
    });
  });
}

__global__ void __launch_bounds__(kSampleThreads, 1024 / kSampleThreads)
    sample_kernel(const __grid_constant__ SampleTask task, Plan plan) {
  char* shared = shared_memory();
  Header& header = *reinterpret_cast<Header*>(shared);
  Cluster cluster(header.mail);
  begin_kernel();
  const int64_t sample = Cluster::index(), row_index = task.row_of(sample);
  HeldRow row(task, row_index, plan.steps, plan.held_steps,
              reinterpret_cast<Four*>(shared + stage_at(plan)));
  const float own_greatest = row.load([&] {
  // A warp for each option, so that their loads overlap.
#pragma unroll 1
    for (uint32_t i = warp_id(); i <= kRowOptions && lane_id() == 0; i += warp_count()) {
      if (i < kRowOptions) {
        header.options[i] = task.options[i][row_index];
      } else {
        header.fraction = draw(task.draws, sample);
      }
    }
  });
  const float greatest =
      value_at(cluster.gather<true>(Greatest{rung_of(own_greatest)}).total().rung);

  const RowOptions options(header.options, task.active);
  Weigher weigher(greatest, options.temperature, task.from_probs, task.active);
  const SearchMemory memory{
      header.search, reinterpret_cast<float*>(&header + 1),
      reinterpret_cast<uint8_t*>(shared + listers_at(plan)), plan.capacity,
      plan.guesses ? reinterpret_cast<GuessHistogram*>(shared + histogram_at(plan)) : nullptr};
  CutFinder finder(row, cluster, memory, weigher, greatest);
  const Cut cut = weigher.has_weight() ? finder.find(options) : Cut{};

  if (options.min_p > 0) weigher.drop_under(options.min_p);
  const Kept kept(weigher, cut);
  const Gathered<Tally> parts = cluster.gather(finder.tally(kept, weigher, options.min_p > 0));
  if (task.probabilities == nullptr)
    return pick(row, weigher, kept, parts, header.fraction, task.tokens);
  write_probabilities(row, weigher, kept, parts, task.probabilities + sample * task.in.length,
                      task.in.length);
}

/// Vectors in the row that has the most. One that is not aligned starts within a vector.
int64_t vectors_in(const SampleTask& task) {
  const Rows& in = task.in;
  const bool is_aligned = reinterpret_cast<uintptr_t>(in.data) % (4 * in.type.bytes) == 0 &&
                          (in.count == 1 || in.pitch % 4 == 0);
  return max<int64_t>(
      ceil_div((task.probabilities ? in.length : task.active) + (is_aligned ? 0 : 3), 4), 1);
}

/// Enough blocks to hold the row, and more while multiprocessors would otherwise go unused.
int64_t blocks_for(Context& context, const SampleTask& task, int64_t steps, int64_t held_steps) {
  const Grid greediest{kMaxClusterBlocks, kSampleThreads, context.shared_bytes()};
  const int most = min(largest_cluster<sample_kernel>(context, greediest), kMaxClusterBlocks);
  if (tuning::sample_blocks > 0) return min<int64_t>(tuning::sample_blocks, most);
  int64_t blocks = 1;
  while (2 * blocks <= most &&
         (steps > blocks * held_steps || (2 * blocks * task.count <= context.multiprocessors() &&
                                          steps >= 2 * blocks * tuning::sample_fewest_steps))) {
    blocks *= 2;
  }
  return blocks;
}

}  // namespace

void sample(Context& context, const SampleTask& task) {
  const int64_t vectors = vectors_in(task);
  Plan plan{};
  plan.capacity = min<int64_t>(tuning::sample_list_capacity, kListItems * kSampleThreads);
  plan.guesses = task.active > plan.capacity;
  int64_t threads = kSampleThreads;
  if (!plan.guesses) {
    plan.capacity = task.active;
    threads = min<int64_t>(round_up(ceil_div(4 * vectors, kListItems), 32), threads);
  }
  const int64_t room =
      (context.shared_bytes() - stage_at(plan)) / (threads * int64_t{sizeof(Four)});
  const int64_t held_steps = max<int64_t>(min(room, tuning::sample_held_steps), 1);
  const int64_t blocks =
      plan.guesses ? blocks_for(context, task, ceil_div(vectors, threads), held_steps) : 1;
  plan.steps = ceil_div(vectors, blocks * threads);
  plan.held_steps = min<int64_t>(plan.steps, held_steps);
  trace(!plan.guesses ? "listed" : plan.steps > plan.held_steps ? "reloaded" : "held");
  const int64_t bytes = stage_at(plan) + plan.held_steps * threads * sizeof(Four);
  launch<sample_kernel>(context, {task.count * blocks, threads, bytes, true, int(blocks)}, task,
                        plan);
}

}  // namespace thrust_contrib::cuda
