// A checked tensor argument, and strided views of one.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/dtype.h"

namespace thrust_contrib {

struct Tensor {
  char* data = nullptr;
  DType type{};
  std::span<const int64_t> shape;
  const int64_t* strides = nullptr;  ///< In elements; null for a contiguous tensor.

  int ndim() const { return static_cast<int>(shape.size()); }

  /// The product of the extents of axes [begin, end).
  int64_t extent(int begin, int end) const {
    int64_t product = 1;
    for (int axis = begin; axis < end; ++axis) product *= shape[axis];
    return product;
  }

  int64_t size() const { return extent(0, ndim()); }
  int64_t bytes() const { return size() * type.bytes; }
  int64_t stride(int axis) const { return strides ? strides[axis] : extent(axis + 1, ndim()); }

  /// The distance between rows along `along`, if those are contiguous and evenly spaced.
  std::optional<int64_t> row_pitch(int along) const;

  bool is_contiguous() const;
};

/// A walk over a source, in the order of its destination.
struct StridedCopy {
  static constexpr int kMaxAxes = 32;

  struct Axis {
    int64_t extent, stride;
    int64_t to_stride = 0;  ///< Left at zero, it is that of a contiguous destination.
  };

  /// Merges the axes that can be merged, and moves the widest units that alignment allows.
  StridedCopy(const void* source, void* destination, int element_bytes, std::vector<Axis> walk);

  int64_t size() const;

  /// The axis along which the source is densest.
  int densest_axis() const;

  const char* from;
  char* to;
  int unit_bytes;
  int ndim = 0;
  Axis axes[kMaxAxes];  ///< Outermost first, in units; at least one.
};

TC_ON_EACH_DEVICE(void copy(Context& context, const StridedCopy& task))

/// Small ones share a launch.
TC_ON_EACH_DEVICE(void copy_all(Context& context, std::span<const StridedCopy> tasks))

/// Copies `source` to `destination` so that axis `i` there is axis `order[i]` here.
StridedCopy permuted(const Tensor& source, std::span<const int> order, void* destination);

/// Copies `source` to dense rows that run along `axis`.
StridedCopy axis_to_rows(const Tensor& source, int axis, void* rows);

/// The inverse: copies dense rows to the contiguous `destination`, where they run along `axis`.
StridedCopy rows_to_axis(const void* rows, const Tensor& destination, int axis);

}  // namespace thrust_contrib
