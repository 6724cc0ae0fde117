// Finds the pairs of box and class that each image keeps, in one of three ways, and gathers them.
//
// Box `n` with class `c` is the pair `n * classes + c`. Ties go to the lower pair.
#include "thrust_contrib/device.h"
#include "thrust_contrib/ffi/staging.h"
#include "thrust_contrib/ops/detect/task.h"

namespace thrust_contrib::TC_BACK_END {
namespace {

/// What each image keeps, best first.
struct Kept {
  uint32_t* positions;
  uint32_t* counts;
  int64_t pitch;
  /// A position is a pair, unless it is a box with its class in `labels`, or a place in `pairs`.
  /// Either has `length` for each image.
  const uint32_t *labels = nullptr, *pairs = nullptr;
  int64_t length = 0;

  TC_DEVICE uint32_t pair(int64_t image, int64_t rank, uint32_t classes) const {
    const uint32_t position = positions[image * pitch + rank];
    if (labels != nullptr) return position * classes + labels[image * length + position];
    return pairs != nullptr ? pairs[image * length + position] : position;
  }
};

Kept take_kept(Context& context, int64_t images, int64_t pitch) {
  return {context.take<uint32_t>(images * pitch), context.take<uint32_t>(images), pitch};
}

/// The dense form of `from`, whose two inner axes are given as an extent and a stride.
const void* arranged(Context& context, const DetectTask& task, const ByPair& from,
                     StridedCopy::Axis outer, StridedCopy::Axis inner, int64_t fields) {
  const int64_t shape[] = {task.images, outer.extent, inner.extent, fields};
  const int64_t strides[] = {from.image_stride, outer.stride, inner.stride, from.field_stride};
  char* data = static_cast<char*>(const_cast<void*>(from.data));
  return ffi::contiguous(context, Tensor{data, from.type, shape, strides});
}

/// How many boxes a box's classes have between them.
uint32_t boxes_per_box(const DetectTask& task) {
  return task.boxes.class_stride ? task.classes : 1;
}

/// Runs an NMS of one row for each image. With a limit on classes, any number of boxes may be kept
/// before a rarer class has its turn.
Kept keep_of_images(Context& context, const DetectTask& task, NmsTask rows, bool is_limited) {
  const int64_t length = task.max_per_class == 0 ? 0 : rows.scores.length;
  const Kept kept = take_kept(context, task.images, is_limited ? length : min(task.slots, length));
  rows.indices = {kept.positions, kInt32}, rows.counts = {kept.counts, kInt32};
  rows.max_output = kept.pitch, rows.pads = false;
  nms(context, rows);
  return kept;
}

template <class Real>
TC_DEVICE bool suppresses_itself(const NmsTask& rows, int64_t image, uint32_t pair) {
  const Box<Real> box = rows.box<Real>(image, pair);
  return box.suppresses(box, rows.iou_threshold.get());
}

/// Where classes share a box and suppress each other, only its best can be kept. This copies the
/// scores in the order of their pairs, with -inf for the rest.
template <class T>
const void* without_lesser_classes(Context& context, const DetectTask& task, const NmsTask& rows) {
  using Real = std::conditional_t<sizeof(T) == 8, double, float>;
  const ByPair scores = task.scores;
  const uint32_t length = task.length, classes = task.classes;
  T* all = context.take<T>(task.images * length * classes);
  for_each(context, task.images * length, [=] TC_DEVICE(int64_t i) {
    const int64_t image = i / length, box = i % length;
    const T *from = static_cast<const T*>(scores.data) + scores.at(image, box, 0), none(-HUGE_VALF);
    const bool has_one = rows.box_type.bytes == 8
                             ? suppresses_itself<double>(rows, image, box * classes)
                             : suppresses_itself<float>(rows, image, box * classes);
    T best = none;
    uint32_t label = 0;
    for (uint32_t c = 0; c < classes; ++c) {
      const T score = from[c * scores.class_stride];
      all[i * classes + c] = has_one ? none : score;
      if (Real(score) > Real(best)) best = score, label = c;
    }
    if (has_one) all[i * classes + label] = best;
  });
  return all;
}

/// One NMS over all of an image's pairs. What it keeps of a class is what that class's own NMS
/// would, and it can stop as soon as the image has enough.
Kept among_pairs(Context& context, const DetectTask& task, bool is_limited) {
  const ByPair &boxes = task.boxes, &scores = task.scores;
  NmsTask rows = task.rules;
  rows.boxes = arranged(context, task, boxes, {task.length, boxes.box_stride},
                        {boxes_per_box(task), boxes.class_stride}, 4);
  rows.scores = dense_rows(nullptr, scores.type, task.images, task.length * task.classes);
  rows.per_box = task.classes / boxes_per_box(task);
  rows.is_sparse = is_limited && task.is_agnostic && rows.per_box > 1;
  if (rows.is_sparse) {
    rows.scores.data = with_float(
        scores.type, [&]<class T>(T) { return without_lesser_classes<T>(context, task, rows); });
  } else {
    rows.scores.data = arranged(context, task, scores, {task.length, scores.box_stride},
                                {task.classes, scores.class_stride}, 1);
  }
  rows.label_period = task.is_agnostic ? 0 : task.classes;
  return keep_of_images(context, task, rows, is_limited);
}

/// Copies `count` elements from `at`, or writes zeros.
TC_DEVICE void copy_or_clear(void* to, int64_t slot, const ByPair& from, int64_t at, int count,
                             bool is_real) {
  with_unsigned(from.type.bytes, [&]<class T>(T) {
    T fields[4]{};
    for (int i = 0; is_real && i < count; ++i) {
      fields[i] = static_cast<const T*>(from.data)[at + i * from.field_stride];
    }
    for (int i = 0; i < count; ++i) static_cast<T*>(to)[slot * count + i] = fields[i];
  });
}

/// One NMS over an image's boxes, each with its best class.
Kept among_best_classes(Context& context, const DetectTask& task, bool is_limited) {
  const ByPair boxes = task.boxes;
  const int64_t length = task.length, size = task.images * length;
  const DType real = task.scores.type.bytes == 8 ? task.scores.type : kFloat32;
  const BestClasses best{context.take(size * real.bytes), context.take<uint32_t>(size)};
  find_best_classes(context, task, best);
  NmsTask rows = task.rules;
  rows.scores = dense_rows(best.scores, real, task.images, length);
  if (!task.is_agnostic) rows.labels = {best.labels, kInt32};
  if (boxes_per_box(task) == 1) {
    rows.boxes = arranged(context, task, boxes, {length, boxes.box_stride}, {1, 0}, 4);
  } else {
    void* own = context.take(size * 4 * boxes.type.bytes);
    for_each(context, size, [=] TC_DEVICE(int64_t i) {
      copy_or_clear(own, i, boxes, boxes.at(i / length, i % length, best.labels[i]), 4, true);
    });
    rows.boxes = own;
  }
  Kept kept = keep_of_images(context, task, rows, is_limited);
  kept.labels = best.labels, kept.length = length;
  return kept;
}

/// An NMS of each class, which stops at the limit, and then a top-k of all that they keep.
template <class T>
Kept class_by_class(Context& context, const DetectTask& task) {
  const ByPair boxes = task.boxes, scores = task.scores;
  const uint32_t classes = task.classes, limit = min<int64_t>(task.max_per_class, task.length);
  const int64_t images = task.images, length = classes * limit;
  NmsTask rows = task.rules;
  rows.boxes = arranged(context, task, boxes, {boxes_per_box(task), boxes.class_stride},
                        {task.length, boxes.box_stride}, 4);
  rows.scores = dense_rows(arranged(context, task, scores, {classes, scores.class_stride},
                                    {task.length, scores.box_stride}, 1),
                           scores.type, images * classes, task.length);
  rows.classes = classes / boxes_per_box(task), rows.max_output = limit;
  uint32_t* found = context.take<uint32_t>(images * length);
  rows.indices = {found, kInt32}, rows.counts = {context.take<uint32_t>(images * classes), kInt32};
  nms(context, rows);

  // In the order of their pairs, with the padding last, a stable top-k breaks ties as it should.
  constexpr uint32_t kPadding = ~0u;
  for_each(context, images * length, [=] TC_DEVICE(int64_t i) {
    if (found[i] != kPadding) found[i] = found[i] * classes + i / limit % classes;
  });
  uint32_t* pairs = context.take<uint32_t>(images * length);
  const Rows unordered = dense_rows(found, {DType::kUnsigned, 4}, images, length);
  sort_rows(context, SortTask{unordered, {pairs, nullptr, 4, kInt32, unordered.length}, false},
            whole_rows(length));
  Kept kept = take_kept(context, images, min(task.slots, length));
  kept.pairs = pairs, kept.length = length;
  T* own = context.take<T>(images * length);
  for_each(context, images * length, [=] TC_DEVICE(int64_t i) {
    const int64_t image = i / length, place = i % length;
    const bool is_real = pairs[i] != kPadding;
    const int64_t at = scores.at(image, pairs[i] / classes, pairs[i] % classes);
    own[i] = is_real ? static_cast<const T*>(scores.data)[at] : T(-HUGE_VALF);
    if (is_real ? place + 1 == length || pairs[i + 1] == kPadding : place == 0) {
      kept.counts[image] = min(place + is_real, kept.pitch);
    }
  });
  const Rows contenders = dense_rows(own, scores.type, images, length);
  sort_rows(context, positions_of(contenders, true, kept.positions, kept.pitch),
            whole_rows(length));
  return kept;
}

/// Leaves each class its first `max_per_class`.
Kept limit_classes(Context& context, const DetectTask& task, Kept all) {
  const int64_t images = task.images, limit = task.max_per_class;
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
      const uint32_t position = exists ? all.pair(image, first + block.rank(), classes) : 0;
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

Kept find_kept(Context& context, const DetectTask& task) {
  const int64_t most = min<int64_t>(task.slots, int64_t{task.length} * task.classes);
  const bool is_limited = task.max_per_class >= 0 && task.max_per_class < most;
  if (is_limited && task.max_per_class > 0 && !task.is_agnostic && !task.takes_best_class) {
    return with_float(task.scores.type,
                      [&]<class T>(T) { return class_by_class<T>(context, task); });
  }
  const Kept all = task.takes_best_class ? among_best_classes(context, task, is_limited)
                                         : among_pairs(context, task, is_limited);
  return is_limited ? limit_classes(context, task, all) : all;
}

}  // namespace

void detect(Context& context, const DetectTask& task) {
  const Kept kept = find_kept(context, task);
  const int64_t columns = max<int64_t>(task.slots, 1);
  for_each(context, task.images * columns, [=] TC_DEVICE(int64_t slot) {
    const int64_t image = slot / columns, rank = slot % columns;
    if (rank == 0) task.counts.set(image, kept.counts[image]);
    if (task.slots == 0) return;
    const bool is_real = rank < kept.counts[image];
    const uint32_t pair = is_real ? kept.pair(image, rank, task.classes) : 0;
    const int64_t box = pair / task.classes, label = pair % task.classes;
    copy_or_clear(task.boxes_out, slot, task.boxes, task.boxes.at(image, box, label), 4, is_real);
    copy_or_clear(task.scores_out, slot, task.scores, task.scores.at(image, box, label), 1,
                  is_real);
    task.labels.set(slot, is_real ? label : -1);
    task.indices.set(slot, is_real ? box : -1);
  });
}

}  // namespace thrust_contrib::TC_BACK_END
