// The packed functions of matrix products, ours and those that TVM's wheel leaves out.
#include <cmath>
#include <cstdlib>
#include <utility>

#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/gemm/task.h"

namespace thrust_contrib::ffi {
namespace {

using Axis = StridedCopy::Axis;

/// A tensor as a stack of matrices. Transposing and broadcasting change only the strides.
struct Operand {
  Argument tensor;
  std::vector<Axis> batch;
  Axis rows, columns;

  /// A vector is one column.
  Operand(const Argument& from, bool is_vector, bool transposed = false) : tensor(from) {
    const int batch_axes = tensor.ndim() - (is_vector ? 1 : 2);
    if (batch_axes < 0) tensor.require_ndim(is_vector ? 1 : 2);
    const auto axis = [&](int i) { return Axis{tensor.row_length(i), tensor.stride(i)}; };
    for (int i = 0; i < batch_axes; ++i) batch.push_back(axis(i));
    rows = axis(batch_axes);
    columns = is_vector ? Axis{1, 1} : axis(batch_axes + 1);
    if (transposed) std::swap(rows, columns);
  }

  void broadcast_to(const Operand& out) {
    bool fits = batch.size() <= out.batch.size();
    if (fits) batch.insert(batch.begin(), out.batch.size() - batch.size(), {1, 0});
    for (size_t i = 0; fits && i < batch.size(); ++i) {
      if (batch[i].extent == 1) batch[i] = {out.batch[i].extent, 0};
      fits = batch[i].extent == out.batch[i].extent;
    }
    if (fits) return;
    fail(kValueError, tensor.name, " has shape ", describe(tensor.shape),
         ", expected batch axes that broadcast to those of ", describe(out.tensor.shape));
  }

  /// Nothing if BLAS cannot take these strides.
  std::optional<Matrices> matrices() const {
    int64_t count = 1, step = 0;
    for (auto axis = batch.rbegin(); axis != batch.rend(); ++axis) {
      if (count == 1) step = axis->stride;
      if (axis->extent > 1 && (axis->stride != step * count || step < 0)) return std::nullopt;
      count *= axis->extent;
    }
    for (const bool transposed : {false, true}) {
      const Axis along = transposed ? rows : columns, across = transposed ? columns : rows;
      const int64_t width = max<int64_t>(along.extent, 1);
      const int64_t leading = across.extent > 1 && along.extent > 0 ? across.stride : width;
      const bool is_dense = along.extent <= 1 || across.extent == 0 || along.stride == 1;
      if (is_dense && leading >= width && leading <= kMaxRowLength) {
        return Matrices{tensor.data, transposed, leading, count > 1 ? step : 0};
      }
    }
    return std::nullopt;
  }

  template <class Context>
  Matrices matrices_or_copy(Context& context) const {
    if (const auto direct = matrices()) return *direct;
    std::vector<Axis> walk = batch;
    walk.insert(walk.end(), {rows, columns});
    int64_t size = 1;
    for (const Axis& axis : walk) size *= axis.extent;
    char* dense = context.take(size * tensor.type.bytes);
    if (size > 0) copy(context, StridedCopy(tensor.data, dense, tensor.type.bytes, walk));
    return {dense, false, max<int64_t>(columns.extent, 1), rows.extent * columns.extent};
  }
};

void product(Call& call) {
  const bool is_gemv = call.expects("x");
  Operand a(call.strided_input("a"), false, call.flag("transpose_a"));
  Operand b(call.strided_input(is_gemv ? "x" : "b"), is_gemv, !is_gemv && call.flag("transpose_b"));
  const Operand c(call.strided_output(is_gemv ? "y" : "c"), is_gemv);
  const bool is_wide_out = c.tensor.type == kFloat32 || c.tensor.type == kInt32;
  const bool is_int8 = a.tensor.type == DType{DType::kSigned, 1} && is_wide_out;
  if (!is_int8) a.tensor.require_float();
  b.tensor.require_type_of(a.tensor);
  if (!is_int8 && (a.tensor.type.bytes != 2 || !(c.tensor.type == kFloat32))) {
    c.tensor.require_type_of(a.tensor);
  }
  const int64_t m = a.rows.extent, k = a.columns.extent, n = b.columns.extent;
  if (b.rows.extent != k || c.rows.extent != m || c.columns.extent != n) {
    fail(kValueError, "a, ", b.tensor.name, " and ", c.tensor.name, " are ", m, " x ", k, ", ",
         b.rows.extent, " x ", n, " and ", c.rows.extent, " x ", c.columns.extent,
         " after any transposes, expected m x k, k x n and m x n");
  }
  a.broadcast_to(c);
  b.broadcast_to(c);
  const int64_t batch = c.tensor.extent(0, c.batch.size());
  const std::optional<Matrices> out = c.matrices();
  const bool is_writable = out && !out->is_transposed && batch <= kMaxRowLength &&
                           (batch <= 1 || out->batch_stride >= (m - 1) * out->leading + n);
  if (!is_writable && c.tensor.size() > 0) {
    fail(kValueError, c.tensor.name, " of shape ", describe(c.tensor.shape),
         " has other strides, expected contiguous rows in evenly spaced matrices");
  }
  const double alpha = call.has("alpha") ? call.real("alpha") : 1;
  const double beta = call.has("beta") ? call.real("beta") : 0;
  for (const double factor : {alpha, beta}) {
    if (c.tensor.type == kInt32 && !(std::abs(factor) < 0x1p31 && factor == std::trunc(factor))) {
      fail(kValueError, "alpha or beta is ", factor, ", expected an integer for an int32 output");
    }
  }
  call.run([&](auto& context) {
    if (c.tensor.size() == 0) return;
    gemm(context, {a.matrices_or_copy(context), b.matrices_or_copy(context), *out, a.tensor.type,
                   c.tensor.type, batch, m, n, k, alpha, beta});
  });
}

Function matrix_product(std::string name, bool defers) {
  return {std::move(name), "a, b, c, transpose_a, transpose_b[, alpha[, beta[, workspace]]]",
          product, defers};
}

const Define kFunctions{
    matrix_product(ours("math.gemm"), false),
    {ours("math.gemv"), "a, x, y, transpose_a[, alpha[, beta[, workspace]]]", product},
    matrix_product("tvm.contrib.cublas.matmul", true),
    matrix_product("tvm.contrib.cublas.batch_matmul", true),
    matrix_product("tvm.contrib.cblas.matmul", true),
    matrix_product("tvm.contrib.cblas.batch_matmul", true),
    matrix_product("tvm.contrib.cblas.batch_matmul_iterative", true),
};

}  // namespace
}  // namespace thrust_contrib::ffi
