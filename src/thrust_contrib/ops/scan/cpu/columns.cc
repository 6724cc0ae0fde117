// Prefix sums down columns, and along rows too short for a loop of their own.
#include <algorithm>
#include <utility>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/convert.h"
#include "thrust_contrib/ops/scan/cpu/buffering.h"
#include "thrust_contrib/ops/scan/task.h"

namespace thrust_contrib::cpu {
namespace {

/// Scans `lines` of `width`, from the sums in `carry`, which it updates. `to` may be `from`.
template <class Sum, class T>
void scan_lines(const T* from, T* to, Sum* __restrict__ carry, int64_t lines, int64_t width,
                bool exclusive) {
  if (width < 8 && is_on("scan-narrow-lines")) {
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
  switch (task.inner == 1 && is_on("scan-unrolled") ? task.length : 0) {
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

/// For slices that fit the buffer: scans all those in [begin, end).
template <class Sum>
void scan_slices(const ColumnScanTask& task, int64_t begin, int64_t end) {
  const int64_t inner = task.inner, slice = task.length * inner, step = kBufferSize / slice;
  const auto scan = [&]<class T>(const T* from, T* to, int64_t count) {
    if (inner < 8 && is_on("scan-narrow-slices")) return scan_narrow<Sum>(task, from, to, count);
    Sum sums[kBufferSize];
    for (int64_t i = 0; i < count * slice; i += slice) {
      std::fill_n(sums, inner, 0);
      scan_lines(from + i, to + i, sums, task.length, inner, task.exclusive);
    }
  };
  if (skips_buffer(task.type, task.out_type)) {
    return with_unbuffered_type<Sum>(task.type, [&]<class T>(T) {
      scan(static_cast<const T*>(task.in) + begin * slice,
           static_cast<T*>(task.out) + begin * slice, end - begin);
    });
  }
  Sum items[kBufferSize];
  for (int64_t outer = begin; outer < end; outer += step) {
    const int64_t count = min(step, end - outer);
    widen(task.in, task.type, outer * slice, count * slice, items);
    scan(items, items, count);
    narrow(items, count * slice, task.out, task.out_type, outer * slice);
  }
}

/// Scans up to a buffer of columns from `first`.
template <class Sum>
void scan_strip(const ColumnScanTask& task, int64_t outer, int64_t first, int64_t width) {
  const int64_t step = width == task.inner ? kBufferSize / width : 1;
  Sum items[kBufferSize], carry[kBufferSize];
  std::fill_n(carry, width, 0);
  for (int64_t line = 0; line < task.length; line += step) {
    const int64_t lines = min(step, task.length - line);
    const int64_t at = (outer * task.length + line) * task.inner + first;
    if (skips_buffer(task.type, task.out_type)) {
      with_unbuffered_type<Sum>(task.type, [&]<class T>(T) {
        scan_lines(static_cast<const T*>(task.in) + at, static_cast<T*>(task.out) + at, carry,
                   lines, width, task.exclusive);
      });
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
  if (task.length * task.inner <= kBufferSize && is_on("scan-slices")) {
    return parallel_ranges(workers, task.outer, [&](int64_t begin, int64_t end, int) {
      vectorized([&] { scan_slices<Sum>(task, begin, end); });
    });
  }
  // Narrower strips let more threads work, down to a few cache lines.
  const int64_t share = round_up(ceil_div(task.inner, ceil_div(workers, task.outer)), 128);
  const int64_t width = min(share, kBufferSize), strips = ceil_div(task.inner, width);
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

bool suits_columns(const Context&, const ColumnScanTask& task) {
  // Short rows that need the buffer share it.
  const int64_t longest = skips_buffer(task.type, task.out_type) ? 7 : kBufferSize / 8;
  return task.inner > 1 ? is_on("scan-columns")
                        : task.length <= longest && is_on("scan-short-rows");
}

void scan(Context&, const ColumnScanTask& task) {
  trace("columns");
  task.out_type.is_float() ? scan_columns<double>(task) : scan_columns<uint64_t>(task);
}

}  // namespace thrust_contrib::cpu
