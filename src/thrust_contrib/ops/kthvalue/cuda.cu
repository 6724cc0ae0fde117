// The k-th value, in one read of each row.
//
// A block finds the entry of a given rank by narrowing a histogram. A row too long for that is
// first shortened in rounds: two entries of a sample lie around the one wanted, and a pass over the
// row counts what is before them and lists what is between, about a twentieth. Entries are all
// distinct, so ties change nothing. If the sample misled, what comes next starts again from the row
// itself.
#include "thrust_contrib/cuda/instructions.cuh"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/kthvalue/task.h"
#include "thrust_contrib/ops/kthvalue/tuning.h"
#include "thrust_contrib/ops/sort/cuda/strata.cuh"
#include "thrust_contrib/ops/topk/cuda/histogram.cuh"
#include "thrust_contrib/sort_rows.h"

namespace thrust_contrib::cuda {
namespace {

template <class Key>
constexpr uint32_t kKthItems = 64 / sizeof(Key);

constexpr uint32_t kShortenThreads = 256;

/// What one round knows of a row.
template <class Key>
struct Round {
  Entry<Key> bounds[2];
  unsigned long long tally;  ///< The entries before the bounds in the upper half, and then between.
  uint32_t rank;             ///< Of the one wanted, among those that the round read.
};

/// What a round leaves of all the rows.
template <class Key>
struct Shortened {
  Round<Key>* rounds = nullptr;
  Entry<Key>* entries;  ///< [rows, room], in any order.
  uint32_t room;
};

/// The entries of a row among which the one wanted is.
template <class Key>
struct Contenders {
  const Rows& in;
  const KeyOrder<Key>& order;
  int64_t row;
  const Entry<Key>* list;  ///< Null for the row itself.
  uint32_t count, rank;

  /// Loads entry `index_of(slot)` for this thread's slots from `first`. Those from `end` are spare.
  template <class IndexOf>
  __device__ __forceinline__ void load(Entry<Key> (&entries)[kKthItems<Key>], uint32_t first,
                                       uint32_t end, IndexOf index_of) const {
    const uint32_t slot = first + first_slot<kKthItems<Key>>();
    const int32_t left = end - slot;
    const auto fill = [&](auto entry_at, Entry<Key> spare) {
#pragma unroll
      for (int i = 0; i < kKthItems<Key>; ++i) {
        entries[i] = 32 * i < left ? entry_at(index_of(size_t{slot} + 32 * i)) : spare;
      }
    };
    if (list != nullptr) return fill([&](size_t i) { return list[i]; }, Entry<Key>::last());
    in.read<Key>(row, [&](auto at) {
      fill([&](size_t i) { return Entry<Key>{uint32_t(i), at(i)}; }, {~0u, order.last});
    });
    for (Entry<Key>& entry : entries) entry.key = order(entry.key);
  }
};

template <class Key>
struct KthSearch {
  KthTask task;
  KeyOrder<Key> order;
  ValidCount valid_count;
  Shortened<Key> from;

  /// Their `count` is 0 if the row has no k-th.
  __device__ Contenders<Key> contenders(int64_t row) const {
    const uint32_t count = valid_count(row), rank = task.rank(row, count);
    if (from.rounds != nullptr) {
      const Round<Key>& round = from.rounds[row];
      const uint32_t size = round.tally, left = round.rank - (round.tally >> 32);
      if (left < size && size <= from.room) {
        return {task.sort.in, order, row, from.entries + row * from.room, size, left};
      }
    }
    return {task.sort.in, order, row, nullptr, rank < count ? count : 0, rank};
  }
};

/// One thread of the block calls `found(entry)` with the entry of `rank` among `count`. Those that
/// fit the block's registers are loaded once, and more are loaded again for each step.
template <class Key, class IndexOf, class Found>
__device__ __forceinline__ void find_entry(const Contenders<Key>& contenders, uint32_t count,
                                           uint32_t rank, IndexOf index_of, Found found) {
  const Histogram histogram{reinterpret_cast<uint32_t*>(shared_memory())};
  histogram.own() = {};
  __shared__ Entry<Key> finalists[32];
  __shared__ uint32_t finalist_count;
  if (threadIdx.x == 0) finalist_count = 0;
  const uint32_t tile = blockDim.x * kKthItems<Key>;
  Entry<Key> entries[kKthItems<Key>];
  const auto visit = [&](auto f, bool is_loaded = true) {
#pragma unroll 1
    for (uint32_t first = 0; first < count; first += tile) {
      if (!is_loaded || count > tile) contenders.load(entries, first, count, index_of);
#pragma unroll
      for (const Entry<Key>& entry : entries) f(entry);
    }
  };

  // 1. Measure the keys. Spare slots sort last, so only this step has to leave them out.
  BlockRange<Key> keys;
  visit(
      [&](Entry<Key> entry) {
        if (entry.position != ~0u) keys.add(entry.key);
      },
      false);
  keys.combine();

  // 2. Narrow the range to the bin that holds the rank. Once that is one key, go on by position.
  BlockRange<uint32_t> positions{0, contenders.in.length};
  uint32_t size = count;
  const auto narrow = [&](auto& range, auto value_of) {
    const auto span = range.high - range.low;
    const int shift = Histogram::shift_for(span);
    visit([&](Entry<Key> entry) {
      const auto offset = value_of(entry) - range.low;
      if (offset <= span) atomicAdd(&histogram.bins[offset >> shift], 1);
    });
    const Histogram::Bin bin = histogram.find(rank + 1);
    rank -= bin.before, size = bin.size;
    range.keep_bin(bin.index, shift);
  };
  while (size > 32 && keys.low < keys.high)
    narrow(keys, [](Entry<Key> entry) { return entry.key; });
  while (size > 32) {
    narrow(positions,
           [&](Entry<Key> entry) { return entry.key == keys.low ? entry.position : ~0u; });
  }

  // 3. A warp ranks what is left.
  visit([&](Entry<Key> entry) {
    if (keys.has(entry.key) && positions.has(entry.position)) {
      finalists[atomicAdd(&finalist_count, 1)] = entry;
    }
  });
  __syncthreads();
  if (threadIdx.x >= finalist_count) return;
  const Entry<Key> own = finalists[threadIdx.x];
  for (uint32_t i = 0; i < finalist_count; ++i) rank -= finalists[i] < own;
  if (rank == 0) found(own);
}

template <class Key>
__global__ void __launch_bounds__(1024) kth_kernel(const __grid_constant__ KthSearch<Key> search) {
  begin_kernel();
  const int64_t row = blockIdx.x;
  const Contenders<Key> contenders = search.contenders(row);
  if (contenders.count > 0) {
    find_entry(
        contenders, contenders.count, contenders.rank, [](size_t i) { return i; },
        [&](Entry<Key> entry) { search.task.template write<Key>(row, entry.position); });
  } else if (threadIdx.x == 0) {
    search.task.template write_none<Key>(row);
  }
}

/// A row has two blocks, one for each bound. They draw the same sample.
template <class Key>
__global__ void __launch_bounds__(1024)
    kth_bounds_kernel(const __grid_constant__ KthSearch<Key> search, Round<Key>* rounds,
                      uint32_t seed) {
  begin_kernel();
  const uint32_t side = blockIdx.x % 2, samples = blockDim.x * kKthItems<Key>;
  const Contenders<Key> contenders = search.contenders(blockIdx.x / 2);
  Round<Key>& round = rounds[blockIdx.x / 2];
  if (side == 0 && threadIdx.x == 0) round.tally = 0, round.rank = contenders.rank;
  if (contenders.count > samples) {
    const SampleRanks ranks(float(contenders.rank) / contenders.count, samples);
    if (const uint32_t rank = side ? ranks.high : ranks.low; rank < samples) {
      const Strata strata(contenders.count, samples, seed);
      return find_entry(contenders, samples, rank, strata,
                        [&](Entry<Key> entry) { round.bounds[side] = entry; });
    }
  }
  if (threadIdx.x == 0)
    round.bounds[side] =
        side ? Entry<Key>{kMaxRowLength, search.order(search.order.last)} : Entry<Key>{};
}

/// A row has `blocks`, which take its tiles in turn.
template <class Key>
__global__ void __launch_bounds__(kShortenThreads)
    kth_shorten_kernel(const __grid_constant__ KthSearch<Key> search, Shortened<Key> to,
                       uint32_t blocks) {
  constexpr uint32_t kTile = kShortenThreads * kKthItems<Key>;
  __shared__ uint32_t taken;
  begin_kernel();
  const int64_t row = blockIdx.x / blocks;
  const Contenders<Key> contenders = search.contenders(row);
  Round<Key>& round = to.rounds[row];
  const Entry<Key> low = round.bounds[0], high = round.bounds[1];
#pragma unroll 1
  for (int64_t first = blockIdx.x % blocks * kTile; first < contenders.count;
       first += blocks * kTile) {
    Entry<Key> entries[kKthItems<Key>];
    contenders.load(entries, first, contenders.count, [](size_t i) { return i; });
    uint32_t before = 0, between = 0;
#pragma unroll
    for (uint32_t i = 0; i < kKthItems<Key>; ++i) {
      add_if(before, entries[i] < low, 1);
      add_if(between, !(entries[i] < low) & !(high < entries[i]), 1u << i);
    }
    const Prefix<uint32_t> prefix = block_prefix(before << 16 | __popc(between));
    if (threadIdx.x == 0) {
      taken = atomicAdd(&round.tally, uint64_t{prefix.total >> 16} << 32 | (prefix.total & 0xffff));
    }
    __syncthreads();
    if (taken + (prefix.total & 0xffff) > to.room) continue;
    Entry<Key>* next = to.entries + row * to.room + taken + (prefix.before & 0xffff);
#pragma unroll
    for (uint32_t i = 0; i < kKthItems<Key>; ++i) {
      if (between >> i & 1) *next++ = entries[i];
    }
  }
}

template <class Key>
void select_in_rounds(Context& context, const KthTask& task, ValidCount valid_count) {
  const int64_t rows = task.sort.in.count;
  KthSearch<Key> search{task, task.sort.order<Key>(), valid_count, {}};
  uint32_t most = task.sort.in.length;
  for (double likely = most; likely > tuning::kth_block_max_length;) {
    trace("kth-round");
    const uint32_t samples =
        min(max(bit_ceil(most / kKthKeysPerSample), kKthFewestSamples), kKthMostSamples);
    // The bounds are furthest apart for the median. The entries between them vary as a sum of that
    // many gaps does, and get room for five deviations.
    const SampleRanks widest(0.5f, samples);
    const double gaps = widest.high - widest.low, share = gaps / samples;
    const uint32_t room = max<double>(most * share * (1 + 5 / std::sqrt(gaps)), samples) *
                          tuning::kth_room_percent / 100;
    const Shortened<Key> to{context.take<Round<Key>>(rows), context.take<Entry<Key>>(rows * room),
                            room};
    const uint32_t threads = samples / kKthItems<Key>,
                   blocks = ceil_div(most, kShortenThreads * kKthItems<Key>);
    launch<kth_bounds_kernel<Key>>(context, {2 * rows, threads, Histogram::bytes(threads)}, search,
                                   to.rounds, sample_seed());
    launch<kth_shorten_kernel<Key>>(context, {rows * blocks, kShortenThreads}, search, to, blocks);
    search.from = to, most = room, likely *= share;
  }
  trace("kth-block");
  const uint32_t threads = min(bit_ceil(team_threads(most, kKthItems<Key>)), 1024u);
  launch<kth_kernel<Key>>(context, {rows, threads, Histogram::bytes(threads)}, search);
}

/// Where a block for each row would be idle, or the lengths are not known: sorts the positions.
template <class Windows>
void select_by_sorting(Context& context, const KthTask& task, Windows windows) {
  const Rows& in = task.sort.in;
  const uint32_t pitch = std::is_same_v<Windows, Segments> ? 0 : in.length;
  uint32_t* positions = context.take<uint32_t>(pitch ? in.size() : in.length);
  SortTask sort = positions_of(in, false, positions, in.length);
  sort.out.pitch = pitch;
  sort_rows(context, sort, windows);
  for_each(context, in.count, [=] __device__(int64_t row) {
    const auto [start, count] = windows.window(row);
    const uint32_t rank = task.rank(row, count);
    const uint32_t position = rank < count ? positions[row * pitch + start + rank] : 0;
    task.sort.in.type.bytes == 8 ? task.sort.place<uint64_t>(row, 0, position, rank < count)
                                 : task.sort.place<uint32_t>(row, 0, position, rank < count);
  });
}

}  // namespace

void select_kth(Context& context, const KthTask& task, ValidCount valid_count) {
  const Rows& in = task.sort.in;
  if (in.length <= tuning::kth_sorted_length || !is_on("kth-select"))
    return select_by_sorting(context, task, valid_count);
  with_key(in.type, [&]<class Key>(Key) { select_in_rounds<Key>(context, task, valid_count); });
}

void select_kth(Context& context, const KthTask& task, Segments segments) {
  select_by_sorting(context, task, segments);
}

}  // namespace thrust_contrib::cuda
