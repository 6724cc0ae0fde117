// Keeps the elements of each row that pass a test, in their order.
#pragma once

#include "thrust_contrib/core/rows.h"
#include "thrust_contrib/core/valid_count.h"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/warp.cuh"

namespace thrust_contrib::cuda {

struct Filtered {
  Rows rows;            ///< As long as the input's; the first `counts[row]` of each are set.
  uint32_t* positions;  ///< Where each came from.
  uint32_t* counts;

  ValidCount valid_count() const { return counted_rows(counts, rows.length); }
};

inline constexpr uint32_t kFilterThreads = 256;
inline constexpr uint32_t kFilterItems = 8;
inline constexpr uint32_t kFilterTile = kFilterThreads * kFilterItems;

/// Run twice over segments of rows: first to count, then with `kWrite` to compact.
template <bool kWrite, class Key, class Test>
__global__ void __launch_bounds__(kFilterThreads)
    filter_kernel(Rows in, ValidCount valid_count, Test test, uint32_t at_least, uint32_t segment,
                  uint32_t* segment_counts, Filtered out) {
  begin_kernel();
  const uint32_t segments = ceil_div(in.length, segment), mine = blockIdx.x % segments;
  const int64_t row = blockIdx.x / segments;
  const uint32_t count = valid_count(row), end = lesser(count, (mine + 1) * segment);
  segment_counts += row * segments;

  uint32_t passed = 0;
  bool keep_all = false;
  if constexpr (kWrite) {
    uint64_t sums = 0;
    for (uint32_t i = threadIdx.x; i < segments; i += kFilterThreads) {
      sums += uint64_t{i < mine ? segment_counts[i] : 0} << 32 | segment_counts[i];
    }
    sums = block_prefix(sums).total;
    keep_all = static_cast<uint32_t>(sums) < at_least;
    passed = keep_all ? mine * segment : sums >> 32;
    if (mine == 0 && threadIdx.x == 0) out.counts[row] = keep_all ? count : sums;
  }

  for (uint32_t tile = mine * segment; tile < end; tile += kFilterTile) {
    const uint32_t first = tile + warp_id() * 32 * kFilterItems + lane_id();
    Key raws[kFilterItems];
    in.read<Key>(row, [&](auto at) {
      for (uint32_t i = 0; i < kFilterItems; ++i) raws[i] = at(lesser(first + 32 * i, end - 1));
    });
    const auto passes = test(row);
    uint32_t votes[kFilterItems], in_warp = 0;
    for (uint32_t i = 0; i < kFilterItems; ++i) {
      const uint32_t position = first + 32 * i;
      votes[i] =
          __ballot_sync(kAllLanes, position < end && (keep_all || passes(raws[i], position)));
      in_warp += __popc(votes[i]);
    }
    const Prefix<uint32_t> prefix = block_prefix(lane_id() == 31 ? in_warp : 0);
    if constexpr (kWrite) {
      const SortedRows to{const_cast<void*>(out.rows.data), out.positions, in.type.bytes, kInt32,
                          in.length};
      uint32_t slot = passed + prefix.before;
      for (uint32_t i = 0; i < kFilterItems; ++i) {
        if (votes[i] >> lane_id() & 1) {
          to.write_one(row, slot + __popc(votes[i] & lanes_below()), raws[i], first + 32 * i);
        }
        slot += __popc(votes[i]);
      }
    }
    passed += prefix.total;
  }
  if (!kWrite && threadIdx.x == 0) segment_counts[mine] = passed;
}

/// Keeps the valid elements for which `test(row)(raw, position)` holds. A row where fewer than
/// `at_least` do keeps them all.
template <class Key, class Test>
Filtered filter(Context& context, const Rows& in, ValidCount valid_count, Test test,
                uint32_t at_least = 0) {
  // Every block adds up its row's counts, so a row has a bounded number of segments.
  constexpr uint32_t kMaxSegments = 2048;
  const uint32_t segment = round_up(ceil_div(in.length, kMaxSegments), kFilterTile);
  const int64_t elements = in.count * in.length;
  const Filtered out{
      dense_rows(context.take(elements * in.type.bytes), in.type, in.count, in.length),
      context.take<uint32_t>(elements), context.take<uint32_t>(in.count)};
  const Grid grid{in.count * ceil_div(in.length, segment), kFilterThreads};
  uint32_t* counts = context.take<uint32_t>(grid.blocks);
  launch<filter_kernel<false, Key, Test>>(context, grid, in, valid_count, test, at_least, segment,
                                          counts, out);
  launch<filter_kernel<true, Key, Test>>(context, grid, in, valid_count, test, at_least, segment,
                                         counts, out);
  return out;
}

}  // namespace thrust_contrib::cuda
