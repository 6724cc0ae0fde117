// What the packed functions of sort, top-k and the k-th value share.
#pragma once

#include "thrust_contrib/core/valid_count.h"
#include "thrust_contrib/ffi/staging.h"

namespace thrust_contrib::ffi {

// The forms that Relax calls. It passes outputs last, and cannot pass None among them.
inline constexpr const char* kRankValues = "data, axis, is_ascend, values_out[, workspace]";
inline constexpr const char* kRankIndices = "data, axis, is_ascend, indices_out[, workspace]";

/// `data`, with whichever of `axis`, `valid_count`, `valid_start` and `offsets` the function has.
struct RankedData : Argument {
  explicit RankedData(Call& call);

  /// Calls `f(rows, windows)`, where `windows` is a `ValidCount` or `Segments`.
  template <class Context, class F>
  void with_windows(Context& context, F f) const {
    if (offsets && std::is_same_v<Context, cpu::Context>) check_offsets();
    const Rows rows = rows_along(context, *this, axis);
    if (!offsets) return f(rows, windowed_rows(starts, counts, length));
    f(Rows{rows.data, type, row_shape[0], length, 0}, Segments{*offsets, length});
  }

  int axis;
  uint32_t length;
  std::vector<int64_t> row_shape;  ///< The shape without the axis, or the number of segments.
  Integers starts, counts;
  std::optional<Integers> offsets;

 private:
  void check_offsets() const;
};

/// `values_out` and `indices_out`, of which one may be absent.
struct RankedOutputs {
  explicit RankedOutputs(Call& call);

  const Argument& either() const { return values ? *values : *indices; }
  DType index_type() const { return indices ? indices->type : kInt32; }
  void require(const RankedData& data, Shape shape) const;

  std::optional<Argument> values, indices;
};

/// Reads whichever of `topk_axis`'s parameters the function has. Top-k takes k from its outputs.
void sort_or_topk(Call& call, bool is_topk);

}  // namespace thrust_contrib::ffi
