// A scan's checked arguments.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/rows.h"

namespace thrust_contrib {

/// Prefix sums of each row of `in`, into dense rows of `out_type`.
struct ScanTask {
  Rows in;
  void* out;
  DType out_type;
  bool exclusive;
};

/// Prefix sums along the middle axis of a contiguous [outer, length, inner] tensor. Each column
/// gets the bits that it would as a row.
struct ColumnScanTask {
  const void* in;
  DType type;
  int64_t outer, length, inner;
  void* out;
  DType out_type;
  bool exclusive;
};

TC_ON_EACH_DEVICE(void scan(Context& context, const ScanTask& task))
TC_ON_EACH_DEVICE(void scan(Context& context, const ColumnScanTask& task))

/// Whether scanning the columns where they lie beats scanning them as rows.
TC_ON_EACH_DEVICE(bool suits_columns(const Context& context, const ColumnScanTask& task))

}  // namespace thrust_contrib
