// Matrix products through OpenBLAS.
#include <sys/mman.h>

#include <utility>

#include "thrust_contrib/core/error.h"
#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/convert.h"
#include "thrust_contrib/ops/gemm/loader.h"
#include "thrust_contrib/ops/gemm/task.h"

namespace thrust_contrib::cpu {
namespace {

constexpr int kRowMajor = 101, kNoTranspose = 111;

template <class T>
using Gemm = void(int, int, int, int, int, int, T, const T*, int, const T*, int, T, T*, int);

/// OpenBLAS ends the process when it cannot get memory, so that much is asked for first.
void require_room(size_t mebibytes) {
  void* room = mmap(nullptr, mebibytes << 20, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (room == MAP_FAILED) fail(kMemoryError, "could not allocate ", mebibytes, " MiB for OpenBLAS");
  munmap(room, mebibytes << 20);
}

struct OpenBlas {
  OpenBlas() {
    // Loading maps the code, and starts up to 64 threads, each with a buffer and a stack.
    const auto before_opening = [this](const std::string& path) {
      buffer_mib = path.find("scipy_openblas") != path.npos ? 32 : 128;
      require_room(40 + min(threads_by("OPENBLAS_NUM_THREADS"), 64) * (buffer_mib + 9));
    };
    const LoadedLibrary library("TVM_THRUST_OPENBLAS",
                                {"scipy_openblas32/lib/libscipy_openblas.so", "libopenblas.so.0"},
                                "Matrix products on the CPU need OpenBLAS: pip install "
                                "scipy-openblas32 (the extra [blas])",
                                before_opening);
    library.bind(sgemm, {"scipy_cblas_sgemm", "cblas_sgemm"});
    library.bind(dgemm, {"scipy_cblas_dgemm", "cblas_dgemm"});
  }

  Gemm<float>* sgemm;
  Gemm<double>* dgemm;
  size_t buffer_mib;
};

template <class T>
void multiply(const OpenBlas& blas, Gemm<T>* function, const GemmTask& task) {
  require_room(blas.buffer_mib + 2);  // The calling thread's buffer, and a table of jobs.
  const auto at = [](const Matrices& stack, int64_t i) {
    return static_cast<T*>(const_cast<void*>(stack.data)) + i * stack.batch_stride;
  };
  for (int64_t i = 0; i < task.batch; ++i) {
    function(kRowMajor, kNoTranspose + task.a.is_transposed, kNoTranspose + task.b.is_transposed,
             task.m, task.n, task.k, task.alpha, at(task.a, i), task.a.leading, at(task.b, i),
             task.b.leading, task.beta, at(task.c, i), task.c.leading);
  }
}

/// A float32 copy of a stack of `rows` x `columns` matrices, in the same order.
struct Widened {
  Widened(Context& context, const Matrices& from, DType type, int64_t batch, int64_t rows,
          int64_t columns)
      : from(from),
        type(type),
        batch(from.batch_stride == 0 ? 1 : batch),
        lines(from.is_transposed ? columns : rows),
        width(from.is_transposed ? rows : columns),
        data(context.take<float>(this->batch * lines * width)) {}

  Matrices matrices() const {
    return {data, from.is_transposed, max<int64_t>(width, 1), batch > 1 ? lines * width : 0};
  }

  void load() const {
    for (int64_t i = 0; i < batch * lines; ++i)
      widen(from.data, type, start(i), width, data + i * width);
  }

  void store() const {
    for (int64_t i = 0; i < batch * lines; ++i) {
      narrow(data + i * width, width, const_cast<void*>(from.data), type, start(i));
    }
  }

  int64_t start(int64_t i) const {
    return i / lines * from.batch_stride + i % lines * from.leading;
  }

  Matrices from;
  DType type;
  int64_t batch, lines, width;
  float* data;
};

/// BLAS has no integers. `Sum` is float, or unsigned so that it wraps.
template <class Sum>
void multiply_int8(const GemmTask& task) {
  const auto offset = [](const Matrices& stack, int64_t i, int64_t row, int64_t column) {
    if (stack.is_transposed) std::swap(row, column);
    return i * stack.batch_stride + row * stack.leading + column;
  };
  const auto factor = [](double value) {
    return std::is_integral_v<Sum> ? Sum(static_cast<int32_t>(value)) : Sum(value);
  };
  const auto *a = static_cast<const int8_t*>(task.a.data),
             *b = static_cast<const int8_t*>(task.b.data);
  const int64_t rows = task.batch * task.m;
  parallel_for(workers_for(rows * task.n * task.k), rows, [&](int64_t line, int) {
    const int64_t i = line / task.m, row = line % task.m;
    Sum* c = static_cast<Sum*>(const_cast<void*>(task.c.data)) + offset(task.c, i, row, 0);
    for (int64_t column = 0; column < task.n; ++column) {
      int64_t sum = 0;
      for (int64_t j = 0; j < task.k; ++j) {
        sum += a[offset(task.a, i, row, j)] * b[offset(task.b, i, j, column)];
      }
      c[column] = factor(task.alpha) * Sum(sum) + (task.beta ? factor(task.beta) * c[column] : 0);
    }
  });
}

}  // namespace

void gemm(Context& context, const GemmTask& task) {
  if (task.out_type == kInt32) return multiply_int8<uint32_t>(task);
  if (task.type.is_integer()) return multiply_int8<float>(task);
  static const OpenBlas blas;
  if (task.type == kFloat64) return multiply(blas, blas.dgemm, task);
  if (task.type == kFloat32) return multiply(blas, blas.sgemm, task);

  const Widened a(context, task.a, task.type, task.batch, task.m, task.k);
  const Widened b(context, task.b, task.type, task.batch, task.k, task.n);
  const Widened c(context, task.c, task.out_type, task.batch, task.m, task.n);
  a.load();
  b.load();
  if (task.beta != 0) c.load();
  GemmTask wide = task;
  wide.a = a.matrices(), wide.b = b.matrices(), wide.c = c.matrices();
  multiply(blas, blas.sgemm, wide);
  c.store();
}

}  // namespace thrust_contrib::cpu
