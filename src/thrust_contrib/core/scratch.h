// Temporary memory for one call: the caller's workspace while it lasts, then the back end's own.
#pragma once

#include <span>
#include <vector>

#include "thrust_contrib/core/portable.h"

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
    allocated_.reserve(allocated_.size() + 1);
    allocated_.push_back(allocate(round_up(bytes, kAlignment)));
    return static_cast<T*>(allocated_.back());
  }

 protected:
  static constexpr size_t kAlignment = 128;

  ~Scratch() = default;
  virtual void* allocate(size_t bytes) = 0;

  std::vector<void*> allocated_;  ///< The back end frees these.

 private:
  std::span<char> free_;
};

/// A workspace that is enough for any sort, top-k or scan of `elements` on either device. A call
/// along another axis, or on strided input, also stages its input and outputs there.
constexpr int64_t workspace_bytes(int64_t elements, int element_bytes, bool staged) {
  return elements * (3 * element_bytes + 16 + (staged ? 2 * element_bytes + 8 : 0)) + (1 << 20);
}

}  // namespace thrust_contrib
