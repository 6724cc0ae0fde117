// Strided copies: transposes, the staging of other axes into rows, and concats of views.
#include <algorithm>
#include <cstdlib>

#include "thrust_contrib/core/tensor.h"
#include "thrust_contrib/cuda/launch.cuh"

namespace thrust_contrib::cuda {
namespace {

constexpr int kCopyThreads = 256;

/// Instead of `begin_kernel`, for a kernel that may not need the previous one's results. If
/// `is_independent`, it works alongside that one, and waits only before it ends.
class KernelScope {
 public:
  __device__ explicit KernelScope(bool is_independent) {
    is_independent ? release_next_kernel() : begin_kernel();
  }
  __device__ ~KernelScope() { begin_kernel(); }
};

/// For a source that is densest along the destination's last axis, so that both sides coalesce.
template <class Unit, class Index>
__global__ void __launch_bounds__(kCopyThreads)
    gather_kernel(const __grid_constant__ StridedCopy task, int64_t size) {
  begin_kernel();
  const int64_t first = blockIdx.x * int64_t{kCopyThreads * kLoadsInFlight} + threadIdx.x;
  Index rest[kLoadsInFlight];
  int64_t offsets[kLoadsInFlight] = {}, to_offsets[kLoadsInFlight] = {};
  for (int i = 0; i < kLoadsInFlight; ++i) rest[i] = min(first + i * kCopyThreads, size - 1);
  for (int axis = task.ndim - 1; axis > 0; --axis) {
    const Index extent = task.axes[axis].extent;
    for (int i = 0; i < kLoadsInFlight; ++i) {
      offsets[i] += static_cast<int64_t>(rest[i] % extent) * task.axes[axis].stride;
      to_offsets[i] += static_cast<int64_t>(rest[i] % extent) * task.axes[axis].to_stride;
      rest[i] /= extent;
    }
  }
  Unit units[kLoadsInFlight];
  for (int i = 0; i < kLoadsInFlight; ++i) {
    const int64_t offset = offsets[i] + static_cast<int64_t>(rest[i]) * task.axes[0].stride;
    units[i] = reinterpret_cast<const Unit*>(task.from)[offset];
  }
  for (int i = 0; i < kLoadsInFlight; ++i) {
    const int64_t offset = to_offsets[i] + static_cast<int64_t>(rest[i]) * task.axes[0].to_stride;
    if (first + i * kCopyThreads < size) reinterpret_cast<Unit*>(task.to)[offset] = units[i];
  }
}

template <class Unit>
constexpr int kTileBits = sizeof(Unit) > 4 ? 10 : 12;

/// A tile spans 2^`x_bits` along the destination's last axis, and the rest of its size along
/// `y_axis`, where the source is densest. It is read along y and written along x.
template <class Unit>
__global__ void __launch_bounds__(kCopyThreads)
    transpose_kernel(const __grid_constant__ StridedCopy task, int y_axis, int x_bits,
                     bool is_independent) {
  const KernelScope scope(is_independent);
  constexpr uint32_t kTile = 1 << kTileBits<Unit>, kItems = kTile / kCopyThreads;
  __shared__ Unit tile[kTile + kTile / 2];
  const int x_axis = task.ndim - 1, y_bits = kTileBits<Unit> - x_bits;

  const Unit* from = reinterpret_cast<const Unit*>(task.from);
  Unit* to = reinterpret_cast<Unit*>(task.to);
  uint32_t rest = blockIdx.x, width = 0, height = 0;
  for (int axis = x_axis; axis >= 0; --axis) {
    const auto [extent, stride, to_stride] = task.axes[axis];
    const int bits = axis == x_axis ? x_bits : axis == y_axis ? y_bits : 0;
    const uint32_t steps = ((extent - 1) >> bits) + 1;
    const int64_t start = int64_t{rest % steps} << bits;
    rest /= steps;
    from += start * stride;
    to += start * to_stride;
    if (axis == x_axis) width = min<int64_t>(extent - start, 1 << bits);
    if (axis == y_axis) height = min<int64_t>(extent - start, 1 << bits);
  }

  const int64_t x_stride = task.axes[x_axis].stride, y_stride = task.axes[y_axis].stride;
  const auto cell = [&](uint32_t x, uint32_t y) -> Unit& { return tile[(y << x_bits) + y + x]; };
  Unit units[kItems];
  const auto along_y = [&](auto f) {
#pragma unroll
    for (uint32_t i = 0; i < kItems; ++i) {
      const uint32_t slot = i * kCopyThreads + threadIdx.x, x = slot >> y_bits,
                     y = slot - (x << y_bits);
      if (x < width && y < height) f(units[i], x, y);
    }
  };
  along_y([&](Unit& unit, uint32_t x, uint32_t y) { unit = from[x * x_stride + y * y_stride]; });
  along_y([&](Unit& unit, uint32_t x, uint32_t y) { cell(x, y) = unit; });
  __syncthreads();
#pragma unroll
  for (uint32_t i = 0; i < kItems; ++i) {
    const uint32_t slot = i * kCopyThreads + threadIdx.x, y = slot >> x_bits,
                   x = slot - (y << x_bits);
    if (x < width && y < height)
      to[y * task.axes[y_axis].to_stride + x * task.axes[x_axis].to_stride] = cell(x, y);
  }
}

/// Copies whose descriptions travel as kernel parameters.
struct Batch {
  static constexpr int kCapacity = 128, kAxes = 4, kGathered = 4;

  struct Copy {
    const char* from;
    char* to;
    uint32_t first_block, size;
    uint16_t unit_bytes, ndim;
    int32_t step;             ///< If not zero, an item is `kGathered` units, read this far apart.
    uint32_t extents[kAxes];  ///< Innermost first.
    int32_t strides[kAxes], to_strides[kAxes];
  } copies[kCapacity];
  int count = 0;
  uint32_t blocks = 0;
};

__global__ void __launch_bounds__(kCopyThreads) batch_kernel(const __grid_constant__ Batch batch) {
  int index = 0;
  for (int step = bit_ceil(uint32_t{Batch::kCapacity}) / 2; step > 0; step /= 2) {
    if (index + step < batch.count && batch.copies[index + step].first_block <= blockIdx.x)
      index += step;
  }
  const Batch::Copy& copy = batch.copies[index];
  const uint32_t first =
      (blockIdx.x - copy.first_block) * kCopyThreads * kLoadsInFlight + threadIdx.x;
  uint32_t rest[kLoadsInFlight];
  int64_t offsets[kLoadsInFlight] = {}, to_offsets[kLoadsInFlight] = {};
  for (int i = 0; i < kLoadsInFlight; ++i) rest[i] = min(first + i * kCopyThreads, copy.size - 1);
#pragma unroll 1
  for (uint32_t axis = 0; axis < copy.ndim; ++axis) {
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const uint32_t outer = axis + 1 < copy.ndim ? rest[i] / copy.extents[axis] : 0;
      const int32_t at = rest[i] - outer * copy.extents[axis];
      offsets[i] += int64_t{at} * copy.strides[axis];
      to_offsets[i] += int64_t{at} * copy.to_strides[axis];
      rest[i] = outer;
    }
  }
  begin_kernel();
  with_unit(copy.unit_bytes, [&]<class Unit>(Unit) {
    const auto move = [&]<int kUnits>() {
      Pack<Unit, kUnits> items[kLoadsInFlight];
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const Unit* from = reinterpret_cast<const Unit*>(copy.from) + offsets[i];
        for (int j = 0; j < kUnits; ++j) items[i].at[j] = from[j * copy.step];
      }
      for (int i = 0; i < kLoadsInFlight; ++i) {
        Unit* to = reinterpret_cast<Unit*>(copy.to) + to_offsets[i];
        if (first + i * kCopyThreads < copy.size)
          *reinterpret_cast<Pack<Unit, kUnits>*>(to) = items[i];
      }
    };
    if constexpr (sizeof(Unit) <= 4) {
      if (copy.step != 0) return move.template operator()<Batch::kGathered>();
    }
    move.template operator()<1>();
  });
}

/// Whether narrow units that lie a few apart, as in `x[..., ::2]`, can be stored several at once.
/// They then share the divisions that find them.
bool can_gather(const StridedCopy& task) {
  const auto [extent, stride, to_stride] = task.axes[task.ndim - 1];
  uint64_t mixed = extent | reinterpret_cast<uintptr_t>(task.to) / task.unit_bytes;
  for (int i = 0; i + 1 < task.ndim; ++i) mixed |= task.axes[i].to_stride;
  return task.unit_bytes <= 4 && to_stride == 1 && stride != 0 &&
         std::abs(stride) * task.unit_bytes <= 16 && mixed % Batch::kGathered == 0 &&
         is_on("copy-gather");
}

bool suits_batch(const StridedCopy& task) {
  // The cache absorbs the scattered reads of a transpose up to about this size.
  constexpr int64_t kMostTransposedBytes = 1 << 20;
  const bool is_transposed = task.densest_axis() != task.ndim - 1;
  const auto is_narrow = [](const StridedCopy::Axis& axis) {
    return max(std::abs(axis.stride), axis.to_stride) <= INT32_MAX;
  };
  return task.ndim <= Batch::kAxes && std::all_of(task.axes, task.axes + task.ndim, is_narrow) &&
         task.size() <= (is_transposed ? kMostTransposedBytes / task.unit_bytes : INT32_MAX);
}

template <class Unit>
void run(Context& context, const StridedCopy& task, bool is_independent = false) {
  const int64_t size = task.size();
  const int x_axis = task.ndim - 1, y_axis = task.densest_axis();
  const int64_t width = task.axes[x_axis].extent, height = task.axes[y_axis].extent;
  constexpr int kBits = kTileBits<Unit>;
  // Planes much smaller than a tile would leave most threads without work, and stay in cache
  // anyway.
  if (y_axis == x_axis || width * height < 1 << (kBits - 2) || !is_on("copy-tiles")) {
    const Grid grid{ceil_div(size, kCopyThreads * kLoadsInFlight), kCopyThreads};
    if (size >> 32 == 0) return launch<gather_kernel<Unit, uint32_t>>(context, grid, task, size);
    return launch<gather_kernel<Unit, uint64_t>>(context, grid, task, size);
  }
  const int x_bits = min(ceil_log2(width), max(kBits / 2, kBits - ceil_log2(height)));
  const int64_t tiles = ceil_div(width, 1 << x_bits) * ceil_div(height, 1 << (kBits - x_bits));
  launch<transpose_kernel<Unit>>(context, {size / (width * height) * tiles, kCopyThreads}, task,
                                 y_axis, x_bits, is_independent);
}

}  // namespace

void copy(Context& context, const StridedCopy& task) {
  if (task.size() == 0) return;
  with_unit(task.unit_bytes, [&]<class Unit>(Unit) { run<Unit>(context, task); });
}

void copy_all(Context& context, std::span<const StridedCopy> tasks) {
  Batch batch{};
  bool has_begun = false;
  const auto flush = [&] {
    launch<batch_kernel>(context, {batch.blocks, kCopyThreads}, batch);
    batch.count = batch.blocks = 0;
  };
  for (const StridedCopy& task : tasks) {
    if (!suits_batch(task) || !is_on("copy-batch")) {
      with_unit(task.unit_bytes, [&]<class Unit>(Unit) { run<Unit>(context, task, has_begun); });
      has_begun = is_on("copy-overlap");
      continue;
    }
    Batch::Copy& next = batch.copies[batch.count];
    next = {task.from,
            task.to,
            batch.blocks,
            uint32_t(task.size()),
            uint16_t(task.unit_bytes),
            uint16_t(task.ndim),
            0,
            {},
            {},
            {}};
    for (int i = 0; i < task.ndim; ++i) {
      const auto [extent, stride, to_stride] = task.axes[task.ndim - 1 - i];
      next.extents[i] = extent, next.strides[i] = stride, next.to_strides[i] = to_stride;
    }
    if (can_gather(task)) {
      next.step = next.strides[0];
      next.size /= Batch::kGathered, next.extents[0] /= Batch::kGathered;
      next.strides[0] *= Batch::kGathered, next.to_strides[0] *= Batch::kGathered;
    }
    batch.blocks += ceil_div(next.size, kCopyThreads * kLoadsInFlight);
    if (++batch.count == Batch::kCapacity) flush();
  }
  flush();
}

}  // namespace thrust_contrib::cuda
