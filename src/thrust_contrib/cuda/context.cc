#include "thrust_contrib/cuda/context.h"

#include <dlfcn.h>

#include <map>
#include <mutex>

#include "thrust_contrib/core/error.h"
#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda {
namespace {

/// What kernels may declare statically beside their dynamic shared memory.
constexpr int64_t kStaticSharedBytes = 3072;

/// The pool keeps this much between calls, so that steady use never waits for the driver.
constexpr uint64_t kPoolKeepsBytes = uint64_t{1} << 30;

int attribute(cudaDeviceAttr which, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, device), "asking about the device");
  return value;
}

/// Selecting a device creates a context on it. So the thread's old context is put back through the
/// driver, which can also say that it had none.
struct Driver {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  int (*get_context)(void**) = reinterpret_cast<int (*)(void**)>(dlsym(library, "cuCtxGetCurrent"));
  int (*set_context)(void*) = reinterpret_cast<int (*)(void*)>(dlsym(library, "cuCtxSetCurrent"));
};

/// For use after a runtime call has succeeded, which shows that there is a driver.
const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

/// Some virtual GPUs have none.
bool has_pools(int device) {
  return tuning::uses_pools && attribute(cudaDevAttrMemoryPoolsSupported, device);
}

/// A pool of our own, since the default one's settings belong to the application.
cudaMemPool_t pool_of(int device) {
  static std::mutex mutex;
  static std::map<int, cudaMemPool_t> pools;
  const std::lock_guard lock(mutex);
  cudaMemPool_t& pool = pools[device];
  if (pool != nullptr) return pool;

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  const RelaxedCapture relaxed;
  check(cudaMemPoolCreate(&pool, &properties), "creating the scratch pool");
  uint64_t keep = kPoolKeepsBytes;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep),
        "creating the scratch pool");
  return pool;
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  fail(status == cudaErrorMemoryAllocation ? kMemoryError : kRuntimeError, "CUDA failed while ",
       doing, ": ", cudaGetErrorString(status));
}

int device_count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();
  return 0;
}

Context::Context(int device, void* stream, std::span<char> workspace)
    : Scratch(workspace),
      device_(device),
      stream_(static_cast<cudaStream_t>(stream)),
      multiprocessors_(attribute(cudaDevAttrMultiProcessorCount, device)),
      shared_bytes_(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device)) {
  void* context = nullptr;
  int current = 0;
  driver().get_context(&context);
  if (context != nullptr) check(cudaGetDevice(&current), "asking for the current device");
  if (context != nullptr && current == device) return;
  check(cudaSetDevice(device), "selecting the tensors' device");
  previous_context_ = context;
}

Context::~Context() {
  if (!allocated_.empty() && has_pools(device_)) {
    for (void* memory : allocated_) cudaFreeAsync(memory, stream_);
  } else if (!allocated_.empty()) {
    cudaStreamSynchronize(stream_);
    for (void* memory : allocated_) cudaFree(memory);
  }
  if (previous_context_) driver().set_context(*previous_context_);
}

int64_t Context::cache_bytes() const { return attribute(cudaDevAttrL2CacheSize, device_); }

int64_t Context::shared_bytes() const {
  return min<int64_t>(shared_bytes_, tuning::shared_bytes) - kStaticSharedBytes;
}

bool Context::is_underfilled_by(int64_t elements) const {
  return elements < multiprocessors_ * tuning::latency_elements_per_sm;
}

void* Context::borrow(size_t bytes) { return lender ? (*lender)(bytes, device_) : nullptr; }

void* Context::allocate(size_t bytes) {
  constexpr const char* kDoing = "allocating scratch memory";
  void* memory = nullptr;
  if (has_pools(device_)) {
    check(cudaMallocFromPoolAsync(&memory, bytes, pool_of(device_), stream_), kDoing);
    return memory;
  }
  cudaStreamCaptureStatus capture;
  check(cudaStreamIsCapturing(stream_, &capture), kDoing);
  if (capture != cudaStreamCaptureStatusNone) {
    fail(kValueError,
         "workspace is too small, expected all the scratch that a captured call needs: ",
         "this GPU has no stream-ordered allocator");
  }
  check(cudaMalloc(&memory, bytes), kDoing);
  return memory;
}

}  // namespace thrust_contrib::cuda
