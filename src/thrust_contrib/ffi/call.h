// One call of a packed function: its arguments as checked values, and the device they are on.
#pragma once

#include <tvm/ffi/c_api.h>
#include <tvm/ffi/extra/c_env_api.h>

#include <optional>
#include <ostream>
#include <span>
#include <vector>

#include "thrust_contrib/core/error.h"
#include "thrust_contrib/core/rows.h"
#include "thrust_contrib/core/tensor.h"
#include "thrust_contrib/cpu/backend.h"
#ifdef TC_WITH_CUDA
#include "thrust_contrib/cuda/backend.h"
#endif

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
  void require_contiguous() const;

  void require_type(bool is_right, const char* expected) const;
  void require_type_of(const Argument& other) const;
  void require_number() const;
  void require_float() const;
  void require_int32_or_int64() const;

  /// An index type that holds every position in a row of `length`.
  void require_index(int64_t length) const;

  /// The extent along `axis`, which must be short enough for a row.
  uint32_t row_length(int axis) const;

  /// The rows along the last axis, which must be contiguous and a constant stride apart.
  Rows rows() const;
};

class Call {
 public:
  Call(std::span<const TVMFFIAny> arguments, TVMFFIAny* result)
      : arguments_(arguments), result_(result) {}

  int size() const { return static_cast<int>(arguments_.size()); }
  const TVMFFIAny& operator[](int i) const { return arguments_[i]; }

  /// False for `None`, and past the end.
  bool has(int i) const { return i < size() && arguments_[i].type_index != kTVMFFINone; }

  /// With any strides.
  Argument strided_input(const TVMFFIAny& value, Name name);
  Argument strided_output(int i, Name name);
  Argument input(int i, Name name);
  Argument output(int i, Name name);
  std::optional<Argument> optional_output(int i, Name name);
  void workspace(int i);

  bool flag(int i, Name name) const;
  int64_t integer(int i, Name name) const;
  double real(int i, Name name) const;

  /// A number, or a tensor of one element on the call's device.
  Scalar scalar(int i, Name name);

  /// An axis of `tensor`; negative ones count from the end.
  int axis(int i, const Argument& tensor) const;

  /// The elements of a list or tuple, if argument `i` is one.
  std::optional<std::span<const TVMFFIAny>> list(int i) const;

  void return_integer(int64_t value) const;

  /// Checks that no output overlaps another argument, then calls `f` with the device's context.
  template <class F>
  void run(F&& f) {
    require_no_overlap();
    if (device_.device_type == kDLCPU) {
      cpu::Context context(workspace_);
      return f(context);
    }
#ifdef TC_WITH_CUDA
    cuda::Context context(device_.device_id, TVMFFIEnvGetStream(kDLCUDA, device_.device_id),
                          workspace_);
    f(context);
#endif
  }

 private:
  /// The addresses that an argument spans.
  struct Extent {
    Name name;
    uintptr_t begin, end;
    bool is_written;
  };

  Argument tensor(const TVMFFIAny& value, Name name, bool is_written);
  void require_device(DLDevice device, Name name);
  void require_no_overlap() const;

  std::span<const TVMFFIAny> arguments_;
  TVMFFIAny* result_;
  std::vector<Extent> extents_;
  std::optional<Name> first_tensor_;
  DLDevice device_{kDLCPU, 0};
  std::span<char> workspace_;
};

}  // namespace thrust_contrib::ffi
