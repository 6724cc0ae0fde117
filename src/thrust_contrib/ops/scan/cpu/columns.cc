// Prefix sums. One thread adds up each row or column from its start, so the order never changes. A
// serial float32 sum drifts far more than CUDA's tree does, so floats add up in double.
#include <thrust/execution_policy.h>
#include <thrust/scan.h>

#include <algorithm>
#include <utility>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/convert.h"
#include "thrust_contrib/ops/scan/task.h"

namespace thrust_contrib::cpu {
namespace {

/// Elements that are converted at a time.
constexpr int64_t kChunk = 1024;

/// The commonest type is converted on the way, and skips the buffer.
template <class Sum>
bool is_float32(const ColumnScanTask& task) {
  return std::is_same_v<Sum, double> && task.type == kFloat32 && task.out_type == kFloat32;
}

template <class Sum>
void scan_row(const ScanTask& task, int64_t row) {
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

/// Scans `lines` of `width`, from the sums in `carry`, which it updates. `to` may be `from`.
template <class Sum, class T>
void scan_lines(const T* from, T* to, Sum* __restrict__ carry, int64_t lines, int64_t width,
                bool exclusive) {
  if (width < 8) {
    // The sums stay in registers, and those of several columns grow at once.
    const auto run = [&]<int kColumns>(int64_t first) {
      Sum sums[kColumns];
      std::copy_n(carry + first, kColumns, sums);
      for (int64_t i = first; i < lines * width; i += width) {
        T line[kColumns];
        for (int j = 0; j < kColumns; ++j) line[j] = from[i + j];
        for (int j = 0; j < kColumns; ++j) {
          const Sum before = std::exchange(sums[j], sums[j] + line[j]);
          line[j] = exclusive ? before : sums[j];
        }
        for (int j = 0; j < kColumns; ++j) to[i + j] = line[j];
      }
      std::copy_n(sums, kColumns, carry + first);
    };
    if (width & 4) run.template operator()<4>(0);
    if (width & 2) run.template operator()<2>(width & 4);
    if (width & 1) run.template operator()<1>(width - 1);
    return;
  }
  for (; lines > 0; --lines, from += width, to += width) {
    for (int64_t i = 0; i < width; ++i) {
      const Sum before = carry[i], sum = carry[i] = before + from[i];
      to[i] = exclusive ? before : sum;
    }
  }
}

template <int64_t kValue>
using Fixed = std::integral_constant<int64_t, kValue>;

/// Scans `count` slices, one narrow column at a time. Their chains of additions overlap.
template <class Sum, class T>
void scan_narrow(const ColumnScanTask& task, const T* from, T* to, int64_t count) {
  const auto run = [&](auto length, auto inner) {
    const int64_t slice = length * inner;
    const auto scan = [&](auto exclusive) {
      for (int64_t first = 0; first < count * slice; first += slice) {
        for (int64_t column = 0; column < inner; ++column) {
          Sum sum = 0;
          for (int64_t line = 0, i = first + column; line < length; ++line, i += inner) {
            const Sum before = std::exchange(sum, sum + from[i]);
            to[i] = exclusive ? before : sum;
          }
        }
      }
    };
    task.exclusive ? scan(std::true_type{}) : scan(std::false_type{});
  };
  // The loops around a row of two to four would cost more than its sums, unless they unroll.
  switch (task.inner == 1 ? task.length : 0) {
    case 2:
      return run(Fixed<2>{}, Fixed<1>{});
    case 3:
      return run(Fixed<3>{}, Fixed<1>{});
    case 4:
      return run(Fixed<4>{}, Fixed<1>{});
    default:
      return run(task.length, task.inner);
  }
}

/// For slices that fit a chunk: scans all those in [begin, end).
template <class Sum>
void scan_slices(const ColumnScanTask& task, int64_t begin, int64_t end) {
  const int64_t inner = task.inner, slice = task.length * inner, step = kChunk / slice;
  if (inner < 8 && is_float32<Sum>(task)) {
    return scan_narrow<double>(task, static_cast<const float*>(task.in) + begin * slice,
                               static_cast<float*>(task.out) + begin * slice, end - begin);
  }
  Sum items[kChunk], sums[kChunk];
  for (int64_t outer = begin; outer < end; outer += step) {
    const int64_t count = min(step, end - outer);
    widen(task.in, task.type, outer * slice, count * slice, items);
    if (inner < 8) scan_narrow<Sum>(task, items, items, count);
    for (int64_t i = 0; i < count && inner >= 8; ++i) {
      std::fill_n(sums, inner, 0);
      scan_lines(items + i * slice, items + i * slice, sums, task.length, inner, task.exclusive);
    }
    narrow(items, count * slice, task.out, task.out_type, outer * slice);
  }
}

/// Scans up to a chunk of columns from `first`.
template <class Sum>
void scan_strip(const ColumnScanTask& task, int64_t outer, int64_t first, int64_t width) {
  const int64_t step = width == task.inner ? kChunk / width : 1;
  Sum items[kChunk], carry[kChunk];
  std::fill_n(carry, width, 0);
  for (int64_t line = 0; line < task.length; line += step) {
    const int64_t lines = min(step, task.length - line);
    const int64_t at = (outer * task.length + line) * task.inner + first;
    if (is_float32<Sum>(task)) {
      scan_lines(static_cast<const float*>(task.in) + at, static_cast<float*>(task.out) + at, carry,
                 lines, width, task.exclusive);
      continue;
    }
    widen(task.in, task.type, at, lines * width, items);
    scan_lines(items, items, carry, lines, width, task.exclusive);
    narrow(items, lines * width, task.out, task.out_type, at);
  }
}

template <class Sum>
void scan_columns(const ColumnScanTask& task) {
  const int workers = workers_for(task.outer * task.length * task.inner * 2 * kPassCost);
  if (task.length * task.inner <= kChunk) {
    return parallel_ranges(workers, task.outer, [&](int64_t begin, int64_t end, int) {
      vectorized([&] { scan_slices<Sum>(task, begin, end); });
    });
  }
  // Narrower strips let more threads work, down to a few cache lines.
  const int64_t share = round_up(ceil_div(task.inner, ceil_div(workers, task.outer)), 128);
  const int64_t width = min(share, kChunk), strips = ceil_div(task.inner, width);
  parallel_ranges(workers, task.outer * strips, [&](int64_t begin, int64_t end, int) {
    vectorized([&] {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = i % strips * width;
        scan_strip<Sum>(task, i / strips, first, min(width, task.inner - first));
      }
    });
  });
}

}  // namespace

void scan(Context&, const ScanTask& task) {
  trace("rows");
  const auto scan_one = task.out_type.is_float() ? scan_row<double> : scan_row<uint64_t>;
  const int workers = workers_for(task.in.count * task.in.length * 2 * kPassCost);
  parallel_ranges(workers, task.in.count, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) scan_one(task, row);
  });
}

bool suits_columns(const Context&, const ColumnScanTask& task) {
  return task.inner > 1 || task.length <= kChunk / 8;
}

void scan(Context&, const ColumnScanTask& task) {
  trace("columns");
  task.out_type.is_float() ? scan_columns<double>(task) : scan_columns<uint64_t>(task);
}

}  // namespace thrust_contrib::cpu
