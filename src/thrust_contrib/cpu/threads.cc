#include "thrust_contrib/cpu/threads.h"

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>

namespace thrust_contrib::cpu {
namespace {

constexpr int kMaxThreads = 256;

/// A worker polls this long before it sleeps, which bridges the phases of a call and a tight loop.
constexpr std::chrono::microseconds kPollTime{100};

/// Each worker starts on a share of its own, so that a later pass over the same data finds it in
/// the same core's cache. Then it helps with the other shares.
struct Batch {
  Batch(int workers, int64_t count, Job job, const void* state)
      : workers(workers), job(job), state(state) {
    for (int i = 0; i < workers; ++i) shares[i] = {count * i / workers, count * (i + 1) / workers};
  }

  void work() {
    const int worker = joined++;
    if (worker >= workers) return;
    for (int step = 0; step < workers; ++step) {
      Share& share = shares[(worker + step) % workers];
      const std::atomic_ref next(share.next);
      for (int64_t i; next < share.end && (i = next++) < share.end;) job(state, i, worker);
    }
  }

  struct alignas(64) Share {
    int64_t next, end;
  };
  int workers;
  Job job;
  const void* state;
  std::atomic<int> joined{0};
  Share shares[kMaxThreads];
};

/// Never destroyed: its threads are detached, and may outlive static destructors.
class Pool {
 public:
  void run(Batch& batch) {
    // A second caller works alone, since the cores are taken anyway.
    const std::unique_lock owner(owner_, std::try_to_lock);
    if (!owner) return batch.work();
    grow(batch.workers - 1);
    batch_ = &batch;
    {
      const std::lock_guard lock(mutex_);
      ++generation_;
    }
    for (int i = 1; i < batch.workers; ++i) wake_.notify_one();
    batch.work();
    batch_ = nullptr;
    while (inside_ != 0) std::this_thread::yield();
  }

 private:
  void grow(int wanted) {
    try {
      for (; threads_ < wanted; ++threads_) {
        std::thread([this, seen = generation_.load()] { serve(seen); }).detach();
      }
    } catch (const std::exception&) {
      // Fewer threads only make the call slower.
    }
  }

  [[noreturn]] void serve(uint64_t seen) {
    while (true) {
      const auto has_news = [&] { return generation_ != seen; };
      const auto deadline = std::chrono::steady_clock::now() + kPollTime;
      while (!has_news() && std::chrono::steady_clock::now() < deadline) {
      }
      if (!has_news()) {
        std::unique_lock lock(mutex_);
        wake_.wait(lock, has_news);
      }
      seen = generation_;
      ++inside_;
      if (Batch* batch = batch_) batch->work();
      --inside_;
    }
  }

  std::mutex owner_, mutex_;
  std::condition_variable wake_;
  std::atomic<uint64_t> generation_{0};
  std::atomic<Batch*> batch_{nullptr};
  std::atomic<int> inside_{0};
  int threads_ = 0;
};

std::atomic<Pool*> current_pool{nullptr};

// A forked child has none of the threads, and perhaps a held lock: it starts a pool of its own.
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });

}  // namespace

int threads_by(const char* variable) {
  for (const char* name : {variable, "OMP_NUM_THREADS"}) {
    const char* text = std::getenv(name);
    const long count = text ? std::strtol(text, nullptr, 10) : 0;
    if (count > 0) return min<long>(count, kMaxThreads);
  }
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) {
    return min(CPU_COUNT(&cores), kMaxThreads);
  }
#endif
  return min<int>(max(std::thread::hardware_concurrency(), 1u), kMaxThreads);
}

int thread_count() {
  static const int count = threads_by("TVM_NUM_THREADS");
  return count;
}

void run_on_pool(int workers, int64_t count, Job job, const void* state) {
  Batch batch(min<int64_t>(min(workers, kMaxThreads), count), count, job, state);
  Pool* pool = current_pool;
  if (pool == nullptr) {
    // Outputs may be half written by now, so a failed allocation must not throw.
    Pool* fresh = new (std::nothrow) Pool;
    if (fresh == nullptr) return batch.work();
    if (current_pool.compare_exchange_strong(pool, fresh)) {
      pool = fresh;
    } else {
      delete fresh;
    }
  }
  pool->run(batch);
}

}  // namespace thrust_contrib::cpu
