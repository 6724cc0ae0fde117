// Non-maximum suppression: each candidate in turn is tested against the kept boxes, a vector of
// them at a time. Where many may be kept, they lie in a tree, and most are skipped.
#include "thrust_contrib/cpu/for_each.h"
#include "thrust_contrib/cpu/vectorize.h"
#include "thrust_contrib/ops/nms/spatial.h"
#include "thrust_contrib/ops/nms/task.h"
#include "thrust_contrib/sort_rows.h"

namespace thrust_contrib::cpu {
namespace {

constexpr uint32_t kWidth = 32;

/// Going through this many kept boxes costs what building and searching a tree does.
constexpr uint32_t kTreeMinKept = 1024;

/// `kWidth` boxes or nodes, a field to an array.
template <class Real>
struct Vector {
  Real x0[kWidth], y0[kWidth], x1[kWidth], y1[kWidth];
  uint32_t first_group[kWidth], last_group[kWidth];

  Box<Real> box(size_t i) const { return {x0[i], y0[i], x1[i], y1[i]}; }
  Bounds<Real> get(size_t i) const { return {box(i), first_group[i], last_group[i]}; }

  void set(size_t i, const Bounds<Real>& bounds) {
    x0[i] = bounds.box.x0, y0[i] = bounds.box.y0, x1[i] = bounds.box.x1, y1[i] = bounds.box.y1;
    first_group[i] = bounds.first_group, last_group[i] = bounds.last_group;
  }

  void clear() {
    for (uint32_t i = 0; i < kWidth; ++i) set(i, Bounds<Real>::nothing());
  }
};

/// The kept boxes of one row, in numbered slots. Level 0 holds them, and each entry of a higher
/// level bounds one vector of the level below.
template <class Real>
struct Kept {
  static constexpr int kLevels = 3;

  Vector<Real>* levels[kLevels];
  int64_t* labels;

  static int64_t vectors(int level, int64_t slots) {
    return ceil_div(slots, int64_t{kWidth} << 5 * level);
  }
};

template <class Real>
struct Candidate {
  Box<Real> box, core;
  int64_t label;
  Real threshold;

  /// To any box under the vector `index` of `kLevel`.
  template <int kLevel>
  bool falls(const Kept<Real>& kept, uint32_t index) const {
    const Vector<Real>& vector = kept.levels[kLevel][index];
    uint32_t near = mask_of<kWidth>([&](size_t i) { return vector.box(i).meets(core); });
    if (near == 0) return false;
    near &= mask_of<kWidth>([&, group = group_of(label)](size_t i) -> bool {
      return (vector.first_group[i] <= group) & (group <= vector.last_group[i]);
    });
    for (; near != 0; near &= near - 1) {
      const uint32_t i = countr_zero(near), below = index * kWidth + i;
      if constexpr (kLevel > 0) {
        if (falls<kLevel - 1>(kept, below)) return true;
      } else {
        if (kept.labels[below] == label && vector.box(i).iou(box) > threshold) return true;
      }
    }
    return false;
  }
};

/// With `kTop` zero, kept boxes fill the slots in turn. Else each rank has its own in `slots`.
template <int kTop, class Real>
void suppress_row(const NmsTask& task, int64_t row, const Candidates& candidates,
                  const Kept<Real>& kept, const uint32_t* slots) {
  const Real threshold = static_cast<Real>(task.iou_threshold.get());
  const uint32_t quota = task.quota(), size = candidates.count(row);
  for (int level = 0; kTop > 0 && level <= kTop; ++level) {
    for (int64_t i = 0; i < kept.vectors(level, size); ++i) kept.levels[level][i].clear();
  }
  uint32_t count = 0;
  for (uint32_t rank = 0; rank < size && count < quota; ++rank) {
    const uint32_t position = candidates.position(row, rank);
    if (position == Candidates::kNone) continue;
    const Box<Real> box = task.box<Real>(row, position);
    const Candidate<Real> own{box, box.core(threshold), task.label(row, position), threshold};
    const uint32_t tops = kept.vectors(kTop, kTop > 0 ? size : count);
    bool falls = false;
    for (uint32_t i = 0; !falls && i < tops; ++i) falls = own.template falls<kTop>(kept, i);
    if (falls) continue;

    if (kTop == 0 && count % kWidth == 0) kept.levels[0][count / kWidth].clear();
    uint32_t slot = kTop > 0 ? slots[rank] : count;
    kept.labels[slot] = own.label;
    const Bounds<Real> bounds{box, group_of(own.label), group_of(own.label)};
    for (int level = 0; level <= kTop; ++level, slot /= kWidth) {
      Vector<Real>& vector = kept.levels[level][slot / kWidth];
      vector.set(slot % kWidth, vector.get(slot % kWidth).joined(bounds));
    }
    task.indices.set(row * task.max_output + count++, position);
  }
  task.counts.set(row, count);
  for (int64_t slot = count; slot < task.padded_slots(); ++slot) {
    task.indices.set(row * task.max_output + slot, -1);
  }
}

/// The place of each rank in the spatial order, for the first `size(row)` ranks of each row.
template <class Real, class Size>
const uint32_t* spatial_slots(Context& context, const NmsTask& task, const Candidates& candidates,
                              int workers, int64_t total, Size size) {
  const Rows& scores = task.scores;
  uint64_t* keys = context.take_sparse<uint64_t>(scores.size(), total);
  uint32_t* order = context.take_sparse<uint32_t>(scores.size(), total);
  uint32_t* slots = context.take_sparse<uint32_t>(scores.size(), total);
  parallel_for(workers, scores.count, [&](int64_t row, int) {
    for (uint32_t rank = 0, end = size(row); rank < end; ++rank) {
      const uint32_t at = candidates.position(row, rank);
      keys[row * scores.length + rank] =
          at == Candidates::kNone ? 0 : spatial_key(task.box<Real>(row, at), task.label(row, at));
    }
  });
  const Rows rows = dense_rows(keys, {DType::kUnsigned, 8}, scores.count, scores.length);
  sort_rows(context, valid_positions_of(rows, false, order), size);
  parallel_for(workers, scores.count, [&](int64_t row, int) {
    const int64_t first = row * scores.length;
    for (uint32_t i = 0, end = size(row); i < end; ++i) slots[first + order[first + i]] = i;
  });
  return slots;
}

template <class Real>
void suppress_rows(Context& context, const NmsTask& task, const Candidates& candidates) {
  const Rows& scores = task.scores;
  const int workers = min<int64_t>(workers_for(scores.size() * kSortCost), scores.count);
  const uint32_t most_listed = is_on("nms-tree") ? kTreeMinKept : ~0u;
  const auto tree_size = [&](int64_t row) {
    return min(candidates.count(row), task.quota()) > most_listed ? candidates.count(row) : 0;
  };
  int64_t total = 0;
  uint32_t most = min(task.capacity(), most_listed);
  for (int64_t row = 0; row < scores.count; ++row) {
    total += tree_size(row);
    most = max(most, tree_size(row));
  }
  trace(total > 0 ? "nms-tree" : "nms-list");
  const uint32_t* slots =
      total > 0 ? spatial_slots<Real>(context, task, candidates, workers, total, tree_size)
                : nullptr;

  Kept<Real>* all = context.take<Kept<Real>>(workers);
  for (Kept<Real>& kept : std::span(all, workers)) {
    kept.labels = context.take<int64_t>(most);
    for (int level = 0; level < kept.kLevels; ++level) {
      kept.levels[level] = context.take<Vector<Real>>(kept.vectors(level, most));
    }
  }
  parallel_for(workers, scores.count, [&](int64_t row, int worker) {
    vectorized([&] {
      if (tree_size(row) == 0) return suppress_row<0>(task, row, candidates, all[worker], nullptr);
      suppress_row<Kept<Real>::kLevels - 1>(task, row, candidates, all[worker],
                                            slots + row * scores.length);
    });
  });
}

}  // namespace

void suppress(Context& context, const NmsTask& task, const Candidates& candidates) {
  with_real(task.box_type,
            [&]<class Real>(Real) { suppress_rows<Real>(context, task, candidates); });
}

}  // namespace thrust_contrib::cpu
