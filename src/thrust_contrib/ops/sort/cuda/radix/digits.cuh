// Which bytes of the keys need a pass.
//
// Ids from 1000 to 1200 differ in two bytes, but lie within 256 of each other. So their low byte,
// counted from that of 1000, orders them in one pass. A byte that all keys share is skipped too.
#pragma once

#include <cuda/atomic>

#include "thrust_contrib/core/key_order.h"
#include "thrust_contrib/cuda/warp.cuh"

namespace thrust_contrib::cuda {

inline constexpr int kDigitBits = 8;
inline constexpr uint32_t kDigits = 1 << kDigitBits;

/// What is known of a set of keys. All zeros stand for none.
template <class Key>
struct KeyExtent {
  Key inverse_least, greatest;
  Key ones, zeros;  ///< The bits that some key has set, and that some key has clear.

  __device__ static KeyExtent of(Key key) { return {~key, key, key, ~key}; }

  __device__ KeyExtent operator|(const KeyExtent& other) const {
    return {max(inverse_least, other.inverse_least), max(greatest, other.greatest),
            ones | other.ones, zeros | other.zeros};
  }

  __device__ KeyExtent over_warp() const {
    return warp_reduce(*this, [](const KeyExtent& a, const KeyExtent& b) { return a | b; });
  }

  /// While other threads of `kScope` do the same.
  template <::cuda::thread_scope kScope>
  __device__ void add_to(KeyExtent& all) const {
    using Atomic = ::cuda::atomic_ref<Key, kScope>;
    constexpr auto kOrder = ::cuda::memory_order_relaxed;
    Atomic(all.inverse_least).fetch_max(inverse_least, kOrder);
    Atomic(all.greatest).fetch_max(greatest, kOrder);
    Atomic(all.ones).fetch_or(ones, kOrder);
    Atomic(all.zeros).fetch_or(zeros, kOrder);
  }
};

/// The passes that some keys need, which are at least one. More keys never need fewer.
class Schedule {
 public:
  template <class Key>
  __device__ Schedule(const KeyExtent<Key>& keys, int padding) {
    const Key least = min(~keys.inverse_least, keys.greatest), varying = keys.ones & keys.zeros;
    int shift = padding;
#pragma unroll 1
    for (; (keys.greatest >> shift) - (least >> shift) >= kDigits; shift += kDigitBits) {
      if ((varying >> shift) % kDigits != 0) bytes_ |= 1u << shift / kDigitBits;
    }
    bytes_ |= 1u << shift / kDigitBits;
    last_origin_ = (least >> shift) % kDigits;
  }

  __device__ int passes() const { return __popc(bytes_); }

  /// Whether they are all among the lowest `count` bytes of the elements.
  __device__ bool is_within(int count, int padding) const {
    return bytes_ >> (padding / kDigitBits + count) == 0;
  }

  /// Where the byte of a pass is in a key.
  __device__ int shift(int pass) const { return __fns(bytes_, 0, pass + 1) * kDigitBits; }

  /// The value of that byte which is digit 0.
  __device__ uint32_t origin(int pass) const { return pass + 1 == passes() ? last_origin_ : 0; }

 private:
  uint32_t bytes_ = 0, last_origin_;
};

}  // namespace thrust_contrib::cuda
