#include "thrust_contrib/core/tensor.h"

#include <cstdlib>
#include <utility>

#include "thrust_contrib/core/error.h"

namespace thrust_contrib {

std::optional<int64_t> Tensor::row_pitch(int along) const {
  if (size() == 0) return shape[along];
  if (shape[along] != 1 && stride(along) != 1) return std::nullopt;
  std::optional<int64_t> pitch;
  int64_t rows = 1;
  for (int axis = ndim() - 1; axis >= 0; --axis) {
    if (axis == along || shape[axis] == 1) continue;
    if (!pitch) pitch = stride(axis);
    if (stride(axis) != *pitch * rows) return std::nullopt;
    rows *= shape[axis];
  }
  return pitch.value_or(shape[along]);
}

bool Tensor::is_contiguous() const {
  return strides == nullptr || shape.empty() || row_pitch(ndim() - 1) == shape.back();
}

StridedCopy::StridedCopy(const void* source, void* destination, int element_bytes,
                         std::vector<Axis> walk)
    : from(static_cast<const char*>(source)), to(static_cast<char*>(destination)) {
  // Work in bytes, so that an element of any size is just the innermost axis.
  int64_t dense = element_bytes;
  for (auto axis = walk.rbegin(); axis != walk.rend(); dense *= axis++->extent) {
    axis->stride *= element_bytes;
    axis->to_stride = axis->to_stride != 0 ? axis->to_stride * element_bytes : dense;
  }
  walk.push_back({element_bytes, 1, 1});
  for (const Axis& axis : walk) {
    if (axis.extent == 1) continue;
    if (ndim > 0 && axes[ndim - 1].stride == axis.extent * axis.stride &&
        axes[ndim - 1].to_stride == axis.extent * axis.to_stride) {
      axes[ndim - 1] = {axes[ndim - 1].extent * axis.extent, axis.stride, axis.to_stride};
    } else if (ndim == kMaxAxes - 1) {
      fail(kValueError, "a tensor has more than ", ndim - 1, " axes that cannot be merged");
    } else {
      axes[ndim++] = axis;
    }
  }
  if (ndim == 0 || axes[ndim - 1].stride != 1 || axes[ndim - 1].to_stride != 1) {
    axes[ndim++] = {1, 1, 1};
  }

  Axis& run = axes[ndim - 1];
  uint64_t mixed = reinterpret_cast<uintptr_t>(from) | reinterpret_cast<uintptr_t>(to) | run.extent;
  for (int i = 0; i < ndim - 1; ++i) mixed |= axes[i].stride | axes[i].to_stride;
  unit_bytes = widest_unit(mixed);
  for (int i = 0; i < ndim - 1; ++i) axes[i].stride /= unit_bytes, axes[i].to_stride /= unit_bytes;
  run.extent /= unit_bytes;
  if (run.extent == 1 && ndim > 1) --ndim;
}

int64_t StridedCopy::size() const {
  int64_t product = 1;
  for (int i = 0; i < ndim; ++i) product *= axes[i].extent;
  return product;
}

int StridedCopy::densest_axis() const {
  int densest = ndim - 1;
  for (int i = 0; i < ndim; ++i) {
    if (axes[i].stride != 0 && std::abs(axes[i].stride) < std::abs(axes[densest].stride)) {
      densest = i;
    }
  }
  return densest;
}

StridedCopy permuted(const Tensor& source, std::span<const int> order, void* destination) {
  std::vector<StridedCopy::Axis> walk;
  for (int axis : order) walk.push_back({source.shape[axis], source.stride(axis)});
  return {source.data, destination, source.type.bytes, std::move(walk)};
}

StridedCopy axis_to_rows(const Tensor& source, int axis, void* rows) {
  std::vector<int> order;
  for (int other = 0; other < source.ndim(); ++other) {
    if (other != axis) order.push_back(other);
  }
  order.push_back(axis);
  return permuted(source, order, rows);
}

StridedCopy rows_to_axis(const void* rows, const Tensor& destination, int axis) {
  const int64_t length = destination.shape[axis];
  const int64_t inner = destination.extent(axis + 1, destination.ndim());
  return {rows,
          destination.data,
          destination.type.bytes,
          {{destination.extent(0, axis), inner * length}, {length, 1}, {inner, length}}};
}

}  // namespace thrust_contrib
