// The first half of NMS on either device: filter by score, and order through the shared sort.
#pragma once

#include "thrust_contrib/filter_rows.h"
#include "thrust_contrib/ops/nms/task.h"

namespace thrust_contrib::TC_BACK_END {

/// Tests raw scores. Like ONNX it compares in float32, unless the scores are wider.
template <class Key>
struct IsCandidate {
  using Real = std::conditional_t<sizeof(Key) == 8, double, float>;

  TC_BOTH explicit IsCandidate(const NmsTask& task)
      : is_half(task.scores.type == DType{DType::kFloat, 2}),
        threshold(static_cast<Real>(task.score_threshold.get())) {}

  TC_BOTH bool operator()(Key raw, uint32_t /*position*/) const {
    // A bfloat16 in the top bits of a word is already a float32.
    return (is_half ? Real(bit_cast<Half>(to_stored<uint16_t>(raw))) : bit_cast<Real>(raw)) >
           threshold;
  }

  bool is_half;
  Real threshold;
};

template <class Key>
struct AboveThreshold {
  NmsTask task;

  TC_DEVICE auto operator()(int64_t /*row*/) const { return IsCandidate<Key>(task); }
};

struct Candidates {
  Filtered filtered;
  const uint32_t* ranking;

  TC_DEVICE uint32_t count(int64_t row) const { return filtered.counts[row]; }

  /// The position of a row's `rank`-th best candidate.
  TC_DEVICE uint32_t position(int64_t row, uint32_t rank) const {
    const int64_t first = row * filtered.rows.length;
    return filtered.positions[first + ranking[first + rank]];
  }
};

inline Candidates find_candidates(Context& context, const NmsTask& task) {
  const Rows& scores = task.scores;
  const Filtered filtered = with_key(scores.type, [&]<class Key>(Key) {
    return filter_rows<Key>(context, scores, whole_rows(scores.length), AboveThreshold<Key>{task});
  });
  uint32_t* ranking = context.take<uint32_t>(scores.size());
  sort_rows(context, positions_of(filtered.rows, true, ranking, scores.length),
            filtered.valid_count());
  return {filtered, ranking};
}

}  // namespace thrust_contrib::TC_BACK_END
