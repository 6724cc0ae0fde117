// Each box's best class, with vectors along whichever axis is dense.
#include <algorithm>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/vectorize.h"
#include "thrust_contrib/ops/detect/task.h"

namespace thrust_contrib::cpu {
namespace {

/// The boxes whose best so far stay in the first-level cache.
constexpr int64_t kStrip = 1024;

template <class T, class Real>
void best_of_strip(const DetectTask& task, const T* from, int64_t size, Real* __restrict__ best,
                   uint32_t* __restrict__ labels) {
  const int64_t box_stride = task.scores.box_stride, class_stride = task.scores.class_stride;
  const uint32_t classes = task.classes;
  std::fill_n(best, size, -__builtin_inf());
  std::fill_n(labels, size, 0);
  const auto take = [&](int64_t i, uint32_t c, Real score) {
    const bool wins = (score > best[i]) | (score != score);
    best[i] = wins ? score : best[i], labels[i] = wins ? c : labels[i];
  };
  if (box_stride == 1) {
    for (uint32_t c = 0; c < classes; ++c) {
      for (int64_t i = 0; i < size; ++i) take(i, c, from[c * class_stride + i]);
    }
    return;
  }
  const Real threshold = task.rules.score_threshold.get();
  for (int64_t i = 0; i < size; ++i, from += box_stride) {
    // Most boxes have no score over the threshold, which vectors find out sooner.
    uint32_t passed = class_stride != 1;
    for (size_t c = 0, end = passed ? 0 : classes; c < end; ++c)
      passed |= Real(from[c]) > threshold;
    for (uint32_t c = 0; passed && c < classes; ++c) take(i, c, from[c * class_stride]);
  }
}

}  // namespace

void find_best_classes(Context&, const DetectTask& task, BestClasses to) {
  const int64_t strips = ceil_div(task.length, kStrip);
  const int workers = workers_for(task.images * task.length * task.classes * kPassCost);
  with_float(task.scores.type, [&]<class T>(T) {
    using Real = std::conditional_t<sizeof(T) == 8, double, float>;
    parallel_for(workers, task.images * strips, [&](int64_t strip, int) {
      const int64_t image = strip / strips, first = strip % strips * kStrip;
      const T* from = static_cast<const T*>(task.scores.data) + task.scores.at(image, first, 0);
      const int64_t at = image * task.length + first;
      vectorized([&] {
        best_of_strip(task, from, min<int64_t>(task.length - first, kStrip),
                      static_cast<Real*>(to.scores) + at, to.labels + at);
      });
    });
  });
}

}  // namespace thrust_contrib::cpu
