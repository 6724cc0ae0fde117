// Compacts the positions of a tensor's nonzero elements, as coordinates.
#include "thrust_contrib/device.h"
#include "thrust_contrib/ops/nonzero/task.h"

namespace thrust_contrib::TC_BACK_END {
namespace {

template <class Key>
struct Coordinates {
  using Element = Key;

  NonzeroTask task;
  Key mask;  ///< Leaves out the sign of a float.

  template <class F>
  TC_DEVICE void read(int64_t row, F f) const {
    task.in.read<Key>(row, f);
  }

  TC_DEVICE auto passes(int64_t) const {
    return [mask = mask](Key raw, uint32_t) { return (raw & mask) != 0; };
  }

  TC_DEVICE void keep(int64_t, uint32_t slot, uint32_t position, Key) const {
    if (slot >= task.slots || task.ndim == 0) return;
    int64_t* to = task.indices + int64_t{slot} * task.ndim;
    for (int axis = task.ndim - 1; axis > 0; --axis) {
      to[axis] = position % task.extents[axis];
      position /= task.extents[axis];
    }
    to[0] = position;
  }

  TC_DEVICE void finish(int64_t, uint32_t count, uint32_t part, uint32_t parts) const {
    if (part == 0) *task.count = count;
    const int64_t end = task.slots * task.ndim;
    for (int64_t i = int64_t{count} * task.ndim + part; i < end; i += parts) task.indices[i] = -1;
  }
};

}  // namespace

void nonzero(Context& context, const NonzeroTask& task) {
  const Rows& in = task.in;
  with_key(in.type, [&]<class Key>(Key) {
    compact(context, {1, in.length, whole_rows(in.length), context.take<uint32_t>(1)},
            Coordinates<Key>{task, KeyOrder<Key>(in.type, false).magnitude_mask});
  });
}

}  // namespace thrust_contrib::TC_BACK_END
