// Strided copies: transposes, and the staging of other axes into rows.
#include "thrust_contrib/core/tensor.h"
#include "thrust_contrib/cuda/launch.cuh"

namespace thrust_contrib::cuda {
namespace {

constexpr int kThreads = 256;

/// For a source that is densest along the destination's last axis, so that both sides coalesce.
template <class Unit, class Index>
__global__ void __launch_bounds__(kThreads)
    gather_kernel(const __grid_constant__ StridedCopy task, int64_t size) {
  begin_kernel();
  const int64_t first = blockIdx.x * int64_t{kThreads * kLoadsInFlight} + threadIdx.x;
  Index rest[kLoadsInFlight];
  int64_t offsets[kLoadsInFlight] = {};
  for (int i = 0; i < kLoadsInFlight; ++i) rest[i] = min(first + i * kThreads, size - 1);
  for (int axis = task.ndim - 1; axis > 0; --axis) {
    const Index extent = task.axes[axis].extent;
    for (int i = 0; i < kLoadsInFlight; ++i) {
      offsets[i] += static_cast<int64_t>(rest[i] % extent) * task.axes[axis].stride;
      rest[i] /= extent;
    }
  }
  Unit units[kLoadsInFlight];
  for (int i = 0; i < kLoadsInFlight; ++i) {
    const int64_t offset = offsets[i] + static_cast<int64_t>(rest[i]) * task.axes[0].stride;
    units[i] = reinterpret_cast<const Unit*>(task.from)[offset];
  }
  for (int i = 0; i < kLoadsInFlight; ++i) {
    if (first + i * kThreads < size)
      reinterpret_cast<Unit*>(task.to)[first + i * kThreads] = units[i];
  }
}

template <class Unit>
constexpr int kTileBits = sizeof(Unit) > 4 ? 10 : 12;

/// A tile spans 2^`x_bits` along the destination's last axis, and the rest of its size along
/// `y_axis`, where the source is densest. It is read along y and written along x.
template <class Unit>
__global__ void __launch_bounds__(kThreads)
    transpose_kernel(const __grid_constant__ StridedCopy task, int y_axis, int x_bits) {
  begin_kernel();
  constexpr uint32_t kTile = 1 << kTileBits<Unit>, kItems = kTile / kThreads;
  __shared__ Unit tile[kTile + kTile / 2];
  const int x_axis = task.ndim - 1, y_bits = kTileBits<Unit> - x_bits;

  const Unit* from = reinterpret_cast<const Unit*>(task.from);
  Unit* to = reinterpret_cast<Unit*>(task.to);
  int64_t to_stride = 1, to_y_stride = 0;
  uint32_t rest = blockIdx.x, width = 0, height = 0;
  for (int axis = x_axis; axis >= 0; --axis) {
    const auto [extent, stride] = task.axes[axis];
    const int bits = axis == x_axis ? x_bits : axis == y_axis ? y_bits : 0;
    const uint32_t steps = ((extent - 1) >> bits) + 1;
    const int64_t start = int64_t{rest % steps} << bits;
    rest /= steps;
    from += start * stride;
    to += start * to_stride;
    if (axis == x_axis) width = min<int64_t>(extent - start, 1 << bits);
    if (axis == y_axis) height = min<int64_t>(extent - start, 1 << bits), to_y_stride = to_stride;
    to_stride *= extent;
  }

  const int64_t x_stride = task.axes[x_axis].stride, y_stride = task.axes[y_axis].stride;
  const auto cell = [&](uint32_t x, uint32_t y) -> Unit& { return tile[(y << x_bits) + y + x]; };
  Unit units[kItems];
  const auto along_y = [&](auto f) {
#pragma unroll
    for (uint32_t i = 0; i < kItems; ++i) {
      const uint32_t slot = i * kThreads + threadIdx.x, x = slot >> y_bits,
                     y = slot - (x << y_bits);
      if (x < width && y < height) f(units[i], x, y);
    }
  };
  along_y([&](Unit& unit, uint32_t x, uint32_t y) { unit = from[x * x_stride + y * y_stride]; });
  along_y([&](Unit& unit, uint32_t x, uint32_t y) { cell(x, y) = unit; });
  __syncthreads();
#pragma unroll
  for (uint32_t i = 0; i < kItems; ++i) {
    const uint32_t slot = i * kThreads + threadIdx.x, y = slot >> x_bits, x = slot - (y << x_bits);
    if (x < width && y < height) to[y * to_y_stride + x] = cell(x, y);
  }
}

template <class Unit>
void run(Context& context, const StridedCopy& task) {
  const int64_t size = task.size();
  const int x_axis = task.ndim - 1, y_axis = task.densest_axis();
  const int64_t width = task.axes[x_axis].extent, height = task.axes[y_axis].extent;
  constexpr int kBits = kTileBits<Unit>;
  // Planes much smaller than a tile would leave most threads without work, and stay in cache
  // anyway.
  if (y_axis == x_axis || width * height < 1 << (kBits - 2)) {
    const Grid grid{ceil_div(size, kThreads * kLoadsInFlight), kThreads};
    if (size >> 32 == 0) return launch<gather_kernel<Unit, uint32_t>>(context, grid, task, size);
    return launch<gather_kernel<Unit, uint64_t>>(context, grid, task, size);
  }
  const int x_bits = min(ceil_log2(width), max(kBits / 2, kBits - ceil_log2(height)));
  const int64_t tiles = ceil_div(width, 1 << x_bits) * ceil_div(height, 1 << (kBits - x_bits));
  launch<transpose_kernel<Unit>>(context, {size / (width * height) * tiles, kThreads}, task, y_axis,
                                 x_bits);
}

}  // namespace

void copy(Context& context, const StridedCopy& task) {
  if (task.size() == 0) return;
  with_unit(task.unit_bytes, [&]<class Unit>(Unit) { run<Unit>(context, task); });
}

}  // namespace thrust_contrib::cuda
