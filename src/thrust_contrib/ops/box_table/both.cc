#include <cmath>

#include "thrust_contrib/device.h"
#include "thrust_contrib/ops/box_table/task.h"
#include "thrust_contrib/ops/nms/task.h"

namespace thrust_contrib {
namespace {

/// One image's records, in their own type.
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

  TC_DEVICE const T* record(uint32_t i) const { return from + i * all.fields; }
  TC_DEVICE Real score(uint32_t i) const { return record(i)[all.score_field]; }
  TC_DEVICE Real label(uint32_t i) const {
    return all.class_field < 0 ? Real{0} : Real(record(i)[all.class_field]);
  }

  TC_DEVICE void move(uint32_t source, uint32_t slot) const {
    for (int64_t f = 0; f < all.fields; ++f) to[slot * all.fields + f] = record(source)[f];
  }

  TC_DEVICE void clear(uint32_t first, device::Crew crew) const {
    for (int64_t i = first * all.fields + crew.rank(); i < all.length * all.fields;
         i += crew.kSize) {
      to[i] = static_cast<T>(-1.0f);
    }
    for (uint32_t i = first + crew.rank(); i < all.length; i += crew.kSize) indices_out[i] = -1;
  }

  const Records& all;
  const T* from;
  T* to;
  int32_t* indices_out;
};

template <class T>
struct KeepValid {
  Records records;
  Scalar threshold;

  TC_DEVICE void operator()(int64_t index, device::Crew crew) const {
    const Image<T> image(records, index);
    const auto floor = Image<T>::rounded(threshold.get());
    uint32_t count = 0;
    for (uint32_t first = 0; first < records.length; first += crew.kSize) {
      const uint32_t i = first + crew.rank();
      const bool is_valid = i < records.length && image.score(i) > floor && image.label(i) >= 0;
      const Prefix<uint32_t> prefix = crew.prefix<uint32_t>(is_valid);
      if (is_valid) {
        image.move(i, count + prefix.before);
        image.indices_out[count + prefix.before] = i;
      }
      count += prefix.total;
    }
    image.clear(count, crew);
    if (crew.rank() == 0) records.counts_out[index] = count;
  }
};

/// Soft NMS changes the order as it goes, so each round keeps the best record that is left, and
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

  TC_DEVICE void operator()(int64_t index, device::Crew crew) const {
    const Image<T> image(task.records, index);
    Real* scores = all_scores + index * keep;
    uint32_t* sources = all_sources + index * keep;
    const uint32_t size = lesser(task.valid_count(index), keep);
    const Real floor = Image<T>::rounded(task.score_threshold);
    const Real threshold = Image<T>::rounded(task.iou_threshold);
    const bool is_soft = task.sigma > 0;
    const Real decay = is_soft ? Image<T>::rounded(-0.5 / task.sigma) : 0;
    const auto box_of = [&](uint32_t source) {
      return Box<Real>::from(image.record(source) + task.corner_field);
    };
    const auto best_from = [&](uint32_t first, auto weaken) {
      Entry<Key> best = Entry<Key>::last();
      for (uint32_t i = first + crew.rank(); i < size; i += crew.kSize) {
        if (scores[i] > floor) weaken(i);
        if (scores[i] > floor) best = lesser(best, {i, descending(same_bits<Key>(scores[i]))});
      }
      return crew.min(best, Entry<Key>::last()).position;
    };

    image.clear(0, crew);
    uint32_t count = 0;
    for (uint32_t best = best_from(0, [](uint32_t) {}); best < size;) {
      const uint32_t source = sources[best], place = is_soft ? count : best;
      crew.sync();
      if (crew.rank() == 0) {
        const uint32_t slot = task.compact || is_soft ? count : best;
        image.move(source, slot);
        image.to[slot * task.records.fields + task.records.score_field] = T(scores[best]);
        image.indices_out[count] = task.indices.get(index * task.records.length + source);
        scores[best] = scores[place];
        sources[best] = sources[place];
      }
      crew.sync();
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
    if (crew.rank() == 0) task.records.counts_out[index] = count;
  }
};

template <class T, class Context>
void sort_and_suppress(Context& context, const RecordNmsTask& task) {
  using Real = typename Image<T>::Real;
  const Records& records = task.records;
  const uint32_t keep =
      task.top_k > 0 ? lesser<int64_t>(task.top_k, records.length) : records.length;
  Real* scores = context.template take<Real>(records.images * records.length);
  Real* sorted = context.template take<Real>(records.images * keep);
  uint32_t* sources = context.template take<uint32_t>(records.images * keep);
  const T* first_score = static_cast<const T*>(records.data) + records.score_field;
  const int64_t fields = records.fields;
  for_each(context, records.images * records.length,
           [=] TC_DEVICE(int64_t i) { scores[i] = first_score[i * fields]; });

  const DType type{DType::kFloat, sizeof(Real)};
  const Rows rows = dense_rows(scores, type, records.images, records.length);
  sort_rows(context, {rows, {sorted, sources, type.bytes, kInt32, keep}, true}, task.valid_count);
  for_each_crew(context, records.images, Suppress<T>{task, {type, true}, sorted, sources, keep});
}

}  // namespace

template <class Context>
void keep_valid_records(Context& context, const Records& records, Scalar threshold) {
  with_float(records.type, [&]<class T>(T) {
    for_each_crew(context, records.images, KeepValid<T>{records, threshold});
  });
}

template <class Context>
void record_nms(Context& context, const RecordNmsTask& task) {
  with_float(task.records.type, [&]<class T>(T) { sort_and_suppress<T>(context, task); });
}

template void keep_valid_records(device::Context&, const Records&, Scalar);
template void record_nms(device::Context&, const RecordNmsTask&);

}  // namespace thrust_contrib
