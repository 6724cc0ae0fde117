// Top-k too large for one block: shrink each row to its candidates, and rank those.
#include "thrust_contrib/filter_rows.h"
#include "thrust_contrib/ops/topk/cuda/minima.cuh"
#include "thrust_contrib/ops/topk/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

/// Writes the outputs from `ranking`, the best candidates of each row in order.
template <class Key, class PositionOf>
void write_ranked(Context& context, SortTask task, ValidCount valid_count, const uint32_t* ranking,
                  PositionOf position_of) {
  for_each(context, task.in.count * task.out.keep, [=] __device__(int64_t slot) {
    const int64_t row = slot / task.out.keep;
    const uint32_t column = slot - row * task.out.keep;
    const uint32_t position = column < valid_count(row) ? position_of(row, ranking[slot]) : column;
    task.from(valid_count.start(row)).place<Key>(row, column, position, valid_count(row));
  });
}

/// Candidate `i` of a row, among its `k` groups in ascending order.
struct InGroups {
  const uint32_t* groups;
  uint32_t k;
  int bits;

  __device__ uint32_t operator()(int64_t row, uint32_t i) const {
    return groups[row * k + (i >> bits)] << bits | (i & ((1u << bits) - 1));
  }
};

struct GroupCount {
  ValidCount valid_count;
  int bits;

  __device__ uint32_t operator()(int64_t row) const { return groups_in(valid_count(row), bits); }
};

/// Positions ascend, so the valid candidates come first, and only their last group can be partial.
struct CandidateCount {
  ValidCount valid_count;
  InGroups position_of;

  __device__ uint32_t operator()(int64_t row) const {
    const int bits = position_of.bits;
    const uint32_t count = valid_count(row), groups = min(groups_in(count, bits), position_of.k);
    if (groups == 0) return 0;
    const uint32_t last = (groups - 1) << bits;
    return last + min(count - position_of(row, last), 1u << bits);
  }
};

template <class Key>
void rank_groups(Context& context, const SortTask& task, ValidCount valid_count,
                 const GroupMinima& minima) {
  const Rows in = task.in;
  const uint32_t k = task.out.keep, length = k << minima.group_bits;
  uint32_t* ranking = context.take<uint32_t>(in.count * k);
  uint32_t* groups = context.take<uint32_t>(in.count * k);
  const SortedRows gathered{context.take(in.count * length * in.type.bytes), nullptr, in.type.bytes,
                            kInt32, length};

  // The groups go back into the row's order, which is what breaks ties.
  sort_rows(context, positions_of(minima.keys, false, ranking, k),
            GroupCount{valid_count, minima.group_bits});
  sort_rows(context,
            {dense_rows(ranking, kInt32, in.count, k), {groups, nullptr, 4, kInt32, k}, false},
            whole_rows(k));
  const InGroups position_of{groups, k, minima.group_bits};
  for_each(context, in.count * length, [=] __device__(int64_t slot) {
    const int64_t row = slot / length;
    const auto [start, count] = valid_count.window(row);
    const uint32_t i = slot - row * length, position = position_of(row, i);
    if (position < count) gathered.write_one(row, i, in.raw<Key>(row, start + position), 0);
  });
  const Rows candidates = dense_rows(gathered.values, in.type, in.count, length);
  sort_rows(context, positions_of(candidates, task.descending, ranking, k),
            CandidateCount{valid_count, position_of});
  write_ranked<Key>(context, task, valid_count, ranking, position_of);
}

constexpr uint32_t kBoundSamples = 4096;

/// Passes the entries up to the sample's estimate of the k-th, with a margin.
template <class Key>
struct UpToSample {
  Rows in;
  KeyOrder<Key> order;
  ValidCount valid_count;
  const uint32_t* ranking;
  uint32_t k;

  /// Strata of the row, each sampled at a scrambled offset so that periodic data is no worse.
  __device__ static uint32_t position(uint32_t count, uint32_t i) {
    const uint32_t offset = __umulhi(i * i * 0x9e3779b1u, count);
    return (uint64_t{i} * count + offset) / kBoundSamples;
  }

  __device__ auto operator()(int64_t row) const {
    const uint32_t count = valid_count(row);
    const float expected = static_cast<float>(k) / count * kBoundSamples;
    // Five standard deviations, and a few more for small expectations, make a miss very rare.
    const float rank = expected + 5 * sqrtf(expected) + 8;
    Entry<Key> bound = Entry<Key>::last();
    if (rank < kBoundSamples) {
      bound.position = position(count, ranking[row * kBoundSamples + static_cast<uint32_t>(rank)]);
      bound.key = order(in.raw<Key>(row, valid_count.start(row) + bound.position));
    }
    return
        [bound, order = order](Key raw, uint32_t at) { return Entry<Key>{at, order(raw)} < bound; };
  }
};

struct InFiltered {
  Filtered filtered;

  __device__ uint32_t operator()(int64_t row, uint32_t i) const {
    return filtered.positions[row * filtered.rows.length + i];
  }
};

template <class Key>
void rank_filtered(Context& context, const SortTask& task, ValidCount valid_count) {
  const Rows in = task.in;
  const uint32_t k = task.out.keep;
  const SortedRows sample{context.take(in.count * kBoundSamples * in.type.bytes), nullptr,
                          in.type.bytes, kInt32, kBoundSamples};
  uint32_t* sample_ranking = context.take<uint32_t>(in.count * kBoundSamples);
  uint32_t* ranking = context.take<uint32_t>(in.count * k);

  for_each(context, in.count * kBoundSamples, [=] __device__(int64_t slot) {
    const int64_t row = slot / kBoundSamples;
    const uint32_t position = UpToSample<Key>::position(valid_count(row), slot % kBoundSamples);
    sample.write_one(row, slot % kBoundSamples, in.raw<Key>(row, valid_count.start(row) + position),
                     0);
  });
  const Rows sampled = dense_rows(sample.values, in.type, in.count, kBoundSamples);
  sort_rows(context, positions_of(sampled, task.descending, sample_ranking, kBoundSamples),
            whole_rows(kBoundSamples));
  // A bound that turns out too tight lets the whole row through, so the result is exact anyway.
  const UpToSample<Key> test{in, task.order<Key>(), valid_count, sample_ranking, k};
  const Filtered filtered = filter_rows<Key, true>(context, in, valid_count, test, k);
  sort_in_tiers(context, positions_of(filtered.rows, task.descending, ranking, k),
                filtered.valid_count());
  write_ranked<Key>(context, task, valid_count, ranking, InFiltered{filtered});
}

}  // namespace

void topk_of_groups(Context& context, const SortTask& task, ValidCount valid_count,
                    const GroupMinima& minima) {
  trace("recursion");
  with_key(task.in.type,
           [&]<class Key>(Key) { rank_groups<Key>(context, task, valid_count, minima); });
}

void topk_by_threshold(Context& context, const SortTask& task, ValidCount valid_count) {
  trace("threshold");
  with_key(task.in.type, [&]<class Key>(Key) { rank_filtered<Key>(context, task, valid_count); });
}

}  // namespace thrust_contrib::cuda
