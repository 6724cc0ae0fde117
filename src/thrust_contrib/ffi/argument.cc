#include "thrust_contrib/ffi/argument.h"

#include <tvm/ffi/dtype.h>

#include <algorithm>
#include <ranges>

namespace thrust_contrib::ffi {

std::ostream& operator<<(std::ostream& out, Name name) {
  out << name.text;
  return name.number < 0 ? out : out << ' ' << name.number;
}

std::string describe(Shape shape) {
  std::string text = "(";
  for (size_t i = 0; i < shape.size(); ++i) text += (i ? ", " : "") + std::to_string(shape[i]);
  return text + (shape.size() == 1 ? ",)" : ")");
}

std::string describe(DLDataType type) {
  if (type.code == kDLComplex) return "complex" + std::to_string(type.bits);
  try {
    return tvm::ffi::DLDataTypeToString(type);
  } catch (const tvm::ffi::Error&) {
    return "of DLPack code " + std::to_string(type.code);
  }
}

void Argument::require_ndim(int expected) const {
  if (ndim() == expected) return;
  fail(kValueError, name, " has shape ", describe(shape), ", expected ", expected, " dimensions");
}

void Argument::require_some_axis() const {
  if (ndim() == 0) fail(kValueError, name, " has shape (), expected at least 1 dimension");
}

void Argument::require_shape(Shape expected) const {
  if (std::ranges::equal(shape, expected)) return;
  fail(kValueError, name, " has shape ", describe(shape), ", expected ", describe(expected));
}

void Argument::require_shape(std::initializer_list<int64_t> expected) const {
  require_shape(Shape(expected.begin(), expected.size()));
}

void Argument::require_one_for_each(Shape expected) const {
  const auto longer = std::views::filter([](int64_t extent) { return extent != 1; });
  const int64_t count = Tensor{nullptr, type, expected}.size();
  if (size() == count && std::ranges::distance(shape | longer) <= 1) return;
  if (!std::ranges::equal(shape | longer, expected | longer)) require_shape(expected);
}

void Argument::require_contiguous() const {
  if (is_contiguous()) return;
  fail(kValueError, name, " has strides ", describe(Shape(strides, shape.size())), " for shape ",
       describe(shape), ", expected a contiguous tensor");
}

void Argument::require_type(bool is_right, const char* expected) const {
  if (!is_right)
    fail(kTypeError, name, " has dtype ", describe(exact_type), ", expected ", expected);
}

void Argument::require_type_of(const Argument& other) const {
  if (bit_cast<uint32_t>(exact_type) == bit_cast<uint32_t>(other.exact_type)) return;
  fail(kTypeError, name, " has dtype ", describe(exact_type), ", expected ",
       describe(other.exact_type), " like ", other.name);
}

void Argument::require_like(const Argument& other) const {
  require_type_of(other);
  require_shape(other.shape);
}

void Argument::require_number() const {
  require_type(type.kind != DType::kOpaque,
               "bool, an integer of 8 to 64 bits, float16, bfloat16, float32 or float64");
}

void Argument::require_float() const {
  require_type(type.is_float(), "float16, bfloat16, float32 or float64");
}

void Argument::require_int32_or_int64() const {
  require_type(type == kInt32 || type == kInt64, "int32 or int64");
}

void Argument::require_index(int64_t length) const {
  require_type(type == kInt32 || type == kInt64 || type == kFloat32 || type == kFloat64,
               "int32, int64, float32 or float64");
  if (type == kFloat32 && length > 1 << 24) {
    fail(kValueError, name, " has dtype float32, which is exact only for rows of up to ", 1 << 24,
         " elements; expected a wider type for a row of ", length);
  }
}

uint32_t Argument::row_length(int axis) const {
  if (shape[axis] <= kMaxRowLength) return shape[axis];
  fail(kValueError, name, " has rows of ", shape[axis], " elements, expected at most ",
       kMaxRowLength);
}

uint32_t Argument::flat_length() const {
  if (size() <= kMaxRowLength) return size();
  fail(kValueError, name, " has ", size(), " elements, expected at most ", kMaxRowLength);
}

Rows Argument::rows() const {
  require_some_axis();
  const int last = ndim() - 1;
  const std::optional<int64_t> pitch = row_pitch(last);
  if (!pitch) {
    fail(kValueError, name, " has strides ", describe(Shape(strides, shape.size())), " for shape ",
         describe(shape), ", expected contiguous rows a constant stride apart");
  }
  return {data, type, extent(0, last), row_length(last), *pitch};
}

}  // namespace thrust_contrib::ffi
