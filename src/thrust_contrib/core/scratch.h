// Temporary memory for one call: the caller's workspace while it lasts, then the back end's own.
#pragma once

#include <span>
#include <vector>

#include "thrust_contrib/core/portable.h"
#include "thrust_contrib/core/trace.h"

namespace thrust_contrib {

/// Operations take their scratch before they write any output, so running out loses nothing.
class Scratch {
 public:
  explicit Scratch(std::span<char> workspace) : free_(workspace) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  /// Uninitialised memory that lives until the call returns.
  template <class T = char>
  T* take(int64_t count) {
    const size_t bytes = static_cast<size_t>(count) * sizeof(T);
    if (bytes == 0) return nullptr;
    const size_t skip = -reinterpret_cast<uintptr_t>(free_.data()) % kAlignment;
    if (skip + bytes <= free_.size()) {
      char* taken = free_.data() + skip;
      free_ = free_.subspan(skip + bytes);
      return reinterpret_cast<T*>(taken);
    }
    trace("allocation");
    if (void* lent = borrow(round_up(bytes, kAlignment))) return static_cast<T*>(lent);
    allocated_.reserve(allocated_.size() + 1);
    allocated_.push_back(allocate(round_up(bytes, kAlignment)));
    return static_cast<T*>(allocated_.back());
  }

  /// Whether the caller gave a workspace, and `bytes` may not fit what is left of it.
  bool is_short_of(size_t bytes) const {
    return free_.data() != nullptr && free_.size() < bytes + kAlignment;
  }

  /// Calls `f`, and then has the part of the workspace that it took to give again.
  template <class F>
  void with_temporaries(F f) {
    const std::span<char> before = free_;
    f();
    free_ = before;
  }

 protected:
  static constexpr size_t kAlignment = 128;

  ~Scratch() = default;
  virtual void* allocate(size_t bytes) = 0;

  /// Memory that someone else frees, if anyone offers it.
  virtual void* borrow(size_t /*bytes*/) { return nullptr; }

  std::vector<void*> allocated_;  ///< The back end frees these.

 private:
  std::span<char> free_;
};

}  // namespace thrust_contrib
