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

void copy_heads(Context& context, const SortTask& task, ValidCount valid_count) {
  // Neighbouring threads of a GPU copy neighbouring columns. One of a CPU copies a whole head.
  const uint32_t threads = Block::kSize == 1 ? 1 : ceil_div(task.in.length, 16);
  for_each(context, task.in.count * threads, [=] TC_DEVICE(int64_t i) {
    const Span head{uint32_t(i % threads), valid_count.start(i / threads), threads};
    task.in.type.bytes == 8 ? task.copy_tail<uint64_t>(i / threads, head)
                            : task.copy_tail<uint32_t>(i / threads, head);
  });
}

}  // namespace thrust_contrib::TC_BACK_END
