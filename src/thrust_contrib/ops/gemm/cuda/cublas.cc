// Matrix products through cuBLAS. Its few entry points are declared here, so that the build needs
// no cuBLAS headers.
#include <library_types.h>

#include <map>
#include <mutex>

#include "thrust_contrib/core/error.h"
#include "thrust_contrib/cuda/context.h"
#include "thrust_contrib/ops/gemm/loader.h"
#include "thrust_contrib/ops/gemm/task.h"

namespace thrust_contrib::cuda {
namespace {

constexpr int kCompute32F = 68, kCompute64F = 70, kCompute32I = 72, kDefaultAlgorithm = -1;
constexpr int kNoReducedPrecisionReduction = 16, kAllocationFailed = 3;

/// What NVIDIA recommends for Hopper.
constexpr int64_t kWorkspaceBytes = 32 << 20;

struct Cublas {
  Cublas() {
    const LoadedLibrary library("TVM_THRUST_CUBLAS",
                                {"libcublas.so.13", "nvidia/cu13/lib/libcublas.so.13",
                                 "libcublas.so.12", "nvidia/cublas/lib/libcublas.so.12"},
                                "Matrix products on CUDA need cuBLAS: pip install nvidia-cublas");
    library.bind(create, {"cublasCreate_v2"});
    library.bind(set_math_mode, {"cublasSetMathMode"});
    library.bind(set_stream, {"cublasSetStream_v2"});
    library.bind(set_workspace, {"cublasSetWorkspace_v2"});
    library.bind(status_string, {"cublasGetStatusString"});
    library.bind(gemm, {"cublasGemmStridedBatchedEx"});
  }

  void require(int status) const {
    if (status == 0) return;
    fail(status == kAllocationFailed ? kMemoryError : kRuntimeError,
         "cuBLAS failed: ", status_string(status));
  }

  int (*create)(void**);
  int (*set_math_mode)(void*, int);
  int (*set_stream)(void*, cudaStream_t);
  int (*set_workspace)(void*, void*, size_t);
  const char* (*status_string)(int);
  int (*gemm)(void*, int, int, int, int, int, const void*, const void*, int, int, long long,
              const void*, int, int, long long, const void*, const void*, int, int, long long, int,
              int, int);
};

int cuda_type(DType type) {
  if (type.is_integer()) return type.bytes == 1 ? CUDA_R_8I : CUDA_R_32I;
  if (type.bytes == 2) return type.kind == DType::kFloat ? CUDA_R_16F : CUDA_R_16BF;
  return type.bytes == 4 ? CUDA_R_32F : CUDA_R_64F;
}

}  // namespace

void gemm(Context& context, const GemmTask& task) {
  static const Cublas cublas;
  // One handle per device serves every stream, since each call brings its own workspace.
  static std::mutex mutex;
  static std::map<int, void*> handles;
  char* workspace = context.take(kWorkspaceBytes + 256);
  workspace += -reinterpret_cast<uintptr_t>(workspace) % 256;

  const std::lock_guard lock(mutex);
  void*& handle = handles[context.device()];
  if (handle == nullptr) {
    const RelaxedCapture relaxed;
    void* created = nullptr;
    cublas.require(cublas.create(&created));
    cublas.require(cublas.set_math_mode(created, kNoReducedPrecisionReduction));
    handle = created;
  }
  cublas.require(cublas.set_stream(handle, context.stream()));
  cublas.require(cublas.set_workspace(handle, workspace, kWorkspaceBytes));

  // cuBLAS is column-major, so it is asked for the transpose: b times a.
  const auto multiply = [&]<class Sum>(Sum, int compute_type) {
    const Sum alpha = task.alpha, beta = task.beta;
    const int type = cuda_type(task.type);
    cublas.require(cublas.gemm(
        handle, task.b.is_transposed, task.a.is_transposed, task.n, task.m, task.k, &alpha,
        task.b.data, type, task.b.leading, task.b.batch_stride, task.a.data, type, task.a.leading,
        task.a.batch_stride, &beta, task.c.data, cuda_type(task.out_type), task.c.leading,
        task.c.batch_stride, task.batch, compute_type, kDefaultAlgorithm));
  };
  if (task.out_type == kInt32) return multiply(int32_t{}, kCompute32I);
  task.type == kFloat64 ? multiply(0.0, kCompute64F) : multiply(0.0f, kCompute32F);
}

}  // namespace thrust_contrib::cuda
