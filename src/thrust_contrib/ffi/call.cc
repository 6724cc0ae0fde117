#include "thrust_contrib/ffi/call.h"

#include <tvm/ffi/container/array.h>

#include <algorithm>

namespace thrust_contrib::ffi {
namespace {

DType classify(DLDataType type) {
  const int bits = type.bits * type.lanes, bytes = bits / 8;
  if (type.lanes == 1) {
    // TVM before 0.23 calls its bool a one-bit integer, and stores it in a byte.
    if ((type.code == kDLBool && bits == 8) || (type.code == kDLUInt && bits == 1)) {
      return {DType::kBool, 1};
    }
    if (bits == 8 || bits == 16 || bits == 32 || bits == 64) {
      if (type.code == kDLInt) return {DType::kSigned, bytes};
      if (type.code == kDLUInt) return {DType::kUnsigned, bytes};
      if (type.code == kDLFloat && bits >= 16) return {DType::kFloat, bytes};
      if (type.code == kDLBfloat && bits == 16) return {DType::kBrainFloat, bytes};
    }
  }
  return {DType::kOpaque, bits % 8 == 0 ? bytes : 0};
}

std::string describe(DLDevice device) {
  if (device.device_type == kDLCPU) return "cpu";
  if (device.device_type == kDLCUDA) return "cuda:" + std::to_string(device.device_id);
  return "DLPack device type " + std::to_string(device.device_type);
}

/// Pinned memory counts as the CPU's, and managed memory as its GPU's.
DLDevice home_of(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return {kDLCPU, 0};
  return device.device_type == kDLCUDAManaged ? DLDevice{kDLCUDA, device.device_id} : device;
}

bool is_served(DLDevice home) {
#ifdef TC_WITH_CUDA
  if (home.device_type == kDLCUDA) return true;
#endif
  return home.device_type == kDLCPU;
}

}  // namespace

bool has_foreign_tensor(std::span<const AnyView> arguments) {
  return std::ranges::any_of(arguments, [](AnyView argument) {
    const auto tensor = argument.try_cast<DLTensor*>();
    return tensor && !is_served(home_of((*tensor)->device));
  });
}

Argument Call::tensor(AnyView value, Name name, bool is_written) {
  const DLTensor* raw = cast<DLTensor*>(value, name, "a tensor");
  require_device(raw->device, name);
  const uintptr_t address = reinterpret_cast<uintptr_t>(raw->data) + raw->byte_offset;
  const Argument tensor{{reinterpret_cast<char*>(address), classify(raw->dtype),
                         Shape(raw->shape, raw->ndim), raw->strides},
                        name,
                        raw->dtype};
  tensor.require_type(tensor.type.bytes > 0, "a type of a whole number of bytes");

  // Far beyond any memory, and small enough that no size or offset can overflow.
  constexpr int64_t kMaxElements = int64_t{1} << 48;
  int64_t size = 1;
  for (int64_t extent : tensor.shape) {
    if (extent < 0 || __builtin_mul_overflow(size, max<int64_t>(extent, 1), &size) ||
        size > kMaxElements) {
      fail(kValueError, name, " has shape ", describe(tensor.shape), ", expected a possible size");
    }
  }
  if (tensor.size() == 0) return tensor;
  if (raw->data == nullptr) fail(kValueError, name, " has a null address, expected memory");
  if (tensor.type.kind != DType::kOpaque && address % tensor.type.bytes != 0) {
    fail(kValueError, name, " is misaligned by ", address % tensor.type.bytes,
         " bytes, expected an address that is a multiple of ", tensor.type.bytes);
  }

  Extent extent{name, address, address + tensor.type.bytes, is_written};
  for (int axis = 0; axis < tensor.ndim(); ++axis) {
    const uintptr_t step = static_cast<uintptr_t>(tensor.stride(axis)) * tensor.type.bytes;
    (tensor.stride(axis) < 0 ? extent.begin : extent.end) += (tensor.shape[axis] - 1) * step;
  }
  if (extents_.empty()) extents_.reserve(8);
  extents_.push_back(extent);
  return tensor;
}

void Call::require_device(DLDevice device, Name name) {
  device = home_of(device);
  if (!is_served(device)) {
    fail(kValueError, name, " is on ", describe(device), ", expected cpu",
         device.device_type != kDLCUDA
             ? " or cuda"
             : ": tvm-thrust was built without CUDA. Reinstall it with nvcc on PATH and "
               "TVM_THRUST_CUDA=ON");
  }
  if (!first_tensor_) {
    first_tensor_ = name;
    device_ = device;
  } else if (device.device_type != device_.device_type || device.device_id != device_.device_id) {
    fail(kValueError, name, " is on ", describe(device), ", expected ", describe(device_), " like ",
         *first_tensor_);
  }
}

void Call::require_no_overlap() const {
  for (const Extent& written : extents_) {
    if (!written.is_written) continue;
    for (const Extent& other : extents_) {
      if (&other != &written && written.begin < other.end && other.begin < written.end) {
        fail(kValueError, written.name, " overlaps ", other.name, ", expected separate memory");
      }
    }
  }
}

AnyView Call::operator[](const char* name) const {
  const int count = static_cast<int>(arguments_.size());
  const int position = parameters_.position(name, count);
  return position < count ? arguments_[position] : AnyView();
}

std::span<const AnyView> Call::repeated() const {
  const auto run =
      arguments_.subspan(parameters_.run_start(), parameters_.run_length(arguments_.size()));
  const auto* list = run.size() == 1 ? run[0].as<tvm::ffi::ArrayObj>() : nullptr;
  return list ? std::span(reinterpret_cast<const AnyView*>(list->begin()), list->size()) : run;
}

Argument Call::input(const char* name) {
  const Argument argument = strided_input(name);
  argument.require_contiguous();
  return argument;
}

Argument Call::output(const char* name) {
  const Argument argument = strided_output(name);
  argument.require_contiguous();
  return argument;
}

std::optional<Argument> Call::optional_output(const char* name) {
  return has(name) ? std::optional(output(name)) : std::nullopt;
}

std::span<char> Call::workspace() {
  const std::optional<Argument> argument = optional_output("workspace");
  return argument ? std::span(argument->data, argument->bytes()) : std::span<char>();
}

bool Call::allow_in_place(const Argument& input, const Argument& output) {
  if (input.data != output.data || input.bytes() != output.bytes() || !input.is_contiguous()) {
    return false;
  }
  std::erase_if(extents_,
                [&](const Extent& extent) { return extent.name.text == input.name.text; });
  return true;
}

int Call::axis(AnyView value, const Argument& tensor) const {
  tensor.require_some_axis();
  const int64_t axis = cast<int64_t>(value, "axis", "an int"), ndim = tensor.ndim();
  if (axis < -ndim || axis >= ndim) {
    fail(kValueError, "axis is ", axis, ", expected ", -ndim, " to ", ndim - 1, " for ",
         tensor.name, " of shape ", describe(tensor.shape));
  }
  return static_cast<int>(axis < 0 ? axis + ndim : axis);
}

}  // namespace thrust_contrib::ffi
