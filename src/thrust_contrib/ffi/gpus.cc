// What the Python package asks about the build and its GPUs, and its own few uses of one.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/container/tuple.h>
#include <tvm/ffi/function.h>

#include <list>

#include "thrust_contrib/ffi/call.h"

namespace thrust_contrib::ffi {
namespace {

namespace tf = tvm::ffi;

#ifdef TC_WITH_CUDA
tf::String cuda_build() { return TC_CUDA_BUILD; }

/// Each one's name and compute capability, and whether the driver can compile our PTX for it.
/// Creates no context.
tf::Array<tf::Tuple<tf::String, int, bool>> gpus() {
  int count = 0, driver = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) count = 0, cudaGetLastError();
  cudaDriverGetVersion(&driver);
  tf::Array<tf::Tuple<tf::String, int, bool>> all;
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp gpu;
    cuda::check(cudaGetDeviceProperties(&gpu, device), "asking about the device");
    all.push_back(tf::Tuple<tf::String, int, bool>(tf::String(gpu.name), 10 * gpu.major + gpu.minor,
                                                   driver >= CUDART_VERSION));
  }
  return all;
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
tf::Array<Any> gpus() { return {}; }
#endif

}  // namespace
}  // namespace thrust_contrib::ffi

TVM_FFI_DLL_EXPORT_TYPED_FUNC(cuda_build, thrust_contrib::ffi::cuda_build)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(gpus, thrust_contrib::ffi::gpus)
#ifdef TC_WITH_CUDA
TVM_FFI_DLL_EXPORT_TYPED_FUNC(synchronize, thrust_contrib::ffi::synchronize)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(gpu_caller, thrust_contrib::ffi::gpu_caller)
#endif
