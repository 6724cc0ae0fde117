// Private helpers of the Python package and its tests. They are not global functions.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>

#include <list>
#include <utility>

#include "thrust_contrib/core/trace.h"
#include "thrust_contrib/core/tunable.h"
#include "thrust_contrib/ffi/call.h"

namespace thrust_contrib::ffi {
namespace {

namespace tf = tvm::ffi;

/// A tensor over memory that the caller keeps alive, for arrays that DLPack will not export.
tf::Tensor view(int64_t address, tf::String type_name, int device_type, int device_id,
                tf::Shape shape, tf::Shape strides) {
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

/// Sets a threshold, and returns what it was. No call may be running.
int64_t override_tuning(const std::string& name, int64_t value) {
  const auto found = tunables().find(name);
  if (found != tunables().end()) return std::exchange(*found->second, value);
#ifdef TC_WITH_CUDA
  TVM_FFI_THROW(KeyError) << name;
#else
  return value;  // Tests set CUDA's thresholds whichever device they run on.
#endif
}

/// Calls `work`, and returns what this thread's calls inside it traced.
tf::Array<tf::String> traced(tf::Function work) {
  struct Tracing {
    Tracing() { trace_events = &events; }
    ~Tracing() { trace_events = nullptr; }
    std::vector<std::string> events;
  } tracing;
  work();
  return std::vector<tf::String>(tracing.events.begin(), tracing.events.end());
}

#ifdef TC_WITH_CUDA
tf::String cuda_build() { return TC_CUDA_BUILD; }

int cuda_device_count() { return cuda::device_count(); }

tf::String cuda_device_name(int device) {
  cudaDeviceProp properties;
  cuda::check(cudaGetDeviceProperties(&properties, device), "asking about the device");
  return properties.name;
}

void synchronize(int device) {
  const cuda::Context context(device, TVMFFIEnvGetStream(kDLCUDA, device), {});
  cuda::check(cudaStreamSynchronize(context.stream()), "waiting for the stream");
}

/// Calls `arguments[0]` on GPU copies of the contiguous host tensors among the rest, and copies
/// them back. The self-check needs this, since tvm-ffi alone cannot allocate on a GPU.
void call_on_gpu(tf::PackedArgs arguments, tf::Any* result) {
  cuda::Context context(0, TVMFFIEnvGetStream(kDLCUDA, 0), {});
  std::vector<tf::AnyView> forwarded(arguments.data() + 1, arguments.data() + arguments.size());
  std::list<std::pair<DLTensor, void*>> copies;
  const auto transfer = [&](void* to, const void* from, const DLTensor& tensor) {
    cuda::check(
        cudaMemcpyAsync(to, from, tf::GetDataSize(tensor), cudaMemcpyDefault, context.stream()),
        "copying a tensor");
  };
  for (tf::AnyView& argument : forwarded) {
    const auto host = argument.try_cast<DLTensor*>();
    if (!host) continue;
    auto& [copy, original] = copies.emplace_back(**host, (*host)->data);
    copy.data = context.take(tf::GetDataSize(copy));
    copy.device = {kDLCUDA, 0};
    transfer(copy.data, original, copy);
    argument = &copy;
  }
  arguments[0].cast<tf::Function>().CallPacked(forwarded.data(), forwarded.size(), result);
  for (const auto& [copy, original] : copies) transfer(original, copy.data, copy);
  synchronize(0);
}

tf::Function gpu_caller() { return tf::Function::FromPacked(call_on_gpu); }
#else
tf::String cuda_build() { return ""; }
int cuda_device_count() { return 0; }
#endif

}  // namespace
}  // namespace thrust_contrib::ffi

TVM_FFI_DLL_EXPORT_TYPED_FUNC(view, thrust_contrib::ffi::view)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(cuda_build, thrust_contrib::ffi::cuda_build)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(cuda_device_count, thrust_contrib::ffi::cuda_device_count)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(override_tuning, thrust_contrib::ffi::override_tuning)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(traced, thrust_contrib::ffi::traced)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(thread_count, thrust_contrib::cpu::thread_count)
#ifdef TC_WITH_CUDA
TVM_FFI_DLL_EXPORT_TYPED_FUNC(cuda_device_name, thrust_contrib::ffi::cuda_device_name)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(synchronize, thrust_contrib::ffi::synchronize)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(gpu_caller, thrust_contrib::ffi::gpu_caller)
#endif
