// Gives each sample its stream of random numbers, and chooses a tier.
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/warp.cuh"
#include "thrust_contrib/ops/sample/cuda/tiers.h"
#include "thrust_contrib/ops/sample/draw.h"

namespace thrust_contrib::cuda {
namespace {

/// For each sample, how many earlier ones have the same row, seed and offset.
const uint32_t* count_repeats(Context& context, const SampleTask& task) {
  static_assert(tuning::sample_stream_bytes == sizeof(uint32_t) + 2 * sizeof(DrawKey));
  uint32_t* streams = context.take<uint32_t>(task.count);
  DrawKey* keys = context.take<DrawKey>(task.count);
  for_each(context, task.count, [=] __device__(int64_t i) { keys[i] = DrawKey::of(task, i); });
  if (task.count <= tuning::sample_most_compared) {
    for_each(context, 32 * task.count, [=] __device__(int64_t thread) {
      const DrawKey own = keys[thread / 32];
      uint32_t repeats = 0;
      for (uint32_t i = lane_id(); i < own.sample; i += 32) {
        repeats +=
            (keys[i].row == own.row) & (keys[i].seed == own.seed) & (keys[i].offset == own.offset);
      }
      streams[own.sample] = warp_sum(repeats);
    });
    return streams;
  }
  // A merge sort. CUB's overlaps its launches even where it was compiled without the wait for that.
  DrawKey* merged = context.take<DrawKey>(task.count);
  for (int64_t run = 1, count = task.count; run < count; run *= 2, std::swap(keys, merged)) {
    for_each(context, count, [=] __device__(int64_t i) {
      const int64_t other = (i & -run) ^ run;
      const DrawKey *first = keys + min(other, count), *last = keys + min(other + run, count);
      merged[(i & ~run) + keys[i].rank_among(first, last)] = keys[i];
    });
  }
  for_each(context, task.count,
           [=] __device__(int64_t i) { streams[keys[i].sample] = keys[i].stream_in(keys); });
  return streams;
}

}  // namespace

void sample(Context& context, const SampleTask& given) {
  SampleTask task = given;
  if (task.may_repeat()) task.draws.streams = count_repeats(context, task);
  const bool is_short = task.active <= list_capacity() && is_on("sample-listed");
  is_short ? sample_short_rows(context, task) : sample_long_rows(context, task);
}

}  // namespace thrust_contrib::cuda
