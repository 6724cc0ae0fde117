// One call of a packed function: its arguments as checked values, and the device they are on.
#pragma once

#include <tvm/ffi/c_api.h>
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

/// Whether any of the arguments is a tensor on a device that this build has no kernels for.
bool has_foreign_tensor(std::span<const TVMFFIAny> arguments);

/// Arguments are read by their names in the function's parameter list.
class Call {
 public:
  Call(const Parameters& parameters, std::span<const TVMFFIAny> arguments, TVMFFIAny* result)
      : parameters_(parameters), arguments_(arguments), result_(result) {}

  /// False for `None`, for what was left off the end, and for a name that is not in the list.
  bool has(const char* name) const { return (*this)[name].type_index != kTVMFFINone; }

  /// Whether to read `name`: it was given, or the list says that it must be.
  bool expects(const char* name) const { return has(name) || parameters_.is_required(name); }

  /// The arguments that stand for the list's "x_0, ..., x_n", or the items of one list there.
  std::span<const TVMFFIAny> repeated() const;

  /// Tensors are contiguous, unless they are read as strided.
  Argument input(const char* name);
  Argument output(const char* name);
  Argument strided_input(const char* name) { return strided_input((*this)[name], name); }
  Argument strided_input(const TVMFFIAny& value, Name name) { return tensor(value, name, false); }
  Argument strided_output(const char* name) { return tensor((*this)[name], name, true); }
  std::optional<Argument> optional_output(const char* name);

  bool flag(const char* name) const;
  int64_t integer(const char* name) const { return integer((*this)[name], name); }
  double real(const char* name) const;
  std::string text(const char* name) const;
  bool is_tensor(const char* name) const;

  /// A number, or a tensor of one element on the call's device.
  Scalar scalar(const char* name);

  /// Whether the two are the very same memory. If so, the caller must read `input` before it
  /// writes.
  bool allow_in_place(const Argument& input, const Argument& output);

  /// An axis of `tensor`; negative ones count from the end.
  int axis(const Argument& tensor) const { return axis((*this)["axis"], tensor); }
  int axis(const TVMFFIAny& value, const Argument& tensor) const;

  void return_integer(int64_t value) const;
  void return_argument(const char* name) const;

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

  const TVMFFIAny& operator[](const char* name) const;
  static int64_t integer(const TVMFFIAny& value, Name name);
  std::span<char> workspace();
  Argument tensor(const TVMFFIAny& value, Name name, bool is_written);
  void require_device(DLDevice device, Name name);
  void require_no_overlap() const;

  const Parameters& parameters_;
  std::span<const TVMFFIAny> arguments_;
  TVMFFIAny* result_;
  std::vector<Extent> extents_;
  std::optional<Name> first_tensor_;
  DLDevice device_{kDLCPU, 0};
};

}  // namespace thrust_contrib::ffi
