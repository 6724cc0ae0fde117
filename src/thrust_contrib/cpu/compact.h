// Compaction: threads take whole rows.
#pragma once

#include "thrust_contrib/core/compaction.h"
#include "thrust_contrib/cpu/context.h"

namespace thrust_contrib::cpu {

template <class Source>
void compact(Context&, const Compaction& task, const Source& source) {
  const int workers = workers_for(task.rows * task.length * 2 * kPassCost);
  parallel_for(workers, task.rows, [&](int64_t row, int) {
    const uint32_t count = task.valid_count(row);
    const auto keep_where = [&](auto passes) {
      uint32_t kept = 0;
      source.read(row, [&](auto at) {
        for (uint32_t i = 0; i < count; ++i) {
          if (const auto element = at(i); passes(element, i)) source.keep(row, kept++, i, element);
          if constexpr (requires { &Source::number; }) source.number(row, i, kept);
        }
      });
      return kept;
    };
    const uint32_t kept = keep_where(source.passes(row));
    task.counts[row] = kept >= task.at_least ? kept : keep_where([](auto, auto) { return true; });
    if constexpr (requires { &Source::finish; }) source.finish(row, task.counts[row], 0, 1);
  });
}

}  // namespace thrust_contrib::cpu
