// A small thread pool. OpenMP's would hang in a forked child, and TVM's is not in tvm-ffi.
#pragma once

#include <cstdint>

#include "thrust_contrib/core/portable.h"
#include "thrust_contrib/cpu/tuning.h"

namespace thrust_contrib::cpu {

/// The environment's `variable`, else OMP_NUM_THREADS, else the cores that the process may use.
int threads_by(const char* variable);

/// Our own, by TVM_NUM_THREADS.
int thread_count();

/// How many threads `work` deserves.
inline int workers_for(int64_t work) {
  return work < 2 * kWorkPerThread ? 1 : min<int64_t>(work / kWorkPerThread, thread_count());
}

using Job = void (*)(const void* state, int64_t index, int worker);
void run_on_pool(int workers, int64_t count, Job job, const void* state);

/// Calls `f(i, worker)` for each `i` in [0, count). No two calls that run at once have the same
/// `worker`, which is below `workers`. `f` must not throw.
template <class F>
void parallel_for(int workers, int64_t count, const F& f) {
  if (workers <= 1 || count <= 1) {
    for (int64_t i = 0; i < count; ++i) f(i, 0);
    return;
  }
  const Job job = [](const void* state, int64_t i, int worker) {
    (*static_cast<const F*>(state))(i, worker);
  };
  run_on_pool(workers, count, job, &f);
}

/// Calls `f(begin, end, worker)` on parts of [0, count), several per worker so that they balance.
template <class F>
void parallel_ranges(int workers, int64_t count, const F& f) {
  if (count == 0) return;
  const int64_t step = ceil_div(count, workers == 1 ? 1 : 8 * workers);
  parallel_for(workers, ceil_div(count, step), [&](int64_t part, int worker) {
    f(part * step, min(count, (part + 1) * step), worker);
  });
}

}  // namespace thrust_contrib::cpu
