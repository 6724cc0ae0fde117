// Sorts a tensor, marks where its key changes, and numbers those runs with a scan.
#include "thrust_contrib/device.h"
#include "thrust_contrib/ops/scan/task.h"
#include "thrust_contrib/ops/unique/task.h"

namespace thrust_contrib::TC_BACK_END {
namespace {

template <class Key>
void find_runs(Context& context, const UniqueTask& task) {
  const DType type = task.in.type;
  const uint32_t length = task.in.length;
  void* values = context.take(int64_t{length} * type.bytes);
  uint32_t* positions = context.take<uint32_t>(length);
  uint8_t* is_first = context.take<uint8_t>(length);
  uint32_t* numbers = context.take<uint32_t>(length);  // Of the runs up to each column.
  uint32_t* starts = context.take<uint32_t>(length);
  sort_rows(context, {task.in, {values, positions, type.bytes, kInt32, length}, false},
            whole_rows(length));

  const Rows sorted = dense_rows(values, type, 1, length);
  const KeyOrder<Key> order(type, false);
  for_each(context, length, [=] TC_DEVICE(int64_t i) {
    is_first[i] = i == 0 || order(sorted.raw<Key>(0, i)) != order(sorted.raw<Key>(0, i - 1));
  });
  scan(context,
       ScanTask{dense_rows(is_first, {DType::kUnsigned, 1}, 1, length), numbers, kInt32, false});
  for_each(context, length, [=] TC_DEVICE(int64_t i) {
    task.inverse[positions[i]] = numbers[i] - 1;
    if (is_first[i]) starts[numbers[i] - 1] = i;
  });
  const SortedRows out{task.values, task.indices, type.bytes, kInt64, length};
  for_each(context, length, [=] TC_DEVICE(int64_t run) {
    const uint32_t runs = numbers[length - 1];
    if (run == 0) *task.count = runs;
    if (run >= runs) {
      task.counts[run] = 0;
      return out.write_one(0, run, Key{0}, -1);
    }
    const uint32_t start = starts[run];
    task.counts[run] = (run + 1 < runs ? starts[run + 1] : length) - start;
    out.write_one(0, run, sorted.raw<Key>(0, start), positions[start]);
  });
}

}  // namespace

void unique(Context& context, const UniqueTask& task) {
  if (task.in.length == 0) return for_each(context, 1, [=] TC_DEVICE(int64_t) { *task.count = 0; });
  with_key(task.in.type, [&]<class Key>(Key) { find_runs<Key>(context, task); });
}

}  // namespace thrust_contrib::TC_BACK_END
