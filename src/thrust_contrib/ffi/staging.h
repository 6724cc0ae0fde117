// Kernels work on rows. These present any axis of a tensor as rows, through scratch if need be.
#pragma once

#include "thrust_contrib/ffi/call.h"

namespace thrust_contrib::ffi {

template <class Context>
Rows rows_along(Context& context, const Tensor& tensor, int axis) {
  const uint32_t length = tensor.shape[axis];
  const int64_t count = tensor.extent(0, axis) * tensor.extent(axis + 1, tensor.ndim());
  Rows rows = dense_rows(tensor.data, tensor.type, count, length);
  if (const std::optional<int64_t> pitch = tensor.row_pitch(axis)) {
    rows.pitch = *pitch;
  } else {
    void* staged = context.take(tensor.bytes());
    copy(context, axis_to_rows(tensor, axis, staged));
    rows.data = staged;
  }
  return rows;
}

/// A contiguous copy in scratch.
template <class Context>
void* copy_of(Context& context, const Tensor& tensor) {
  void* staged = context.take(tensor.bytes());
  copy(context, axis_to_rows(tensor, tensor.ndim() - 1, staged));
  return staged;
}

/// The data of `tensor`, or of a contiguous copy.
template <class Context>
const void* contiguous(Context& context, const Tensor& tensor) {
  return tensor.is_contiguous() ? tensor.data : copy_of(context, tensor);
}

/// Dense rows for a kernel to fill, which `finish` then moves into an output that may be absent.
class RowsFor {
 public:
  RowsFor(Scratch& scratch, const std::optional<Argument>& output, int axis) {
    if (!output) return;
    data_ = output->data;
    if (output->shape[axis] > 1 && output->extent(axis + 1, output->ndim()) > 1) {
      data_ = scratch.take(output->bytes());
      back_ = rows_to_axis(data_, *output, axis);
    }
  }

  void* data() const { return data_; }

  template <class Context>
  void finish(Context& context) const {
    if (back_) copy(context, *back_);
  }

 private:
  void* data_ = nullptr;
  std::optional<StridedCopy> back_;
};

}  // namespace thrust_contrib::ffi
