// Sorts a tensor, and compacts the columns where its key changes: the starts of its runs.
#include "thrust_contrib/device.h"
#include "thrust_contrib/ops/unique/task.h"

namespace thrust_contrib::TC_BACK_END {
namespace {

/// The source that `compact` reads and writes through.
template <class Key>
struct Runs {
  struct Element {
    Key previous, own;
  };

  Rows sorted;
  KeyOrder<Key> order;
  uint32_t* starts;
  uint32_t* numbers;  ///< Of each column's run.

  template <class F>
  TC_DEVICE void read(int64_t row, F f) const {
    sorted.read<Key>(
        row, [&](auto at) { f([&](uint32_t i) { return Element{at(max(i, 1u) - 1), at(i)}; }); });
  }

  TC_DEVICE auto passes(int64_t) const {
    return [order = order](Element raw, uint32_t column) {
      return (column == 0) | (order(raw.own) != order(raw.previous));
    };
  }

  TC_DEVICE void keep(int64_t, uint32_t run, uint32_t column, Element) const {
    starts[run] = column;
  }
  TC_DEVICE void number(int64_t, uint32_t column, uint32_t runs) const {
    numbers[column] = runs - 1;
  }
};

template <class Key>
void find_runs(Context& context, const UniqueTask& task) {
  const DType type = task.in.type;
  const uint32_t length = task.in.length;
  void* values = context.take(int64_t{length} * type.bytes);
  uint32_t* positions = context.take<uint32_t>(length);
  uint32_t* numbers = context.take<uint32_t>(length);
  uint32_t* starts = context.take<uint32_t>(length);
  uint32_t* count = context.take<uint32_t>(1);
  sort_rows(context, {task.in, {values, positions, type.bytes, kInt32, length}, false},
            whole_rows(length));
  const Rows sorted = dense_rows(values, type, 1, length);
  compact(context, {1, length, whole_rows(length), count},
          Runs<Key>{sorted, {type, false}, starts, numbers});
  scatter(context, {length, positions, numbers, task.inverse});

  const SortedRows out{task.values, task.indices, type.bytes, kInt64, length};
  for_each(context, length, [=] TC_DEVICE(int64_t run) {
    const uint32_t runs = *count;
    if (run == 0) *task.count = runs;
    if (run >= runs) {
      task.counts[run] = 0;
      return out.write_one(0, run, Key{0}, ~0u);
    }
    const uint32_t start = starts[run], end = run + 1 < runs ? starts[run + 1] : length;
    out.write_one(0, run, sorted.raw<Key>(0, start), positions[start]);
    task.counts[run] = end - start;
  });
}

}  // namespace

void unique(Context& context, const UniqueTask& task) {
  if (task.in.length == 0) return for_each(context, 1, [=] TC_DEVICE(int64_t) { *task.count = 0; });
  with_key(task.in.type, [&]<class Key>(Key) { find_runs<Key>(context, task); });
}

}  // namespace thrust_contrib::TC_BACK_END
