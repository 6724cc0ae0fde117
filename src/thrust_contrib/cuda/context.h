// One call's device, stream and scratch.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <optional>

#include "thrust_contrib/core/scratch.h"

namespace thrust_contrib::cuda {

/// Throws for a failed runtime call, and leaves no error behind for the next one.
void check(cudaError_t status, const char* doing);

/// Allows one-time set-up during a graph capture, which forbids it in the stricter modes.
class RelaxedCapture {
 public:
  RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// Gives memory on a device that stays valid, in stream order, for the current call. Null declines.
using Lender = std::function<void*(size_t bytes, int device)>;

/// Where this thread's calls get scratch before they turn to our own pool.
inline thread_local const Lender* lender = nullptr;

class Context final : public Scratch {
 public:
  /// Makes `device` current until the call returns.
  Context(int device, void* stream, std::span<char> workspace);
  ~Context();

  int device() const { return device_; }
  cudaStream_t stream() const { return stream_; }
  int multiprocessors() const { return multiprocessors_; }

  int attribute(cudaDeviceAttr which) const;

  /// Identifies the CUDA context that the stream belongs to, among all that the process has had.
  uint64_t stream_context() const;

  /// All the shared memory that a block may have.
  int64_t shared_cap() const;

  /// The dynamic part of that, for a kernel that declares up to 3 KiB statically.
  int64_t shared_bytes() const { return shared_cap() - 3072; }

  /// Whether `elements` are too few to fill the GPU, so that each thread should do less.
  bool is_underfilled_by(int64_t elements) const;

 private:
  bool has_pools() const;
  void* allocate(size_t bytes) override;
  void* borrow(size_t bytes) override;

  int device_;
  std::optional<void*> previous_context_;  ///< Set if the call had to switch.
  cudaStream_t stream_;
  int multiprocessors_;
  int shared_bytes_;
};

}  // namespace thrust_contrib::cuda
