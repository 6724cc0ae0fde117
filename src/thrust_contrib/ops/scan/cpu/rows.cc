// Prefix sums along rows.
#include <thrust/execution_policy.h>
#include <thrust/scan.h>

#include <utility>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/convert.h"
#include "thrust_contrib/ops/scan/cpu/buffering.h"
#include "thrust_contrib/ops/scan/task.h"

namespace thrust_contrib::cpu {
namespace {

template <class Sum>
void scan_through_buffer(const ScanTask& task, int64_t row) {
  Sum sums[kBufferSize + 1];
  sums[0] = 0;
  for (int64_t first = 0; first < task.in.length; first += kBufferSize) {
    const int64_t size = min(kBufferSize, task.in.length - first);
    widen(task.in.data, task.in.type, row * task.in.pitch + first, size, sums + 1);
    thrust::inclusive_scan(thrust::seq, sums, sums + size + 1, sums);
    narrow(sums + !task.exclusive, size, task.out, task.out_type, row * task.in.length + first);
    sums[0] = sums[size];
  }
}

/// Scans `kRows` from `first` side by side, so that an addition need not wait for the one before.
template <class Sum, class T, int kRows, bool kExclusive>
void scan_abreast(const ScanTask& task, int64_t first) {
  const int64_t length = task.in.length, pitch = task.in.pitch;
  const T* from = static_cast<const T*>(task.in.data) + first * pitch;
  T* to = static_cast<T*>(task.out) + first * length;
  Sum sums[kRows] = {};
#pragma GCC unroll 8
  for (int64_t i = 0; i < length; ++i) {
    // All the loads come first, since one would wait for a store that is whole pages away.
    T items[kRows];
    for (int row = 0; row < kRows; ++row) items[row] = from[row * pitch + i];
    for (int row = 0; row < kRows; ++row) {
      const Sum before = std::exchange(sums[row], sums[row] + items[row]);
      to[row * length + i] = kExclusive ? before : sums[row];
    }
  }
}

template <class Sum>
void scan_rows(const ScanTask& task, int64_t row, int64_t end) {
  if (!skips_buffer(task.in.type, task.out_type)) {
    for (; row < end; ++row) scan_through_buffer<Sum>(task, row);
    return;
  }
  with_unbuffered_type<Sum>(task.in.type, [&]<class T>(T) {
    const auto run = [&]<int kRows>() {
      for (; row + kRows <= end; row += kRows) {
        task.exclusive ? scan_abreast<Sum, T, kRows, true>(task, row)
                       : scan_abreast<Sum, T, kRows, false>(task, row);
      }
    };
    // Wider types are bound by memory, which serves one row faster than two.
    if constexpr (sizeof(T) < 8) {
      if (is_on("scan-two-rows")) run.template operator()<2>();
    }
    run.template operator()<1>();
  });
}

}  // namespace

void scan(Context&, const ScanTask& task) {
  trace("rows");
  const auto run = task.out_type.is_float() ? scan_rows<double> : scan_rows<uint64_t>;
  const int workers = workers_for(task.in.count * task.in.length * 2 * kPassCost);
  parallel_ranges(workers, task.in.count,
                  [&](int64_t begin, int64_t end, int) { run(task, begin, end); });
}

}  // namespace thrust_contrib::cpu
