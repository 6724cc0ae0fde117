// The order of keys, as a map to unsigned integers that ascend.
//
// Kernels are templates on `Key` (uint32_t or uint64_t) alone. An element is held in the *top* bits
// of a Key, so that narrow types share the 32-bit code; sign, float handling and direction are
// run-time masks. The map merges NaNs and the two zeros, so kernels keep the raw bits for output.
#pragma once

#include <type_traits>

#include "thrust_contrib/core/dtype.h"
#include "thrust_contrib/core/tunable.h"

namespace thrust_contrib {

template <class Key>
inline constexpr int kKeyBits = 8 * sizeof(Key);

template <class Key>
struct KeyOrder {
  using Signed = std::make_signed_t<Key>;
  static constexpr Key kSign = Key{1} << (kKeyBits<Key> - 1);

  KeyOrder(DType type, bool descending) : padding(kKeyBits<Key> - 8 * type.bytes) {
    const Key unit = Key{1} << padding;
    if (type.is_float()) {
      const int exponent_bits = type.bytes == 8 ? 11 : type == DType{DType::kFloat, 2} ? 5 : 8;
      const Key infinity = kSign - (kSign >> exponent_bits);
      scales_values = type.bytes == 4 && is_on("value-scale");
      magnitude_mask = ~kSign;
      largest = infinity + unit;
      negative_below = static_cast<Signed>(kSign + largest);
    } else if (type.kind == DType::kBool) {
      largest = unit;
    }
    if (type.is_float() || type.kind == DType::kSigned) flip = kSign;
    if (descending) flip ^= ~(unit - 1);
    last = type.is_float() && descending ? kSign + largest - unit : ~flip & ~(unit - 1);
  }

  /// Raw bits to a key. The low `padding` bits of both are zero.
  TC_HOST_DEVICE Key operator()(Key raw) const {
    const Key magnitude = min<Key>(raw & magnitude_mask, largest);
    return (static_cast<Signed>(raw) < negative_below ? Key{0} - magnitude : magnitude) ^ flip;
  }

  int padding;
  OpaqueOne one;  ///< Travels here because every sorting kernel takes an order.
  Key magnitude_mask = ~Key{0};
  Key largest = ~Key{0};                               ///< Every NaN, or every true, becomes this.
  Signed negative_below = static_cast<Signed>(kSign);  ///< Leaves out NaNs with the sign set.
  Key flip = 0;
  int scales_values = 0;  ///< Whether a sort may guess ranks from values, as it can of float32.
  Key last;               ///< Raw bits that nothing sorts after.
};

/// A key with its position. No two in a row are equal, and their order is the stable one.
template <class Key>
struct alignas(2 * sizeof(Key)) Entry {
  uint32_t position;
  Key key;

  TC_HOST_DEVICE bool operator<(const Entry& other) const {
    if constexpr (sizeof(Key) == 4) {
      return (uint64_t{key} << 32 | position) < (uint64_t{other.key} << 32 | other.position);
    } else {
      return (key < other.key) | ((key == other.key) & (position < other.position));
    }
  }

  /// Comes after every real entry, since no position reaches 2^32 - 1.
  TC_HOST_DEVICE static constexpr Entry last() { return {~0u, ~Key{0}}; }
};

template <class F>
auto with_key(DType type, F&& f) {
  return type.bytes == 8 ? f(uint64_t{}) : f(uint32_t{});
}

/// Calls `f` with a zero of the unsigned type that elements of `bytes` are stored as.
TC_NO_EXEC_CHECK
template <class Key, class F>
TC_HOST_DEVICE inline auto with_storage(int bytes, F&& f) {
  if constexpr (sizeof(Key) == 8) {
    return f(uint64_t{});
  } else {
    if (bytes == 4) return f(uint32_t{});
    return bytes == 2 ? f(uint16_t{}) : f(uint8_t{});
  }
}

template <class Key, class Stored>
TC_HOST_DEVICE inline Key to_raw(Stored stored) {
  return Key{stored} << (kKeyBits<Key> - kKeyBits<Stored>);
}

template <class Stored, class Key>
TC_HOST_DEVICE inline Stored to_stored(Key raw) {
  return static_cast<Stored>(raw >> (kKeyBits<Key> - kKeyBits<Stored>));
}

}  // namespace thrust_contrib
