#include "thrust_contrib/cuda/context.h"

#include <dlfcn.h>

#include <map>
#include <mutex>

#include "thrust_contrib/core/error.h"
#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda {
namespace {

/// The pool keeps this much between calls, so that steady use never waits for the driver.
constexpr uint64_t kPoolKeepsBytes = uint64_t{1} << 30;

/// The few calls that the runtime has no form of.
struct Driver {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  int (*get_context)(void**) = decltype(get_context)(dlsym(library, "cuCtxGetCurrent"));
  int (*set_context)(void*) = decltype(set_context)(dlsym(library, "cuCtxSetCurrent"));
  int (*context_of)(void*, void**) = decltype(context_of)(dlsym(library, "cuStreamGetCtx"));
  int (*id_of)(void*, uint64_t*) = decltype(id_of)(dlsym(library, "cuCtxGetId"));
};

/// For use after a runtime call has succeeded, which shows that there is a driver.
const Driver& driver() {
  static const Driver loaded;
  return loaded;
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

Context::Context(int device, void* stream, std::span<char> workspace)
    : Scratch(workspace),
      device_(device),
      stream_(static_cast<cudaStream_t>(stream)),
      multiprocessors_(attribute(cudaDevAttrMultiProcessorCount)),
      shared_bytes_(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)) {
  // Selecting a device creates a context on it. So the thread's old context is put back through the
  // driver, which can also say that it had none.
  void* context = nullptr;
  int current = 0;
  driver().get_context(&context);
  if (context != nullptr) check(cudaGetDevice(&current), "asking for the current device");
  if (context != nullptr && current == device) return;
  check(cudaSetDevice(device), "selecting the tensors' device");
  previous_context_ = context;
}

Context::~Context() {
  if (!allocated_.empty() && has_pools()) {
    for (void* memory : allocated_) cudaFreeAsync(memory, stream_);
  } else if (!allocated_.empty()) {
    cudaStreamSynchronize(stream_);
    for (void* memory : allocated_) cudaFree(memory);
  }
  if (previous_context_) driver().set_context(*previous_context_);
}

int Context::attribute(cudaDeviceAttr which) const {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, device_), "asking about the device");
  return value;
}

uint64_t Context::stream_context() const {
  void* context = nullptr;
  uint64_t id = 0;
  if (driver().context_of(stream_, &context) || driver().id_of(context, &id)) {
    fail(kRuntimeError, "CUDA failed while asking for the stream's context");
  }
  return id;
}

int64_t Context::shared_cap() const { return min<int64_t>(shared_bytes_, tuning::shared_bytes); }

/// Some virtual GPUs have none.
bool Context::has_pools() const {
  return tuning::uses_pools && attribute(cudaDevAttrMemoryPoolsSupported);
}

bool Context::is_underfilled_by(int64_t elements) const {
  return elements < multiprocessors_ * tuning::latency_elements_per_sm;
}

void* Context::borrow(size_t bytes) { return lender ? (*lender)(bytes, device_) : nullptr; }

void* Context::allocate(size_t bytes) {
  constexpr const char* kDoing = "allocating scratch memory";
  void* memory = nullptr;
  if (has_pools()) {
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
