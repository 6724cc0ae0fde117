// Reductions. The order of operations depends on the shape alone, and not on the threads.
#include <algorithm>
#include <functional>

#include "thrust_contrib/core/tensor.h"
#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/convert.h"
#include "thrust_contrib/ops/reduce/float_strip.h"
#include "thrust_contrib/ops/reduce/task.h"

namespace thrust_contrib::cpu {
namespace {

/// The most running results that a thread keeps.
constexpr int64_t kTile = 1024;

/// Narrower lines are read several at a time, as one line of about this many columns.
constexpr int64_t kFoldedWidth = 32;

/// A band has as many lines as the hardware prefetches at once, or more if they fit the first
/// cache.
constexpr int64_t kBandLines = 8, kBandElements = 4096;

/// Long lines are prefetched this far ahead, since the hardware stops at the end of each page.
constexpr size_t kPrefetchBytes = 512, kCacheLine = 64;

/// The AVX-512 sum reads shorter lines as one stream, which it prefetches a whole page ahead.
constexpr size_t kPageBytes = 4096;

/// A long axis is reduced in parts of this many elements, which threads can share.
constexpr int64_t kPartSize = 1 << 18;

/// `slices` of `lines` of `width` elements, from element `first`. The lines are `task.inner` apart.
struct Box {
  int64_t first, slices, lines, width;
};

/// Each function sets `sums[slice * width + column]` for a box that starts at `from`.
/// `kHasFloatStrips` is for plain sums of float32 with AVX-512.
template <class Sum, class T, class Combine, class Prepare, bool kHasFloatStrips = false>
struct BoxReducer {
  static constexpr bool kIsPlainSum =
      std::is_same_v<Combine, std::plus<>> && std::is_same_v<Prepare, std::identity>;

  void run(const T* from, Box box, Sum* sums) const {
    const int64_t slice = box.lines * pitch;
    if (pitch == 1 && box.lines >= 8 && slice < 2 * kFoldedWidth && is_on("reduce-short-rows"))
      return short_rows(from, box, sums);
    if (box.width == pitch && pitch < 8 && slice < 2 * kFoldedWidth && is_on("reduce-in-step"))
      return in_step(from, box, sums);
    const bool folds = box.width == pitch && 2 * pitch <= kFoldedWidth &&
                       slice >= 2 * kFoldedWidth && is_on("reduce-folded");
    for (; box.slices > 0; --box.slices, from += slice, sums += box.width) {
      folds ? folded(from, box, sums) : in_bands(from, box, sums);
    }
  }

  void add(Sum& sum, T x) const { sum = combine(sum, prepare(static_cast<Sum>(x))); }

  void add_line(Sum* __restrict__ to, const T* line, int64_t count) const {
    for (int64_t i = 0; i < count; ++i) add(to[i], line[i]);
  }

  void short_rows(const T* from, Box box, Sum* __restrict__ sums) const {
    for (int64_t s = 0; s < box.slices; ++s, from += box.lines) {
      Sum lanes[4] = {identity, identity, identity, identity};
      int64_t i = 0;
      for (; i + 4 <= box.lines; i += 4) add_line(lanes, from + i, 4);
      Sum sum = combine(combine(lanes[0], lanes[2]), combine(lanes[1], lanes[3]));
      for (; i < box.lines; ++i) add(sum, from[i]);
      sums[s] = sum;
    }
  }

  /// All the slices advance together, which keeps the inner loop long however short they are.
  void in_step(const T* from, Box box, Sum* __restrict__ sums) const {
    const int64_t width = box.width, slice = box.lines * width;
    std::fill_n(sums, box.slices * width, identity);
    for (int64_t i = 0, column = 0; i < slice; ++i, column = column + 1 < width ? column + 1 : 0) {
      for (int64_t s = 0; s < box.slices; ++s) add(sums[s * width + column], from[s * slice + i]);
    }
  }

  /// For one slice of narrow lines.
  void folded(const T* from, Box box, Sum* __restrict__ sums) const {
    const int64_t width = box.width, slice = box.lines * width;
    const int64_t folds = kFoldedWidth / width, step = folds * width;
    Sum wide[kFoldedWidth];
    std::fill_n(wide, kFoldedWidth, identity);
    int64_t i = 0;
    // A whole vector is added each time. What spills past the step is never read.
    for (; i + kFoldedWidth <= slice; i += step) add_line(wide, from + i, kFoldedWidth);
    for (; i < slice; i += step) add_line(wide, from + i, min(step, slice - i));
    for (int64_t left = folds; left > 1; left -= left / 2) {
      const int64_t count = left / 2 * width, other = (left - left / 2) * width;
      for (int64_t j = 0; j < count; ++j) wide[j] = combine(wide[j], wide[other + j]);
    }
    std::copy_n(wide, width, sums);
  }

  /// For one slice.
  void in_bands(const T* from, Box box, Sum* sums) const {
    // Bands are slow to compile, so only plain sums get them.
    if constexpr (kIsPlainSum) {
      if (box.lines > 0 && is_on("reduce-bands")) {
        const int64_t band = max(kBandLines, kBandElements / pitch);
        for (int64_t first = 0; first < box.lines; first += band) {
          add_band(from + first * pitch, min(band, box.lines - first), box.width, first == 0, sums);
        }
        return;
      }
    }
    std::fill_n(sums, box.width, identity);
    for (int64_t i = 0; i < box.lines; ++i) add_line(sums, from + i * pitch, box.width);
  }

  bool has_long_lines() const {
    return kHasFloatStrips ? pitch * kBandLines > kBandElements
                           : pitch * sizeof(T) > kPrefetchBytes;
  }

  template <int kWidth>
  void sum_strip(const T* from, int64_t lines, Sum* __restrict__ strip) const {
#ifdef TC_X86_VECTORS
    if constexpr (kHasFloatStrips && kWidth >= 8) {
      const int64_t ahead = has_long_lines() ? 0 : kPageBytes / sizeof(T);
      return sum_float_strip<kWidth>(from, lines, pitch, ahead, strip);
    }
#endif
    for (int i = 0; i < kWidth; ++i) strip[i] = prepare(static_cast<Sum>(from[i]));
    for (int64_t line = 1; line < lines; ++line) add_line(strip, from + line * pitch, kWidth);
  }

  /// The sums of a strip of columns stay in registers while all the `lines` are added.
  template <class Out>
  void add_band(const T* from, int64_t lines, int64_t width, bool is_first,
                Out* __restrict__ out) const {
    int64_t column = 0;
    const bool prefetches = has_long_lines() && is_on("reduce-prefetch");
    const auto strips = [&]<int kWidth>() {
      for (; column + kWidth <= width; column += kWidth) {
        Sum strip[kWidth];
        if (kWidth * sizeof(T) >= kCacheLine && prefetches) {
          for (int64_t line = 0; line < lines; ++line) {
            const char* ahead = reinterpret_cast<const char*>(from + line * pitch + column);
            for (size_t i = 0; i < kWidth * sizeof(T); i += kCacheLine)
              __builtin_prefetch(ahead + kPrefetchBytes + i);
          }
        }
        sum_strip<kWidth>(from + column, lines, strip);
        if (is_first) {
          for (int i = 0; i < kWidth; ++i) out[column + i] = combine(identity, strip[i]);
        } else {
          for (int i = 0; i < kWidth; ++i) out[column + i] = combine(out[column + i], strip[i]);
        }
      }
    };
    if constexpr (kHasFloatStrips) {
      if (!has_long_lines()) strips.template operator()<64>();
    }
    strips.template operator()<32>();
    strips.template operator()<8>();
    strips.template operator()<1>();
  }

  int64_t pitch;
  Sum identity;
  Combine combine;
  Prepare prepare;
};

/// Stores the results from index `to`.
template <class Sum>
void reduce_and_store(const ReduceTask& task, Box box, int64_t to) {
  Sum sums[kTile];
  const bool is_sum = task.combine == ReduceTask::kSum && task.power == 0;
  // With so few lines, converting the results on the way saves much of the time.
  const bool is_direct = is_sum && task.type == kFloat32 && task.out_type == kFloat32 &&
                         task.divisor == 1 && box.slices == 1 && box.lines > 0 &&
                         box.lines <= kBandLines && is_on("reduce-direct");
  with_source_of<Sum>(task.type, [&]<class T>(T) {
    if constexpr (kIsFloat<T> == kIsFloat<Sum>) {
      const T* from = static_cast<const T*>(task.in) + box.first;
      task.with_operations<Sum>([&]<class Combine, class Prepare>(Sum identity, Combine combine,
                                                                  Prepare prepare) {
        using Reducer = BoxReducer<Sum, T, Combine, Prepare>;
        if constexpr (Reducer::kIsPlainSum && std::is_same_v<T, float>) {
          with_widest_vectors([&]<size_t kBytes>(VectorBytes<kBytes>) {
            const BoxReducer<Sum, T, Combine, Prepare, kBytes == 64> reducer{task.inner, identity,
                                                                             combine, prepare};
            if (!is_direct) return reducer.run(from, box, sums);
            reducer.add_band(from, box.lines, box.width, true, static_cast<float*>(task.out) + to);
          });
        } else {
          const Reducer reducer{task.inner, identity, combine, prepare};
          vectorized([&] { reducer.run(from, box, sums); });
        }
      });
    }
  });
  if (is_direct) return;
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
