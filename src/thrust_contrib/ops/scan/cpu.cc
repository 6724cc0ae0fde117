// Prefix sums: threads take whole rows, so the order of additions never changes.
#include <thrust/execution_policy.h>
#include <thrust/scan.h>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/convert.h"
#include "thrust_contrib/ops/scan/task.h"

namespace thrust_contrib::cpu {
namespace {

template <class Sum>
void scan_row(const ScanTask& task, int64_t row) {
  constexpr int64_t kChunk = 512;
  Sum sums[kChunk + 1];
  sums[0] = 0;
  for (int64_t first = 0; first < task.in.length; first += kChunk) {
    const int64_t size = min(kChunk, task.in.length - first);
    widen(task.in.data, task.in.type, row * task.in.pitch + first, size, sums + 1);
    thrust::inclusive_scan(thrust::seq, sums, sums + size + 1, sums);
    narrow(sums + !task.exclusive, size, task.out, task.out_type, row * task.in.length + first);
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
