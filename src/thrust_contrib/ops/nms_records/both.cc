// Records are filtered by compaction. Their NMS sorts, and then gives each image a block.
#include <cmath>

#include "thrust_contrib/device.h"
#include "thrust_contrib/ops/nms/box.h"
#include "thrust_contrib/ops/nms_records/task.h"

namespace thrust_contrib::TC_BACK_END {
namespace {

/// One image's boxes, in their own type.
template <class T>
struct Image {
  using Real = std::conditional_t<sizeof(T) == 8, double, float>;

  TC_DEVICE Image(const Records& all, int64_t image)
      : all(all),
        from(static_cast<const T*>(all.data) + image * all.length * all.fields),
        to(static_cast<T*>(all.data_out) + image * all.length * all.fields),
        indices_out(all.indices_out + image * all.length) {}

  /// An option, rounded as the data is.
  TC_DEVICE static Real rounded(double value) { return static_cast<T>(static_cast<Real>(value)); }

  TC_DEVICE const T* fields_of(uint32_t i) const { return from + i * all.fields; }
  TC_DEVICE Real score(uint32_t i) const { return fields_of(i)[all.score_field]; }
  TC_DEVICE Real label(uint32_t i) const {
    return all.class_field < 0 ? Real{0} : Real(fields_of(i)[all.class_field]);
  }

  TC_DEVICE void move(uint32_t source, uint32_t slot) const {
    for (int64_t f = 0; f < all.fields; ++f) to[slot * all.fields + f] = fields_of(source)[f];
  }

  TC_DEVICE void clear(uint32_t first, Block block) const {
    for (int64_t i = first * all.fields + block.rank(); i < all.length * all.fields;
         i += block.kSize) {
      to[i] = static_cast<T>(-1.0f);
    }
    for (uint32_t i = first + block.rank(); i < all.length; i += block.kSize) indices_out[i] = -1;
  }

  const Records& all;
  const T* from;
  T* to;
  int32_t* indices_out;
};

/// The source that `compact` reads and writes through. An element is whether a box is valid.
template <class T>
struct ValidBoxes {
  using Element = bool;

  Records records;
  Option<double> threshold;

  template <class F>
  TC_DEVICE void read(int64_t index, F f) const {
    const Image<T> image(records, index);
    const auto floor = Image<T>::rounded(threshold.get());
    f([&](uint32_t i) { return image.score(i) > floor && image.label(i) >= 0; });
  }

  TC_DEVICE auto passes(int64_t) const {
    return [](bool is_valid, uint32_t) { return is_valid; };
  }

  TC_DEVICE void keep(int64_t index, uint32_t slot, uint32_t position, bool) const {
    const Image<T> image(records, index);
    image.move(position, slot);
    image.indices_out[slot] = position;
  }
};

template <class T>
struct ClearRest {
  Records records;

  TC_DEVICE void operator()(int64_t index, Block block) const {
    Image<T>(records, index).clear(records.counts_out[index], block);
  }
};

/// Soft NMS changes the order as it goes, so each round keeps the best box that is left, and
/// one pass both weakens the rest and finds the next.
template <class T>
struct Suppress {
  using Real = typename Image<T>::Real;
  using Key = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

  RecordNmsTask task;
  KeyOrder<Key> descending;
  Real* all_scores;  ///< [images, keep], sorted.
  uint32_t* all_sources;
  uint32_t keep;

  TC_DEVICE void operator()(int64_t index, Block block) const {
    const Image<T> image(task.records, index);
    Real* scores = all_scores + index * keep;
    uint32_t* sources = all_sources + index * keep;
    const uint32_t size = min(task.valid_count(index), keep);
    const Real floor = Image<T>::rounded(task.score_threshold);
    const Real threshold = Image<T>::rounded(task.iou_threshold);
    const bool is_soft = task.sigma > 0;
    const Real decay = is_soft ? Image<T>::rounded(-0.5 / task.sigma) : 0;
    const auto box_of = [&](uint32_t source) {
      return Box<Real>::from(image.fields_of(source) + task.corner_field);
    };
    const auto best_from = [&](uint32_t first, auto weaken) {
      Entry<Key> best = Entry<Key>::last();
      for (uint32_t i = first + block.rank(); i < size; i += block.kSize) {
        if (scores[i] > floor) weaken(i);
        if (scores[i] > floor) best = min(best, {i, descending(bit_cast<Key>(scores[i]))});
      }
      return block.least(best).position;
    };

    image.clear(0, block);
    uint32_t count = 0;
    for (uint32_t best = best_from(0, [](uint32_t) {}); best < size;) {
      const uint32_t source = sources[best], place = is_soft ? count : best;
      block.sync();
      if (block.rank() == 0) {
        const uint32_t slot = task.compact || is_soft ? count : best;
        image.move(source, slot);
        image.to[slot * task.records.fields + task.records.score_field] = T(scores[best]);
        image.indices_out[count] = task.indices.get(index * task.records.length + source);
        scores[best] = scores[place];
        sources[best] = sources[place];
      }
      block.sync();
      if (++count == task.max_output) break;
      const Box<Real> winner = box_of(source);
      best = best_from(place + 1, [&](uint32_t i) {
        if (image.label(sources[i]) != image.label(source)) return;
        const Box<Real> box = box_of(sources[i]);
        const Real iou = winner.meets(box) ? winner.iou(box) : 0;
        if (iou >= threshold) {
          scores[i] = floor;
        } else if (is_soft && iou > 0) {
          scores[i] *= std::exp(decay * iou * iou);
        }
      });
    }
    if (block.rank() == 0) task.records.counts_out[index] = count;
  }
};

template <class T>
void sort_and_suppress(Context& context, const RecordNmsTask& task) {
  using Real = typename Image<T>::Real;
  const Records& records = task.records;
  const uint32_t keep = task.top_k > 0 ? min<int64_t>(task.top_k, records.length) : records.length;
  Real* scores = context.take<Real>(records.images * records.length);
  Real* sorted = context.take<Real>(records.images * keep);
  uint32_t* sources = context.take<uint32_t>(records.images * keep);
  const T* first_score = static_cast<const T*>(records.data) + records.score_field;
  const int64_t fields = records.fields;
  for_each(context, records.images * records.length,
           [=] TC_DEVICE(int64_t i) { scores[i] = first_score[i * fields]; });

  const DType type{DType::kFloat, sizeof(Real)};
  const Rows rows = dense_rows(scores, type, records.images, records.length);
  sort_rows(context, {rows, {sorted, sources, type.bytes, kInt32, keep}, true}, task.valid_count);
  for_each_block(context, records.images, Suppress<T>{task, {type, true}, sorted, sources, keep});
}

}  // namespace

void valid_records(Context& context, const Records& records, Option<double> threshold) {
  const Compaction compaction{records.images, records.length, whole_rows(records.length),
                              reinterpret_cast<uint32_t*>(records.counts_out)};
  with_float(records.type, [&]<class T>(T) {
    compact(context, compaction, ValidBoxes<T>{records, threshold});
    for_each_block(context, records.images, ClearRest<T>{records});
  });
}

void nms_records(Context& context, const RecordNmsTask& task) {
  with_float(task.records.type, [&]<class T>(T) { sort_and_suppress<T>(context, task); });
}

}  // namespace thrust_contrib::TC_BACK_END
