// Element types, and the switches that turn a run-time type into a C++ one.
#pragma once

#include <type_traits>

#include "thrust_contrib/core/half.h"
#include "thrust_contrib/core/portable.h"

namespace thrust_contrib {

struct DType {
  enum Kind : uint8_t { kBool, kSigned, kUnsigned, kFloat, kBrainFloat, kOpaque };

  Kind kind;
  int bytes;

  TC_HOST_DEVICE constexpr bool is_float() const { return kind == kFloat || kind == kBrainFloat; }
  TC_HOST_DEVICE constexpr bool is_integer() const { return kind == kSigned || kind == kUnsigned; }
  TC_HOST_DEVICE constexpr bool operator==(const DType& other) const {
    return kind == other.kind && bytes == other.bytes;
  }
};

inline constexpr DType kInt32{DType::kSigned, 4};
inline constexpr DType kInt64{DType::kSigned, 8};
inline constexpr DType kFloat32{DType::kFloat, 4};
inline constexpr DType kFloat64{DType::kFloat, 8};

/// A stored bool. Any non-zero byte is true, which C++'s own `bool` does not promise.
struct Bool {
  uint8_t byte;
  TC_HOST_DEVICE operator int() const { return byte != 0; }
};

// Each switch calls `f` with a zero of the chosen type. They run on the device too, where the
// branch is uniform and sits outside the loops, so that one kernel serves every type.

TC_NO_EXEC_CHECK
template <class F>
TC_HOST_DEVICE inline auto with_float(DType type, F&& f) {
  if (type.bytes == 4) return f(float{});
  if (type.bytes == 8) return f(double{});
  return type.kind == DType::kFloat ? f(Half{}) : f(BrainFloat{});
}

TC_NO_EXEC_CHECK
template <class F>
TC_HOST_DEVICE inline auto with_unsigned(int bytes, F&& f) {
  if (bytes == 4) return f(uint32_t{});
  if (bytes == 8) return f(uint64_t{});
  return bytes == 2 ? f(uint16_t{}) : f(uint8_t{});
}

/// Bool counts as an integer here.
TC_NO_EXEC_CHECK
template <class F>
TC_HOST_DEVICE inline auto with_integer(DType type, F&& f) {
  if (type.kind == DType::kBool) return f(Bool{});
  if (type.kind == DType::kUnsigned) return with_unsigned(type.bytes, f);
  if (type.bytes == 4) return f(int32_t{});
  if (type.bytes == 8) return f(int64_t{});
  return type.bytes == 2 ? f(int16_t{}) : f(int8_t{});
}

TC_NO_EXEC_CHECK
template <class F>
TC_HOST_DEVICE inline auto with_number(DType type, F&& f) {
  return type.is_float() ? with_float(type, f) : with_integer(type, f);
}

TC_NO_EXEC_CHECK
template <class F>
TC_HOST_DEVICE inline auto with_index(DType type, F&& f) {
  if (type.kind == DType::kSigned) return type.bytes == 4 ? f(int32_t{}) : f(int64_t{});
  return type.bytes == 4 ? f(float{}) : f(double{});
}

/// float, or double for float64.
template <class F>
auto with_real(DType type, F&& f) {
  return type.bytes == 8 ? f(double{}) : f(float{});
}

template <class T>
inline constexpr bool kIsFloat = !std::is_integral_v<T> && !std::is_same_v<T, Bool>;

/// The type that arithmetic on `type` is done in. Integers are unsigned there, so that they wrap.
template <class F>
auto with_accumulator(DType type, F&& f) {
  if (type.is_float()) return type.bytes == 8 ? f(double{}) : f(float{});
  return type.bytes == 8 ? f(uint64_t{}) : f(uint32_t{});
}

/// The stored types that convert to `Accumulator`.
TC_NO_EXEC_CHECK
template <class Accumulator, class F>
TC_HOST_DEVICE inline auto with_source_of(DType type, F&& f) {
  if constexpr (std::is_floating_point_v<Accumulator>) {
    return with_number(type, f);
  } else {
    return with_integer(type, f);
  }
}

/// The stored types that `Accumulator` converts to.
TC_NO_EXEC_CHECK
template <class Accumulator, class F>
TC_HOST_DEVICE inline auto with_result_of(DType type, F&& f) {
  if constexpr (std::is_floating_point_v<Accumulator>) {
    return with_float(type, f);
  } else {
    return with_unsigned(type.bytes, f);
  }
}

/// `kCount` elements that are loaded and stored as one.
template <class T, int kCount>
struct alignas(min<size_t>(sizeof(T) * kCount, 16)) Pack {
  T at[kCount];
};

/// A type that moves `bytes` (a power of two, at most 16) at once.
TC_NO_EXEC_CHECK
template <class F>
TC_HOST_DEVICE inline auto with_unit(int bytes, F&& f) {
  return bytes == 16 ? f(Pack<uint32_t, 4>{}) : with_unsigned(bytes, f);
}

/// The widest unit that divides every size and address that was or-ed into `mixed`.
TC_HOST_DEVICE inline int widest_unit(uint64_t mixed) { return 1 << countr_zero(mixed | 16); }

/// An array of any index type, for results too small to deserve a switch outside their loop.
struct IndexArray {
  void* data;
  DType type;

  TC_HOST_DEVICE int64_t get(int64_t i) const {
    return with_index(type, [&](auto zero) {
      return static_cast<int64_t>(static_cast<const decltype(zero)*>(data)[i]);
    });
  }

  TC_HOST_DEVICE void set(int64_t i, int64_t value) const {
    with_index(type, [&](auto zero) {
      static_cast<decltype(zero)*>(data)[i] = static_cast<decltype(zero)>(value);
    });
  }
};

/// An argument that is a number, or an array that only the device may read.
template <class T>
struct Option {
  T number{};
  const void* data = nullptr;
  DType type{};
  bool is_shared = true;  ///< One value serves every `i`.

  TC_HOST_DEVICE T get(int64_t i = 0) const {
    if (data == nullptr) return number;
    return with_source_of<T>(type, [&](auto zero) {
      return static_cast<T>(static_cast<const decltype(zero)*>(data)[is_shared ? 0 : i]);
    });
  }
};

}  // namespace thrust_contrib
