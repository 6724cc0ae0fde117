// Reductions. Each result belongs to one thread, so the order of operations never changes.
#include <algorithm>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/convert.h"
#include "thrust_contrib/ops/reduce/task.h"

namespace thrust_contrib::cpu {
namespace {

constexpr int64_t kTile = 256;

/// A row is read as `kTile` interleaved columns, so that both layouts are the same vector loop.
template <class Sum>
void reduce_tile(const ReduceTask& task, int64_t outer, int64_t first) {
  const bool is_row = task.inner == 1;
  const int64_t size = task.length * task.inner, step = is_row ? kTile : task.inner;
  const int64_t width = min(kTile, is_row ? max<int64_t>(size, 1) : task.inner - first);
  task.with_operations<Sum>([&](Sum identity, auto combine, auto prepare) {
    Sum sums[kTile], line[kTile];
    std::fill_n(sums, width, identity);
    for (int64_t start = first; start < size; start += step) {
      const int64_t count = min(width, size - start);
      widen(task.in, task.type, outer * size + start, count, line);
      for (int64_t i = 0; i < count; ++i) sums[i] = combine(sums[i], prepare(line[i]));
    }
    for (int64_t i = 1; is_row && i < width; ++i) sums[0] = combine(sums[0], sums[i]);
    for (int64_t i = 0; i < (is_row ? 1 : width); ++i) {
      task.store(outer * task.inner + first + i, sums[i]);
    }
  });
}

}  // namespace

void reduce(Context&, const ReduceTask& task) {
  const auto run = task.type.is_float() ? reduce_tile<double> : reduce_tile<uint64_t>;
  const int64_t tiles = ceil_div(task.inner, kTile);
  parallel_ranges(workers_for(task.outer * task.length * task.inner * kPassCost),
                  task.outer * tiles, [&](int64_t begin, int64_t end, int) {
                    for (int64_t i = begin; i < end; ++i) run(task, i / tiles, i % tiles * kTile);
                  });
}

}  // namespace thrust_contrib::cpu
