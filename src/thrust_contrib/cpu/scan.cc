// Prefix sums: threads take whole rows, so the order of additions never changes.
#include <thrust/execution_policy.h>
#include <thrust/scan.h>

#include "thrust_contrib/cpu/backend.h"

namespace thrust_contrib::cpu {
namespace {

/// Converting through a buffer keeps the input and output types from multiplying.
template <class Sum>
void scan_row(const ScanTask& task, int64_t row) {
  constexpr int64_t kChunk = 512;
  Sum sums[kChunk + 1];
  sums[0] = 0;
  for (int64_t first = 0; first < task.in.length; first += kChunk) {
    const int64_t size = lesser(kChunk, task.in.length - first);
    with_source_of<Sum>(task.in.type, [&]<class In>(In) {
      const In* from = static_cast<const In*>(task.in.data) + row * task.in.pitch + first;
      for (int64_t i = 0; i < size; ++i) sums[i + 1] = static_cast<Sum>(from[i]);
    });
    thrust::inclusive_scan(thrust::seq, sums, sums + size + 1, sums);
    with_result_of<Sum>(task.out_type, [&]<class Out>(Out) {
      Out* to = static_cast<Out*>(task.out) + row * task.in.length + first;
      const Sum* from = sums + !task.exclusive;
      for (int64_t i = 0; i < size; ++i) to[i] = static_cast<Out>(from[i]);
    });
    sums[0] = sums[size];
  }
}

}  // namespace

void scan(Context&, const ScanTask& task) {
  // A serial float32 sum drifts far more than CUDA's tree does, so floats add up in double.
  const auto scan_one = task.out_type.is_float() ? scan_row<double> : scan_row<uint64_t>;
  const int workers = workers_for(task.in.count * task.in.length * 2 * kPassCost);
  parallel_ranges(workers, task.in.count, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) scan_one(task, row);
  });
}

}  // namespace thrust_contrib::cpu
