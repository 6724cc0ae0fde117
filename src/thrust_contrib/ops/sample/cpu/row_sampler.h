// One thread finds what a row keeps, in tiles whose greatest values say which can be skipped.
#pragma once

#include <algorithm>
#include <utility>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/convert.h"
#include "thrust_contrib/cpu/vectorize.h"
#include "thrust_contrib/ops/sample/cut.h"
#include "thrust_contrib/ops/sample/summary.h"

namespace thrust_contrib::cpu {

/// A selection's histogram has at most 2^this bins, which stay in the first-level cache.
inline constexpr int kMaxBinBits = 11;

/// The cut at which the values' measures first add up to `target`, or none if they never do. Each
/// round keeps only the bin where that happens, and so overwrites `values`.
template <class Measure>
Cut find_cut(float* values, size_t count, uint64_t target, Measure measure) {
  while (count > 0) {
    int32_t low = INT32_MAX, high = INT32_MIN;
    for (size_t i = 0; i < count; ++i) {
      low = min(low, rung_of(values[i])), high = max(high, rung_of(values[i]));
    }
    const uint32_t range = uint32_t(high) - low;
    const int shift = max(bit_width(range) - min(bit_width(count) + 1, kMaxBinBits), 0);
    const auto bin_of = [&](float value) { return (uint32_t(high) - rung_of(value)) >> shift; };
    const uint32_t bins = (range >> shift) + 1;
    uint64_t sums[1 << kMaxBinBits];
    std::fill_n(sums, bins, 0);
    for (size_t first = 0; first < count; first += kLogitTile) {
      const size_t size = min<size_t>(kLogitTile, count - first);
      uint64_t measures[kLogitTile];
      uint32_t places[kLogitTile];
      for (size_t i = 0; i < size; ++i) measures[i] = measure(values[first + i]);
      for (size_t i = 0; i < size; ++i) places[i] = bin_of(values[first + i]);
      for (size_t i = 0; i < size; ++i) sums[places[i]] += measures[i];
    }
    uint32_t bin = 0;
    for (; bin < bins && sums[bin] < target; ++bin) target -= sums[bin];
    if (bin == bins) break;
    if (shift == 0)
      return cut_among_ties(value_at(high - bin), target, measure(value_at(high - bin)));
    count =
        std::remove_if(values, values + count, [&](float x) { return bin_of(x) != bin; }) - values;
  }
  return {};
}

/// One worker's scratch, and what it last learnt of a row.
class RowSampler {
 public:
  RowSampler(Context& context, const SampleTask& task)
      : task_(task),
        tiles_(ceil_div(task.active, kLogitTile)),
        widened_(context.take<float>(task.in.type == kFloat32 && !task.bitmask ? 0 : task.active)),
        candidates_(context.take<float>(task.active)),
        maxima_(context.take<float>(tiles_)),
        before_(context.take<Tally>(tiles_ + 1)) {}

  /// Finds which tokens `row` keeps, unless it was the last one too.
  void prepare(int64_t row) {
    if (std::exchange(row_, row) == row) return;
    const float greatest = read_row();
    const RowOptions options = task_.options_of(row);
    weigher_ = Weigher(greatest, options.temperature, task_.from_probs, task_.active);
    Cut cut;
    if (weigher_.has_weight() && options.top_k > 0) cut = cut_at_k(options.top_k);
    if (options.keeps_all() || options.top_p < 1) {
      options.top_k > 0 ? tally(cut) : tally_by_tiles(options.temperature);
    }
    if (options.keeps_all()) return;
    if (weigher_.has_weight() && options.top_p < 1) cut = cut_at_p(options.top_p, cut);
    weigher_.drop_under(options.min_p);
    tally(cut);
  }

  int64_t pick(uint64_t fraction) const {
    if (total() == 0) return kNoToken;
    const uint64_t target = part_of(total(), fraction);
    const auto is_short = [&](const Tally& tally) { return kept_.weight(tally) <= target; };
    const size_t tile = std::partition_point(before_, before_ + tiles_, is_short) - before_ - 1;
    Tally running = before_[tile];
    // A tile's own sum may exceed that of its weights. The excess goes to its last token.
    uint32_t token = 0;
    for (size_t i = tile * kLogitTile; i < end_of(tile) && is_short(running); ++i) {
      const uint64_t before = kept_.weight(running);
      kept_.add(running, values_[i], weigher_(values_[i]));
      if (kept_.weight(running) > before) token = i;
    }
    return token;
  }

  void write_probabilities(float* __restrict__ out) const {
    const Normaliser normalise(total());
    const Cut cut = kept_.cut;
    const float floor = max(cut.value, weigher_.floor());
    weigher_.with_function([&](auto weigh) {
      for (size_t tile = 0; tile < tiles_; ++tile) {
        const size_t begin = tile * kLogitTile, end = end_of(tile);
        if (maxima_[tile] < floor) {
          std::fill(out + begin, out + end, 0.0f);
          continue;
        }
        for (size_t i = begin; i < end; ++i) {
          const float probability = normalise(weigh(values_[i]));
          out[i] = values_[i] >= cut.value ? probability : 0;
        }
        if (before_[tile + 1].ties <= cut.ties) continue;
        for (size_t i = begin, ties = before_[tile].ties; i < end; ++i) {
          if (values_[i] == cut.value && ties++ >= cut.ties) out[i] = 0;
        }
      }
    });
    std::fill(out + task_.active, out + task_.in.length, 0.0f);
  }

  Verdict verdict() const {
    Verdict verdict{weigher_, kept_.cut.value, ~0u, total()};
    if (kept_.cut.ties == 0 || kept_.cut.ties >= before_[tiles_].ties) return verdict;
    const auto is_short = [&](const Tally& tally) { return tally.ties < kept_.cut.ties; };
    const size_t tile = std::partition_point(before_, before_ + tiles_, is_short) - before_ - 1;
    for (size_t i = tile * kLogitTile, ties = before_[tile].ties; ties < kept_.cut.ties; ++i) {
      ties += values_[i] == verdict.cut, verdict.last_tie = i;
    }
    return verdict;
  }

  /// As floats, under the bitmask.
  const float* values() const { return values_; }

  /// Calls `f(begin, end)` for each tile that has a value from `floor` up.
  template <class F>
  void visit_tiles(float floor, F f) const {
    for (size_t tile = 0; tile < tiles_; ++tile) {
      if (maxima_[tile] >= floor) f(tile * kLogitTile, end_of(tile));
    }
  }

  /// At least k values reach the k-th greatest of the tiles' maxima.
  float floor_of_top(uint32_t k) {
    std::copy_n(maxima_, tiles_, candidates_);
    return find_cut(candidates_, tiles_, k, one).value;
  }

 private:
  static constexpr auto one = [](float) { return uint64_t{1}; };

  size_t end_of(size_t tile) const { return min<size_t>((tile + 1) * kLogitTile, task_.active); }
  uint64_t total() const { return kept_.weight(before_[tiles_]); }

  void mask_tile(const float* from, size_t tile) {
    const uint32_t* words = task_.bitmask_of(row_);
    for (size_t first = tile * kLogitTile; first < end_of(tile); first += 32) {
      const uint32_t word = words[first / 32], size = min<size_t>(32, task_.active - first);
      for (uint32_t i = 0; i < size; ++i) {
        const float value = from[first + i];
        widened_[first + i] = word >> i & 1 ? value : -INFINITY;
      }
    }
  }

  /// Returns the greatest value.
  float read_row() {
    if (task_.in.type == kFloat32) {
      values_ = static_cast<const float*>(task_.in.data) + row_ * task_.in.pitch;
    } else {
      widen(task_.in.data, task_.in.type, row_ * task_.in.pitch, task_.active, widened_);
      values_ = widened_;
    }
    const float* const given = values_;
    if (task_.bitmask) values_ = widened_;
    float greatest = -INFINITY;
    for (size_t tile = 0; tile < tiles_; ++tile) {
      if (task_.bitmask) mask_tile(given, tile);
      // Compilers vectorise a maximum of integers, but not one of floats.
      int32_t high = rung_of(-INFINITY);
      for (size_t i = tile * kLogitTile, end = end_of(tile); i < end; ++i) {
        high = max(high, rung_of(values_[i] > -INFINITY ? values_[i] : -INFINITY));
      }
      maxima_[tile] = value_at(high);
      greatest = max(greatest, maxima_[tile]);
    }
    return greatest;
  }

  /// Copies the values from `floor` up to the candidates, and returns how many there are.
  size_t collect(float floor) {
    size_t count = 0;
    visit_tiles(floor, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        candidates_[count] = values_[i];
        count += values_[i] >= floor;
      }
    });
    return count;
  }

  Cut cut_at_k(uint32_t k) {
    return find_cut(candidates_, collect(max(floor_of_top(k), weigher_.floor())), k, one);
  }

  /// The tally must be that of `earlier`.
  Cut cut_at_p(float top_p, Cut earlier) {
    const uint64_t target = nucleus(total(), top_p);
    // Weights this small cannot add up to what is dropped, so the cut is not among them.
    // The total may be too high by one part in a million, and so what is dropped too.
    const uint64_t dropped = total() - min(target + (total() >> 18) + task_.active, total());
    const float small = static_cast<float>(dropped / task_.active) / 2;
    const size_t count =
        collect(max(earlier.value, weigher_.bound(max(small, Weigher::kLeastWhole))));
    return weigher_.with_function([&](auto weigh) {
      return find_cut(candidates_, count, target, [&](float x) { return whole(weigh(x)); });
    });
  }

  /// Of the whole row, as summary.h defines it.
  void tally_by_tiles(float temperature) {
    kept_ = Kept(weigher_, {});
    before_[0] = {};
    for (size_t tile = 0; tile < tiles_; ++tile) {
      TileSummary summary{maxima_[tile], 0, 0, 0};
      if (weigher_(summary.greatest) > Weigher::kLeastWhole) {
        const Weigher own(summary.greatest, temperature, task_.from_probs, task_.active);
        const float* values = values_ + tile * kLogitTile;
        const size_t size = end_of(tile) - tile * kLogitTile;
        float w[kLogitTile], sums[32];
        own.with_function_for_sums([&](auto weigh) {
          for (size_t i = 0; i < size; ++i) w[i] = weigh(values[i]);
        });
        std::fill(w + size, w + kLogitTile, 0.0f);
        for (size_t i = 0; i < 128; ++i)
          w[i] = sum_of_four(w[i], w[i + 128], w[i + 256], w[i + 384]);
        for (size_t i = 0; i < 32; ++i) {
          sums[i] = sum_of_four(w[4 * i], w[4 * i + 1], w[4 * i + 2], w[4 * i + 3]);
        }
        for (size_t half = 16; half > 0; half /= 2) {
          for (size_t i = 0; i < half; ++i) sums[i] += sums[i + half];
        }
        summary.weight = sums[0];
        summary.greatest_weight = own(summary.greatest);
      }
      before_[tile + 1] = before_[tile] + Tally{summary.weight_in(weigher_)};
    }
  }

  void tally(Cut cut) {
    const Kept kept = kept_ = Kept(weigher_, cut);
    const float floor = max(cut.value, weigher_.floor());
    before_[0] = {};
    weigher_.with_function([&](auto weigh) {
      for (size_t tile = 0; tile < tiles_; ++tile) {
        Tally sum;
        const size_t end = maxima_[tile] < floor ? 0 : end_of(tile);
        for (size_t i = tile * kLogitTile; i < end; ++i)
          kept.add(sum, values_[i], weigh(values_[i]));
        before_[tile + 1] = before_[tile] + sum;
      }
    });
  }

  const SampleTask& task_;
  size_t tiles_;
  float *widened_, *candidates_, *maxima_;
  Tally* before_;  ///< For each tile and for the row's end, all that comes before.

  int64_t row_ = -1;
  const float* values_ = nullptr;
  Weigher weigher_{};
  Kept kept_{};
};

/// Shares a task's samples among threads. They are taken row by row, so that a row is prepared once
/// whatever their order.
class RowWork {
 public:
  RowWork(Context& context, const SampleTask& task) : task_(task) {
    const size_t placed = task.rows.data ? task.count : 0;
    keys_ = {context.take<DrawKey>(placed), placed};
    for (size_t i = 0; i < placed; ++i) keys_[i] = DrawKey::of(task, i);
    std::sort(keys_.begin(), keys_.end());
    const int workers =
        min<int64_t>(workers_for(task.count * task.in.length * 3 * kPassCost), task.count);
    samplers_.reserve(workers);
    for (int i = 0; i < workers; ++i) samplers_.emplace_back(context, task);
  }

  int workers() const { return samplers_.size(); }

  /// In order. There are none unless the task has `rows`.
  std::span<const DrawKey> keys() const { return keys_; }

  /// Calls `f(sample, row, sampler, worker)`. The sampler has prepared the row, unless that is -1.
  template <class F>
  void run(F f) {
    parallel_ranges(workers(), task_.count, [&](int64_t begin, int64_t end, int worker) {
      vectorized([&] {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t sample = keys_.empty() ? i : keys_[i].sample, row = task_.row_of(sample);
          if (row >= 0) samplers_[worker].prepare(row);
          f(sample, row, samplers_[worker], worker);
        }
      });
    });
  }

 private:
  const SampleTask& task_;
  std::span<DrawKey> keys_;
  std::vector<RowSampler> samplers_;
};

}  // namespace thrust_contrib::cpu
