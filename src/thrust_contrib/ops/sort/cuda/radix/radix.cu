// A least-significant-digit radix sort that knows about rows and valid counts, after Adinets and
// Merrill's Onesweep.
//
// One read counts every pass's digits. In a pass, a tile then learns where its digits go by looking
// back at the tiles before it in its row. Passes move the raw bits, the first makes the positions,
// and the last writes the caller's outputs, so nothing runs around them.
#include "thrust_contrib/ops/sort/cuda/radix/pass.cuh"
#include "thrust_contrib/ops/sort/cuda/strata.cuh"

namespace thrust_contrib::cuda {
namespace {

static_assert(kMinRadixThreads >= kDigits);

/// Clears the totals and tickets. If the launches may be too few, the first warp also starts the
/// extent from a sample.
template <class Key>
void prepare_counts(Context& context, const SortTask& task, RadixCounts<Key> counts,
                    int64_t words) {
  const Rows in = task.in;
  const KeyOrder<Key> order = task.order<Key>();
  for_each(context, words, [=, seed = sample_seed()] __device__(int64_t i) {
    counts.totals[i] = 0;
    if (i >= 32) return;
    KeyExtent<Key> extent{};
    if (counts.launches < in.type.bytes) {
      const Key raw = in.raw<Key>(i * in.count / 32, Strata(in.length, 32, seed)(i));
      extent = KeyExtent<Key>::of(order(raw)).over_warp();
      if (i == 0)
        *counts.is_in_vain =
            !Schedule(extent, order.padding).is_within(counts.launches, order.padding);
    }
    if (i == 0) *counts.extent = extent;
  });
}

/// `rows` is how many sets of totals there are.
template <class Key>
void run_passes(Context& context, const SortTask& task, const RadixTiles& tiles, int64_t rows,
                int launches, uint32_t* unsorted = nullptr) {
  const Rows& in = task.in;
  const uint32_t threads = radix_tile_size(context, in) / kTileItems;
  // Segments share one row of each buffer, as they do of the input.
  const int64_t size = tiles.list.items ? in.length : in.size();
  const uint32_t buffer_pitch = tiles.list.items ? 0 : in.length;
  const auto take_buffer = [&](bool is_used) {
    return SortedRows{context.take(is_used ? size * in.type.bytes : 0),
                      context.take<uint32_t>(is_used && task.out.indices ? size : 0),
                      in.type.bytes,
                      kInt32,
                      in.length,
                      buffer_pitch};
  };
  const SortedRows buffers[2] = {take_buffer(launches > 1), take_buffer(launches > 2)};
  const int64_t total_count = rows * launches * kDigits;
  uint32_t* totals = context.take<uint32_t>(total_count + launches);
  const RadixCounts<Key> counts{context.take<KeyExtent<Key>>(1),
                                totals,
                                totals + total_count,
                                context.take<uint32_t>(int64_t{tiles.most} * launches * kDigits),
                                launches,
                                context.take<bool>(1)};

  prepare_counts(context, task, counts, total_count + launches);
  // Blocks that each count many tiles seldom contend for the totals.
  const Grid counting{min<int64_t>(tiles.most, 1024 / threads * context.multiprocessors()),
                      threads};
  launch<count_kernel<Key>>(context, counting, in, task.order<Key>(), tiles, counts);

  const int per_sm = sizeof(Key) == 4 ? 1024 / threads : 2;
  const Grid passing{min<int64_t>(tiles.most, per_sm * context.multiprocessors()), threads,
                     radix_bytes<Key>(threads)};
  RadixLaunch<Key> pass{task, {task, task}, nullptr, task.order<Key>(), tiles, counts, unsorted, 0};
  for (; pass.index != launches; ++pass.index) {
    const SortedRows& buffer = buffers[pass.index % 2];
    pass.steps[0].out = buffer, pass.steps[0].tail = Tail::kInPlace;
    launch<radix_pass_kernel<Key>>(context, passing, pass);
    pass.steps[0].in = {buffer.values, in.type, in.count, in.length, buffer_pitch};
    pass.positions = static_cast<const uint32_t*>(buffer.indices);
  }
}

RadixTiles tiles_of(const Context& context, const Rows& in, ValidCount valid_count) {
  const uint32_t per_row = ceil_div(in.length, radix_tile_size(context, in));
  return {valid_count, per_row, uint32_t(in.count * per_row)};
}

}  // namespace

uint32_t radix_tile_size(const Context& context, const Rows& in) {
  const bool is_huge = in.type.bytes == 4 && in.length >= tuning::radix_huge_length;
  uint32_t threads = in.type.bytes == 8 ? kMinRadixThreads : is_huge ? 1024 : kRadixThreads;
  while (threads > kMinRadixThreads && radix_bytes<uint32_t>(threads) > context.shared_bytes())
    threads /= 2;
  return threads * kTileItems;
}

void sort_by_radix(Context& context, const SortTask& task, ValidCount valid_count) {
  trace("radix");
  const Rows& in = task.in;
  with_key(in.type, [&]<class Key>(Key) {
    run_passes<Key>(context, task, tiles_of(context, in, valid_count), in.count, in.type.bytes);
  });
}

void sort_by_radix(Context& context, const SortTask& task, SegmentList list) {
  trace("radix");
  const RadixTiles tiles{whole_rows(0), 0, list.room, list};
  with_key(task.in.type, [&]<class Key>(Key) {
    run_passes<Key>(context, task, tiles, task.in.length / list.over, task.in.type.bytes);
  });
}

ValidCount sort_if_few_digits(Context& context, const SortTask& task) {
  trace("few-digits");
  const Rows& in = task.in;
  uint32_t* unsorted = context.take<uint32_t>(in.count);
  context.with_temporaries([&] {
    with_key(in.type, [&]<class Key>(Key) {
      run_passes<Key>(context, task, tiles_of(context, in, whole_rows(in.length)), in.count,
                      kFewDigits, unsorted);
    });
  });
  ValidCount left = counted_rows(unsorted, in.length);
  left.has_counts = false;  // No row is short but for an empty one.
  return left;
}

}  // namespace thrust_contrib::cuda
