// The checked arguments of a sort that carries values along.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/rows.h"

namespace thrust_contrib {

struct SortByKeyTask {
  Rows keys;  ///< One row.
  const void* values;
  int value_bytes;
  void* keys_out;
  void* values_out;
  bool wrap_negative_keys;  ///< Adds the length to them first, as a scatter's indices need.
};

/// Sorts the keys in ascending order, and moves the values with them.
TC_ON_EACH_DEVICE(void sort_by_key(Context& context, const SortByKeyTask& task))

}  // namespace thrust_contrib
