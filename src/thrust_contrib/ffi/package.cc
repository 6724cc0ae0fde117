// Private helpers of the Python package and its tests. They are not global functions.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>

#include <memory>

#include "thrust_contrib/ffi/call.h"
#ifdef TC_WITH_CUDA
#include "thrust_contrib/cuda/tuning.h"
#endif

namespace thrust_contrib::ffi {
namespace {

namespace tf = tvm::ffi;

/// A tensor over memory that the caller keeps alive, for arrays that DLPack will not export.
tf::Tensor view(int64_t address, tf::String type_name, int device_type, int device_id, tf::Shape shape,
                tf::Shape strides) {
  // tvm-ffi has no names for the complex types.
  const DLDataType type = type_name == "complex64"    ? DLDataType{kDLComplex, 64, 1}
                          : type_name == "complex128" ? DLDataType{kDLComplex, 128, 1}
                                                      : tf::StringToDLDataType(type_name);
  struct Owner {
    DLManagedTensor managed;
    tf::Shape shape, strides;
  };
  auto* owner = new Owner{{}, shape, strides};
  owner->managed = {{reinterpret_cast<void*>(address),
                     {static_cast<DLDeviceType>(device_type), device_id},
                     static_cast<int32_t>(shape.size()),
                     type,
                     const_cast<int64_t*>(owner->shape.data()),
                     const_cast<int64_t*>(owner->strides.data()),
                     0},
                    owner,
                    [](DLManagedTensor* self) { delete static_cast<Owner*>(self->manager_ctx); }};
  return tf::Tensor::FromDLPack(&owner->managed);
}

#ifdef TC_WITH_CUDA
tf::String cuda_build() { return TC_CUDA_BUILD; }

int cuda_device_count() { return cuda::device_count(); }

/// Sets a threshold, and returns what it was. No call may be running.
int64_t override_tuning(const std::string& name, int64_t value) {
#define TC_FIELD(field, initial) \
  if (name == #field) return std::exchange(cuda::tuning.field, value);
  TC_CUDA_TUNING(TC_FIELD)
#undef TC_FIELD
  TVM_FFI_THROW(KeyError) << name;
}

void synchronize(int device) {
  try {
    const cuda::Context context(device, TVMFFIEnvGetStream(kDLCUDA, device), {});
    cuda::check(cudaStreamSynchronize(context.stream()), "waiting for the stream");
  } catch (const Error& error) {
    throw tf::Error(error.kind, error.what(), "");
  }
}
#else
tf::String cuda_build() { return ""; }
int cuda_device_count() { return 0; }
int64_t override_tuning(const std::string&, int64_t value) { return value; }
void synchronize(int) {}
#endif

}  // namespace
}  // namespace thrust_contrib::ffi

TVM_FFI_DLL_EXPORT_TYPED_FUNC(view, thrust_contrib::ffi::view)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(cuda_build, thrust_contrib::ffi::cuda_build)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(cuda_device_count, thrust_contrib::ffi::cuda_device_count)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(override_tuning, thrust_contrib::ffi::override_tuning)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(synchronize, thrust_contrib::ffi::synchronize)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(thread_count, thrust_contrib::cpu::thread_count)
