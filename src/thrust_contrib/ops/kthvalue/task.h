// One column of the ascending sort, found without sorting the rest.
#pragma once

#include <cmath>

#include "thrust_contrib/ops/sort/task.h"

namespace thrust_contrib {

struct KthTask {
  SortTask sort;      ///< Ascending and padded, with one column.
  Option<int64_t> k;  ///< Counts from 1.

  /// The column wanted of a row with `count` valid elements, or `count` if there is none.
  TC_HOST_DEVICE uint32_t rank(int64_t row, uint32_t count) const {
    const int64_t wanted = k.get(row);
    return wanted < 1 || wanted > count ? count : wanted - 1;
  }

  template <class Key>
  TC_HOST_DEVICE void write(int64_t row, uint32_t position) const {
    sort.place<Key>(row, 0, position, 1);
  }

  template <class Key>
  TC_HOST_DEVICE void write_none(int64_t row) const {
    sort.place<Key>(row, 0, 0, 0);
  }
};

/// Two ranks in a random sample, whose elements all but surely lie on either side of the one that
/// has `share` of the row before it. Either may be outside the sample, and then bounds nothing.
/// This is Floyd and Rivest's selection.
struct SampleRanks {
  TC_HOST_DEVICE SampleRanks(float share, uint32_t samples) {
    // The samples before that element are binomial. 4.5 deviations miss 7 times in a million.
    const float expected = share * samples, margin = 4.5f * sqrtf(expected * (1 - share)) + 6;
    low = floorf(expected - margin), high = ceilf(expected + margin);
  }

  int32_t low, high;
};

TC_ON_EACH_DEVICE(void select_kth(Context& context, const KthTask& task, ValidCount valid_count))
TC_ON_EACH_DEVICE(void select_kth(Context& context, const KthTask& task, Segments segments))

}  // namespace thrust_contrib
