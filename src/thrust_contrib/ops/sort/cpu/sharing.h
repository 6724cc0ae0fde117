// Threads take whole rows, unless the rows are too few to keep them all busy.
#pragma once

#include "thrust_contrib/cpu/threads.h"

namespace thrust_contrib::cpu {

struct Sharing {
  Sharing(int64_t rows, int64_t row_work) {
    const int for_a_row = workers_for(row_work);
    if (for_a_row > 1 && rows < 2 * for_a_row && rows != for_a_row) {
      workers = for_a_row;
    } else {
      sorters = min<int64_t>(workers_for(rows * row_work), rows);
    }
  }

  int sorters = 1;  ///< The rows that are sorted at once.
  int workers = 1;  ///< The threads that share each.
};

}  // namespace thrust_contrib::cpu
