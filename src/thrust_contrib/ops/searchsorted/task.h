// Where values would go in sorted rows.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/rows.h"

namespace thrust_contrib {

struct SearchTask {
  Rows sorted;
  const void* values;  ///< [sorted.count, per_row], of the same type.
  int64_t per_row;
  bool is_right;  ///< A value goes after the elements that equal it.
  IndexArray places;

  /// Calls `f(at)`, where `at(i)` is the raw value `first + i`.
  template <class Key, class F>
  TC_HOST_DEVICE auto read_values(int64_t first, F&& f) const {
    return Rows{values, sorted.type, 0, 0, 1}.read<Key>(first, f);
  }

  template <class Key>
  TC_HOST_DEVICE bool precedes(Key element, Key value) const {
    return is_right ? element <= value : element < value;
  }
};

/// A place is the number of elements that precede the value, in the ascending sort's order. If a
/// row is not sorted, places still lie between 0 and its length.
TC_ON_EACH_DEVICE(void search_sorted(Context& context, const SearchTask& task))

}  // namespace thrust_contrib
