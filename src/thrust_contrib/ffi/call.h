// One call of a packed function: its arguments as checked values, and the device they are on.
#pragma once

#include <tvm/ffi/any.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>

#include <optional>
#include <span>
#include <vector>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/ffi/argument.h"
#include "thrust_contrib/ffi/parameters.h"
#ifdef TC_WITH_CUDA
#include "thrust_contrib/cuda/context.h"
#endif

namespace thrust_contrib::ffi {

using tvm::ffi::Any;
using tvm::ffi::AnyView;

/// Whether any of the arguments is a tensor on a device that this build has no kernels for.
bool has_foreign_tensor(std::span<const AnyView> arguments);

/// Arguments are read by their names in the function's parameter list.
class Call {
 public:
  Call(const Parameters& parameters, std::span<const AnyView> arguments, Any* result)
      : parameters_(parameters), arguments_(arguments), result_(result) {}

  /// False for `None`, for what was left off the end, and for a name that is not in the list.
  bool has(const char* name) const { return (*this)[name] != nullptr; }

  /// Whether to read `name`: it was given, or the list says that it must be.
  bool expects(const char* name) const { return has(name) || parameters_.is_required(name); }

  /// The arguments that stand for the list's "x_0, ..., x_n", or the items of one list there.
  std::span<const AnyView> repeated() const;

  /// Tensors are contiguous, unless they are read as strided.
  Argument input(const char* name);
  Argument output(const char* name);
  Argument strided_input(const char* name) { return strided_input((*this)[name], name); }
  Argument strided_input(AnyView value, Name name) { return tensor(value, name, false); }
  Argument strided_output(const char* name) { return tensor((*this)[name], name, true); }
  std::optional<Argument> optional_output(const char* name);

  bool flag(const char* name) const { return cast<bool>((*this)[name], name, "a bool"); }
  int64_t integer(const char* name) const { return cast<int64_t>((*this)[name], name, "an int"); }
  double real(const char* name) const { return cast<double>((*this)[name], name, "a number"); }
  std::string text(const char* name) const {
    return cast<std::string>((*this)[name], name, "a string");
  }
  bool is_tensor(const char* name) const { return (*this)[name].try_cast<DLTensor*>().has_value(); }

  /// A number, or a tensor with one element, or with one for each of `shape`.
  template <class T = double>
  Option<T> option(const char* name, Shape shape = {}, bool is_integer = std::is_integral_v<T>) {
    if (!is_tensor(name)) return {is_integer ? T(integer(name)) : T(real(name))};
    const Argument array = input(name);
    if (is_integer) array.require_type(array.type.is_integer(), "an integer");
    array.require_number();
    if (array.size() != 1) array.require_one_for_each(shape);
    return {T{}, array.data, array.type, array.size() == 1};
  }

  /// Whether the two are the very same memory. If so, the caller must read `input` before it
  /// writes.
  bool allow_in_place(const Argument& input, const Argument& output);

  /// An axis of `tensor`; negative ones count from the end.
  int axis(const Argument& tensor) const { return axis((*this)["axis"], tensor); }
  int axis(AnyView value, const Argument& tensor) const;

  void return_integer(int64_t value) const { *result_ = value; }
  void return_argument(const char* name) const { *result_ = (*this)[name]; }

  /// Checks that no output overlaps another argument, then calls `f` with the device's context,
  /// whose scratch starts with the argument called "workspace".
  template <class F>
  void run(F&& f) {
    const std::span<char> scratch = workspace();
    require_no_overlap();
    if (device_.device_type == kDLCPU) {
      cpu::Context context(scratch);
      return f(context);
    }
#ifdef TC_WITH_CUDA
    cuda::Context context(device_.device_id, TVMFFIEnvGetStream(kDLCUDA, device_.device_id),
                          scratch);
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

  /// As tvm-ffi converts, except that a bool is no number.
  template <class T>
  static T cast(AnyView value, Name name, const char* expected) {
    const std::optional<T> result = value.try_cast<T>();
    if (result && (std::is_same_v<T, bool> || !value.as<bool>())) return *result;
    fail(kTypeError, name, " is ", value.GetTypeKey(), ", expected ", expected);
  }

  AnyView operator[](const char* name) const;
  std::span<char> workspace();
  Argument tensor(AnyView value, Name name, bool is_written);
  void require_device(DLDevice device, Name name);
  void require_no_overlap() const;

  const Parameters& parameters_;
  std::span<const AnyView> arguments_;
  Any* result_;
  std::vector<Extent> extents_;
  std::optional<Name> first_tensor_;
  DLDevice device_{kDLCPU, 0};
};

}  // namespace thrust_contrib::ffi
