// The first half of NMS on either device: filter by score, and order through the shared sort.
#include "thrust_contrib/filter_rows.h"
#include "thrust_contrib/ops/nms/task.h"

namespace thrust_contrib::TC_BACK_END {
namespace {

/// Tests raw scores. Like ONNX it compares in float32, unless the scores are wider.
template <class Key>
struct IsCandidate {
  using Real = std::conditional_t<sizeof(Key) == 8, double, float>;

  TC_HOST_DEVICE explicit IsCandidate(const NmsTask& task)
      : is_half(task.scores.type == DType{DType::kFloat, 2}),
        threshold(static_cast<Real>(task.score_threshold.get())) {}

  TC_HOST_DEVICE bool operator()(Key raw, uint32_t /*position*/) const {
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

Candidates find_candidates(Context& context, const NmsTask& task) {
  const Rows& scores = task.scores;
  uint32_t* ranking = context.take<uint32_t>(scores.size());
  if (!task.is_sparse && task.score_threshold.data == nullptr &&
      task.score_threshold.number == -__builtin_inf()) {
    sort_rows(context, valid_positions_of(scores, true, ranking), whole_rows(scores.length));
    return {scores, whole_rows(scores.length), ranking, nullptr, task.follows_torchvision};
  }
  const Filtered filtered = with_key(scores.type, [&]<class Key>(Key) {
    return filter_rows<Key>(context, scores, whole_rows(scores.length), AboveThreshold<Key>{task});
  });
  sort_rows(context, valid_positions_of(filtered.rows, true, ranking), filtered.valid_count());
  return {scores, filtered.valid_count(), ranking, filtered.positions};
}

}  // namespace

void nms(Context& context, const NmsTask& task) {
  const int64_t rows = task.scores.count;
  if (rows > 0 && task.capacity() > 0) {
    return suppress(context, task, find_candidates(context, task));
  }
  const IndexArray indices = task.indices, counts = task.counts;
  for_each(context, rows * task.max_output, [=] TC_DEVICE(int64_t i) { indices.set(i, -1); });
  for_each(context, rows, [=] TC_DEVICE(int64_t i) { counts.set(i, 0); });
}

}  // namespace thrust_contrib::TC_BACK_END
