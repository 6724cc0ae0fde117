// One tensor argument of a packed function, and the checks on it.
#pragma once

#include <dlpack/dlpack.h>

#include <ostream>
#include <span>
#include <string>

#include "thrust_contrib/core/error.h"
#include "thrust_contrib/core/rows.h"
#include "thrust_contrib/core/tensor.h"

namespace thrust_contrib::ffi {

using Shape = std::span<const int64_t>;

/// An argument's name, for messages: `data`, or `input 3`.
struct Name {
  Name(const char* text, int64_t number = -1) : text(text), number(number) {}
  const char* text;
  int64_t number;
};

std::ostream& operator<<(std::ostream& out, Name name);

std::string describe(Shape shape);
std::string describe(DLDataType type);

/// A tensor argument. Each `require_` function throws if its condition fails.
struct Argument : Tensor {
  Name name{""};
  DLDataType exact_type{};

  void require_ndim(int expected) const;
  void require_some_axis() const;
  void require_shape(Shape expected) const;
  void require_shape(std::initializer_list<int64_t> expected) const;
  /// `expected`, or flat. Extents of one do not count.
  void require_one_for_each(Shape expected) const;
  void require_contiguous() const;

  void require_type(bool is_right, const char* expected) const;
  void require_type_of(const Argument& other) const;
  void require_like(const Argument& other) const;  ///< In type and shape.
  void require_number() const;
  void require_float() const;
  void require_int32_or_int64() const;

  /// An index type that holds every position in a row of `length`.
  void require_index(int64_t length) const;

  /// The extent along `axis`, which must be short enough for a row.
  uint32_t row_length(int axis) const;

  /// The number of elements, which must be few enough for a row.
  uint32_t flat_length() const;

  /// The rows along the last axis, which must be contiguous and a constant stride apart.
  Rows rows() const;
};

}  // namespace thrust_contrib::ffi
