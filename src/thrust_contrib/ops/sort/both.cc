// Fills the columns that no tier writes.
#include "thrust_contrib/device.h"

namespace thrust_contrib::TC_BACK_END {

void pad_past_rows(Context& context, const SortTask& task) {
  const uint32_t width = task.out.keep - task.in.length;
  for_each(context, task.in.count * width, [=] TC_DEVICE(int64_t i) {
    const uint32_t column = task.in.length + i % width;
    task.in.type.bytes == 8 ? task.place<uint64_t>(i / width, column, column, 0)
                            : task.place<uint32_t>(i / width, column, column, 0);
  });
}

}  // namespace thrust_contrib::TC_BACK_END
