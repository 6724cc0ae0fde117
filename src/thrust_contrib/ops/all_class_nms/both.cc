// Runs NMS on every row, then packs the kept boxes into lists.
#include "thrust_contrib/device.h"
#include "thrust_contrib/ops/all_class_nms/task.h"
namespace thrust_contrib::TC_BACK_END {

void all_class_nms(Context& context, const AllClassNmsTask& task) {
  NmsTask per_row = task.nms;
  const Rows scores = per_row.scores;
  const int64_t slots = per_row.max_output, classes = per_row.classes;
  const int64_t list_rows = task.per_image ? classes : scores.count;
  int32_t* kept = context.take<int32_t>(scores.count * slots);
  uint32_t* counts = context.take<uint32_t>(scores.count);
  int64_t* starts = context.take<int64_t>(scores.count);
  per_row.indices = {kept, kInt32};
  per_row.counts = {counts, kInt32};
  nms(context, per_row);

  for_each_block(context, task.lists, [=] TC_DEVICE(int64_t list, Block block) {
    int64_t total = 0;
    for (int64_t first = 0; first < list_rows; first += block.kSize) {
      const bool exists = first + block.rank() < list_rows;
      const int64_t row = list * list_rows + first + block.rank();
      const Prefix<int64_t> prefix = block.prefix<int64_t>(exists ? counts[row] : 0);
      if (exists) starts[row] = total + prefix.before;
      total += prefix.total;
    }
    if (block.rank() == 0) task.totals[list] = total;
  });

  for_each(context, scores.count * slots, [=] TC_DEVICE(int64_t slot) {
    const auto write = [&](int64_t at, int64_t row, int64_t box, bool is_real) {
      int64_t* to = task.selected + at * (task.per_image ? 2 : 3);
      if (!task.per_image) *to++ = row / classes;
      to[0] = row % classes;
      to[1] = box;
      if (task.scores == nullptr) return;
      with_unsigned(scores.type.bytes, [&](auto zero) {
        using T = decltype(zero);
        const T* from = static_cast<const T*>(scores.data) + row * scores.pitch + box;
        static_cast<T*>(task.scores)[at] = is_real ? *from : zero;
      });
    };
    const int64_t row = slot / slots, rank = slot % slots, list = row / list_rows;
    const int64_t list_start = list * list_rows * slots;
    if (rank < counts[row]) write(list_start + starts[row] + rank, row, kept[slot], true);
    if (slot - list_start >= task.totals[list]) write(slot, 0, 0, false);
  });
}

}  // namespace thrust_contrib::TC_BACK_END
