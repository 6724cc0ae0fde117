// Non-maximum suppression: each candidate in turn is tested against
// the kept boxes, a vector of them at a time.
#include "thrust_contrib/cpu/vectorize.h"
#include "thrust_contrib/ops/nms/candidates.h"

namespace thrust_contrib::cpu {
namespace {

constexpr uint32_t kBlock = 32;

/// `kBlock` kept boxes, a coordinate to an array.
template <class Real>
struct KeptBlock {
  Real x0[kBlock], y0[kBlock], x1[kBlock], y1[kBlock];
  int64_t labels[kBlock];

  Box<Real> operator[](size_t i) const { return {x0[i], y0[i], x1[i], y1[i]}; }

  bool suppresses(const Box<Real>& box, int64_t label, Real threshold) const {
    const uint32_t near = mask_of<kBlock>([&](size_t i) { return (*this)[i].meets(box); });
    for (uint32_t rest = near; rest != 0; rest &= rest - 1) {
      const int i = countr_zero(rest);
      if (labels[i] == label && (*this)[i].iou(box) > threshold) return true;
    }
    return false;
  }

  void set(size_t i, const Box<Real>& box, int64_t label) {
    x0[i] = box.x0, y0[i] = box.y0, x1[i] = box.x1, y1[i] = box.y1;
    labels[i] = label;
  }
};

template <class Real>
void suppress(const NmsTask& task, int64_t row, const Candidates& candidates,
              KeptBlock<Real>* kept) {
  const Real threshold = static_cast<Real>(task.iou_threshold.get());
  const uint32_t quota = task.quota();
  uint32_t count = 0;
  for (uint32_t i = 0; i < candidates.count(row) && count < quota; ++i) {
    const uint32_t position = candidates.position(row, i);
    const Box<Real> box = task.box<Real>(row, position);
    const int64_t label = task.label(row, position);
    bool alive = true;
    for (uint32_t block = 0; alive && block * kBlock < count; ++block) {
      alive = !kept[block].suppresses(box, label, threshold);
    }
    if (!alive) continue;
    for (uint32_t j = 0; count % kBlock == 0 && j < kBlock; ++j) {
      kept[count / kBlock].set(j, Box<Real>::nothing(), 0);
    }
    kept[count / kBlock].set(count % kBlock, box, label);
    task.indices.set(row * task.max_output + count++, position);
  }
  task.counts.set(row, count);
  for (int64_t slot = count; slot < task.max_output; ++slot) {
    task.indices.set(row * task.max_output + slot, -1);
  }
}

}  // namespace

void nms(Context& context, const NmsTask& task) {
  const Rows& scores = task.scores;
  const int workers =
      min<int64_t>(workers_for(scores.size() * kSortCost), max<int64_t>(scores.count, 1));
  const Candidates candidates = find_candidates(context, task);
  with_real(task.box_type, [&]<class Real>(Real) {
    const int64_t blocks = ceil_div(task.capacity(), kBlock);
    KeptBlock<Real>* kept = context.take<KeptBlock<Real>>(workers * blocks);
    parallel_for(workers, scores.count, [&](int64_t row, int worker) {
      vectorized([&] { suppress(task, row, candidates, kept + worker * blocks); });
    });
  });
}

}  // namespace thrust_contrib::cpu
