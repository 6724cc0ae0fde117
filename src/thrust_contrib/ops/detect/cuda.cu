// Each box's best class. A warp takes eight boxes, and four lanes share each one's classes, so its
// loads fill their sectors whether boxes or classes lie side by side.
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/warp.cuh"
#include "thrust_contrib/ops/detect/task.h"

namespace thrust_contrib::cuda {
namespace {

template <class T>
struct FindBestClass {
  using Real = std::conditional_t<sizeof(T) == 8, double, float>;

  ByPair scores;
  int64_t boxes;
  uint32_t length, classes;
  BestClasses to;

  __device__ void operator()(int64_t thread) const {
    const int64_t box = min<int64_t>(thread / 32 * 8 + thread % 8, boxes - 1);
    const T* from = static_cast<const T*>(scores.data) + scores.at(box / length, box % length, 0);
    Real best = -__builtin_inf();
    uint32_t label = 0;
#pragma unroll 10
    for (uint32_t c = thread % 32 / 8; c < classes; c += 4) {
      const Real score = from[c * scores.class_stride];
      if (score > best || score != score) best = score, label = c;
    }
    for (int distance = 8; distance < 32; distance *= 2) {
      const Real score = __shfl_xor_sync(kAllLanes, best, distance);
      const uint32_t c = __shfl_xor_sync(kAllLanes, label, distance);
      if (score > best || score != score || (score == best && c < label)) best = score, label = c;
    }
    if (thread % 32 < 8) static_cast<Real*>(to.scores)[box] = best, to.labels[box] = label;
  }
};

}  // namespace

void find_best_classes(Context& context, const DetectTask& task, BestClasses to) {
  const int64_t boxes = task.images * task.length;
  with_float(task.scores.type, [&]<class T>(T) {
    for_each(context, ceil_div(boxes, 8) * 32,
             FindBestClass<T>{task.scores, boxes, task.length, task.classes, to});
  });
}

}  // namespace thrust_contrib::cuda
