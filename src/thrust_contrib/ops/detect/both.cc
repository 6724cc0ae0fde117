// One NMS over all of an image's pairs of box and class, best first. What it keeps of a class is
// what that class's own NMS would, and it can stop as soon as the image has enough.
#include "thrust_contrib/device.h"
#include "thrust_contrib/ops/detect/task.h"

namespace thrust_contrib::TC_BACK_END {
namespace {

/// The positions that each image keeps.
struct Kept {
  int32_t* positions;
  uint32_t* counts;
  int64_t pitch;
};

Kept take_kept(Context& context, int64_t images, int64_t pitch) {
  return {context.take<int32_t>(images * pitch), context.take<uint32_t>(images), pitch};
}

/// Leaves each class its first `max_per_class`.
Kept limit_classes(Context& context, const DetectTask& task, Kept all) {
  const int64_t images = task.nms.scores.count, limit = task.max_per_class;
  const uint32_t classes = task.classes;
  const Kept few = take_kept(context, images, min(task.slots, all.pitch));
  uint32_t* all_tallies = context.take<uint32_t>(images * classes);
  uint32_t* all_labels = context.take<uint32_t>(images * Block::kSize);
  for_each_block(context, images, [=] TC_DEVICE(int64_t image, Block block) {
    uint32_t *tallies = all_tallies + image * classes, *labels = all_labels + image * block.kSize;
    for (uint32_t i = block.rank(); i < classes; i += block.kSize) tallies[i] = 0;
    const uint32_t size = all.counts[image];
    uint32_t count = 0;
    for (uint32_t first = 0; first < size && count < few.pitch; first += block.kSize) {
      const uint32_t members = min(size - first, +block.kSize);
      const bool exists = block.rank() < members;
      const uint32_t position =
          exists ? all.positions[image * all.pitch + first + block.rank()] : 0;
      const uint32_t label = labels[block.rank()] = position % classes;
      block.sync();
      uint32_t before = tallies[label], after = 0;
      for (uint32_t i = 0; i < members; ++i) {
        before += i < block.rank() && labels[i] == label;
        after += i > block.rank() && labels[i] == label;
      }
      const bool stays = exists && before < limit;
      const Prefix<uint32_t> prefix = block.prefix<uint32_t>(stays);
      if (exists && after == 0) tallies[label] = before + 1;
      if (stays && count + prefix.before < few.pitch) {
        few.positions[image * few.pitch + count + prefix.before] = position;
      }
      count += prefix.total;
    }
    if (block.rank() == 0) few.counts[image] = min<int64_t>(count, few.pitch);
  });
  return few;
}

/// Copies `count` elements of `bytes`, or writes zeros.
TC_DEVICE void copy_or_clear(void* to, int64_t slot, const void* from, int64_t index, int bytes,
                             int count, bool is_real) {
  with_unsigned(bytes, [&]<class T>(T) {
    T fields[4]{};
    for (int i = 0; is_real && i < count; ++i) fields[i] = static_cast<const T*>(from)[index + i];
    for (int i = 0; i < count; ++i) static_cast<T*>(to)[slot * count + i] = fields[i];
  });
}

}  // namespace

void detect(Context& context, const DetectTask& task) {
  NmsTask pairs = task.nms;
  const int64_t images = pairs.scores.count, length = pairs.scores.length;
  const bool is_limited = task.max_per_class >= 0 && task.max_per_class < min(task.slots, length);
  // Any number of boxes may be kept before a rarer class has its turn.
  Kept kept = take_kept(context, images, is_limited ? length : min(task.slots, length));
  pairs.indices = {kept.positions, kInt32};
  pairs.counts = {kept.counts, kInt32};
  pairs.max_output = kept.pitch;
  pairs.pads = false;
  nms(context, pairs);
  if (is_limited) kept = limit_classes(context, task, kept);

  const int64_t columns = max<int64_t>(task.slots, 1);
  for_each(context, images * columns, [=] TC_DEVICE(int64_t slot) {
    const int64_t image = slot / columns, rank = slot % columns;
    if (rank == 0) task.counts.set(image, kept.counts[image]);
    if (task.slots == 0) return;
    const bool is_real = rank < kept.counts[image];
    const uint32_t position = is_real ? kept.positions[image * kept.pitch + rank] : 0;
    const Rows& scores = task.nms.scores;
    copy_or_clear(task.boxes, slot, task.nms.boxes, 4 * task.nms.box_index(image, position),
                  task.nms.box_type.bytes, 4, is_real);
    copy_or_clear(task.scores, slot, scores.data, image * scores.pitch + position,
                  scores.type.bytes, 1, is_real);
    task.labels.set(slot, is_real ? int64_t{position % task.classes} : -1);
    task.indices.set(slot, is_real ? int64_t{position / task.classes} : -1);
  });
}

}  // namespace thrust_contrib::TC_BACK_END
