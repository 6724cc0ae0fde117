// Prefix sums across rows: neighbouring threads walk down neighbouring columns.
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/scan/cuda/order.cuh"
#include "thrust_contrib/ops/scan/task.h"

namespace thrust_contrib::cuda {

namespace {

constexpr int kColumnThreads = 128;

template <class Sum>
constexpr int kColumnItems = 64 / sizeof(Sum);

/// A thread holds 2^`bits` elements of each of several columns, which are `width` apart.
template <class Sum>
__global__ void __launch_bounds__(kColumnThreads, 1024 / kColumnThreads)
    column_kernel(ColumnScanTask task, int bits, int64_t width) {
  constexpr int kItems = kColumnItems<Sum>;
  const int64_t thread = blockIdx.x * int64_t{kColumnThreads} + threadIdx.x;
  const int64_t outer = thread / width, column = thread - outer * width;
  const int64_t first = outer * task.length * task.inner + column;
  begin_kernel();
  if (outer >= task.outer) return;
  Sum lefts[32 - ceil_log2(kItems)];  // For each set bit of `step`, the sum of its left half.
#pragma unroll 1
  for (uint32_t step = 0; step * int64_t{kItems} < task.length; ++step) {
    const uint32_t rows = min<int64_t>(task.length - step * kItems, kItems);
    const auto visit = [&](auto* data, auto f) {
      data += first + step * kItems * task.inner;
      if (rows == kItems) {
#pragma unroll
        for (int i = 0; i < kItems; ++i, data += task.inner) f(i, *data);
        return;
      }
      auto* at = data;
      int64_t left = task.inner - column;
      uint32_t mask = (1 << bits) - 1;
      asm volatile("" : "+r"(mask), "+l"(left));  // Or all that follows is kept in registers.
#pragma unroll
      for (int i = 0; i < kItems; ++i, at += task.inner) {
        const uint32_t row = i & mask;
        if (i > 0 && row == 0) at = data += width, left -= width;
        if (row < rows && left > 0) f(i, *at);
      }
    };
    Sum items[kItems];
    with_source_of<Sum>(task.type, [&]<class T>(T) {
      T loaded[kItems] = {};
      visit(static_cast<const T*>(task.in), [&](int i, const T& element) { loaded[i] = element; });
      for (int i = 0; i < kItems; ++i) items[i] = as_sum<Sum>(loaded[i]);
    });
    scan_items(items, bits);
    Sum total = items[kItems - 1];
    if (task.exclusive) shift_items(items, bits);
    // The halves that this step completes merge into a new left half.
    const int merged = __ffs(~step) - 1;
    Adder<Sum, kItems> adder{items};
#pragma unroll 1
    for (uint32_t rest = step; rest != 0; rest &= rest - 1) {
      const int bit = __ffs(rest) - 1;
      adder.add(lefts[bit]);
      if (bit < merged) total += lefts[bit];
    }
    adder.finish();
    if (task.length > kItems) lefts[merged] = total;
    with_result_of<Sum>(task.out_type, [&]<class T>(T) {
      visit(static_cast<T*>(task.out),
            [&](int i, T& element) { element = static_cast<T>(items[i]); });
    });
  }
}

}  // namespace

bool suits_columns(const Context&, const ColumnScanTask& task) {
  if (task.inner == 1) return false;
  // A thread walks one element further in the time that the two transposes move 8192.
  const int64_t size = task.outer * task.length * task.inner;
  return task.length <= tuning::scan_columns_max_length + size / 8192 && is_on("scan-columns");
}

void scan(Context& context, const ColumnScanTask& task) {
  trace("columns");
  with_accumulator(task.out_type, [&]<class Sum>(Sum) {
    constexpr int kItems = kColumnItems<Sum>;
    // Short columns share a thread, as far as that leaves a warp's loads contiguous.
    int bits = ceil_log2(min<int64_t>(task.length, kItems));
    while (kItems >> bits > max<int64_t>(task.inner / 32, 1)) ++bits;
    const int64_t width = ceil_div(task.inner, kItems >> bits);
    launch<column_kernel<Sum>>(
        context, {ceil_div(task.outer * width, kColumnThreads), kColumnThreads}, task, bits, width);
  });
}

}  // namespace thrust_contrib::cuda
