// Reductions. The order of operations depends on the shape alone, and not on the threads.
#include <algorithm>

#include "thrust_contrib/core/tensor.h"
#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/convert.h"
#include "thrust_contrib/ops/reduce/task.h"

namespace thrust_contrib::cpu {
namespace {

/// The most running results that a thread keeps.
constexpr int64_t kTile = 1024;

/// Narrower lines are read several at a time, as one line of about this many columns.
constexpr int64_t kFoldedWidth = 32;

/// A long axis is reduced in parts of this many elements, which threads can share.
constexpr int64_t kPartSize = 1 << 18;

/// `slices` of `lines` of `width` elements, from element `first`. The lines are `task.inner` apart.
struct Box {
  int64_t first, slices, lines, width;
};

/// Sets `sums[slice * width + column]`.
template <class Sum, class T, class Combine, class Prepare>
void reduce_box(const T* from, Box box, int64_t pitch, Sum identity, Combine combine,
                Prepare prepare, Sum* __restrict__ sums) {
  const int64_t width = box.width, slice = box.lines * pitch;
  const auto add = [&](Sum& sum, T x) { sum = combine(sum, prepare(static_cast<Sum>(x))); };
  const auto add_line = [&](Sum* to, const T* line, int64_t count) {
    for (int64_t i = 0; i < count; ++i) add(to[i], line[i]);
  };
  std::fill_n(sums, box.slices * width, identity);
  if (width == pitch && width < 8 && slice < 2 * kFoldedWidth) {
    // The slices go in step, which keeps the inner loop long however short they are.
    for (int64_t i = 0, column = 0; i < slice; ++i, column = column + 1 < width ? column + 1 : 0) {
      for (int64_t s = 0; s < box.slices; ++s) add(sums[s * width + column], from[s * slice + i]);
    }
    return;
  }
  const int64_t folds = width == pitch && slice >= 2 * kFoldedWidth ? kFoldedWidth / width : 0;
  for (; box.slices > 0; --box.slices, from += slice, sums += width) {
    if (folds < 2) {
      // Four lines at a time quarter the traffic to the sums.
      const T* line = from;
      int64_t left = box.lines;
      for (; left >= 4; left -= 4, line += 4 * pitch) {
        for (int64_t i = 0; i < width; ++i) {
          for (int64_t j = 0; j < 4; ++j) add(sums[i], line[j * pitch + i]);
        }
      }
      for (; left > 0; --left, line += pitch) add_line(sums, line, width);
      continue;
    }
    const int64_t step = folds * width;
    Sum folded[kFoldedWidth];
    std::fill_n(folded, kFoldedWidth, identity);
    int64_t i = 0;
    // A whole vector is added each time. What spills past the step is never read.
    for (; i + kFoldedWidth <= slice; i += step) add_line(folded, from + i, kFoldedWidth);
    for (; i < slice; i += step) add_line(folded, from + i, min(step, slice - i));
    for (int64_t left = folds; left > 1; left -= left / 2) {
      const int64_t count = left / 2 * width, other = (left - left / 2) * width;
      for (int64_t j = 0; j < count; ++j) folded[j] = combine(folded[j], folded[other + j]);
    }
    std::copy_n(folded, width, sums);
  }
}

/// Stores the results from index `to`.
template <class Sum>
void reduce_and_store(const ReduceTask& task, Box box, int64_t to) {
  Sum sums[kTile];
  with_source_of<Sum>(task.type, [&]<class T>(T) {
    if constexpr (kIsFloat<T> == kIsFloat<Sum>) {
      task.with_operations<Sum>([&](Sum identity, auto combine, auto prepare) {
        const auto run = [&](auto...) {
          reduce_box(static_cast<const T*>(task.in) + box.first, box, task.inner, identity, combine,
                     prepare, sums);
        };
        // Widening to double is what limits float32, and AVX-512 does twice as many at a time.
        if constexpr (std::is_same_v<T, float>) {
          with_widest_vectors(run);
        } else {
          vectorized(run);
        }
      });
    }
  });
  const int64_t count = box.slices * box.width;
  for (int64_t i = 0; i < count && task.divisor != 1; ++i) sums[i] /= task.divisor;
  narrow(sums, count, task.out, task.out_type, to);
}

}  // namespace

void reduce(Context& context, const ReduceTask& task) {
  if (task.outer * task.inner == 0) return;
  if (task.is_strided) {
    ReduceTask dense = task;
    void* staged = context.take(task.outer * task.length * task.inner * task.type.bytes);
    const auto [outer, axis, inner] = task.strides;
    copy(context, {task.in,
                   staged,
                   task.type.bytes,
                   {{task.outer, outer}, {task.length, axis}, {task.inner, inner}}});
    dense.in = staged, dense.is_strided = false;
    return reduce(context, dense);
  }
  const bool is_float = task.type.is_float();
  const auto run = is_float ? reduce_and_store<double> : reduce_and_store<uint64_t>;
  const int64_t slice = task.length * task.inner, width = min(task.inner, kTile);
  const int64_t strips = ceil_div(task.inner, width), lines = kPartSize / width;
  const int64_t parts = max<int64_t>(ceil_div(task.length, lines), 1);
  const int64_t slices = strips * parts > 1 ? 1 : min(kTile / width, 4 * kTile / (slice + 1) + 1);

  ReduceTask first = task, second = task;
  if (parts > 1) {
    second.in = first.out = context.take<uint64_t>(task.outer * parts * task.inner);
    second.type = first.out_type = {is_float ? DType::kFloat : DType::kUnsigned, 8};
    first.divisor = 1;
    second.length = parts;
    second.power = 0;
  }
  parallel_ranges(
      workers_for(task.outer * slice * kPassCost), ceil_div(task.outer, slices) * parts * strips,
      [&](int64_t begin, int64_t end, int) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t column = i % strips * width, part = i / strips % parts;
          const int64_t outer = i / strips / parts * slices;
          const Box box{outer * slice + part * lines * task.inner + column,
                        min(slices, task.outer - outer), min(lines, task.length - part * lines),
                        min(width, task.inner - column)};
          run(first, box, (outer * parts + part) * task.inner + column);
        }
      });
  if (parts > 1) reduce(context, second);
}

}  // namespace thrust_contrib::cpu
