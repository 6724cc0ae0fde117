// Reads a row of logits as floats, and summarises or writes it a tile at a time.
#pragma once

#include "thrust_contrib/cuda/warp.cuh"
#include "thrust_contrib/ops/sample/cuda/tiers.h"

namespace thrust_contrib::cuda {

using Four = Pack<float, 4>;

/// A lane's part of a tile: four values from each quarter.
using Quarters = Four[4];

/// Positions from the active size on read as NaN, and those that a bitmask forbids as minus
/// infinity.
class LogitRow {
 public:
  __device__ LogitRow(const SampleTask& task, int64_t row)
      : data_(advanced(static_cast<const char*>(task.in.data),
                       row * task.in.pitch * task.in.type.bytes)),
        bitmask_(task.bitmask),
        first_word_(row * ceil_div(task.in.length, 32)),
        length_(task.active),
        type_(task.in.type) {}

  __device__ uint32_t length() const { return length_; }
  __device__ uint32_t tiles() const { return ceil_div(length_, kLogitTile); }

  __device__ float operator[](uint32_t position) const {
    if (position >= length_) return NAN;
    const bool is_allowed = !bitmask_ || bitmask_[first_word_ + position / 32] >> position % 32 & 1;
    const float value = with_logit(
        type_, [&]<class T>(T) { return float(reinterpret_cast<const T*>(data_)[position]); });
    return is_allowed ? value : -INFINITY;
  }

  /// Loads four values from each `first + offset(i)`. `first` is a multiple of four. The offsets
  /// are multiples of 32, and do not descend.
  template <class Offset>
  __device__ __forceinline__ void load(Quarters& values, uint32_t first, Offset offset) const {
    const int32_t left = length_ - first;
    const auto exists = [&](int i, int j) { return int32_t(offset(i)) + j < left; };
    uint32_t allowed[4];
    if (bitmask_) {
      const uint32_t* words = advanced(bitmask_, first_word_ + first / 32);
#pragma unroll
      for (int i = 0; i < 4; ++i) allowed[i] = exists(i, 0) ? words[offset(i) / 32] : 0;
    }
    with_logit(type_, [&]<class T>(T) {
      const T* data = advanced(reinterpret_cast<const T*>(data_), first);
      Pack<T, 4> stored[4];
      if (reinterpret_cast<uintptr_t>(data) % sizeof(stored[0]) == 0 && exists(3, 3)) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          stored[i] = *reinterpret_cast<const Pack<T, 4>*>(data + offset(i));
        }
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          for (int j = 0; j < 4; ++j) {
            stored[i].at[j] = exists(i, j) ? (data + offset(i))[j] : T(NAN);
          }
        }
      }
#pragma unroll
      for (int i = 0; i < 16; ++i) values[i / 4].at[i % 4] = stored[i / 4].at[i % 4];
    });
    if (!bitmask_) return;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint32_t missing = ~0u << min(max(left - int32_t(offset(i)), 0), 4);
      const uint32_t untouched = allowed[i] >> first % 32 | missing;
      for (int j = 0; j < 4; ++j) {
        if ((untouched & 1 << j) == 0) values[i].at[j] = -INFINITY;
      }
    }
  }

  __device__ static uint32_t start_in(uint32_t tile, int quarter) {
    return tile * kLogitTile + quarter * (kLogitTile / 4) + 4 * lane_id();
  }

  /// By a whole warp.
  __device__ __forceinline__ void load_tile(Quarters& values, uint32_t tile) const {
    load(values, start_in(tile, 0), [](int i) { return i * (kLogitTile / 4); });
  }

  /// Into the first-level cache, by a whole warp.
  __device__ void prefetch_tile(uint32_t tile) const {
    const uint32_t position = min(tile * kLogitTile + kLogitTile / 32 * lane_id(), length_ - 1);
    asm volatile("prefetch.global.L1 [%0];" ::"l"(data_ + position * type_.bytes));
    if (bitmask_)
      asm volatile("prefetch.global.L1 [%0];" ::"l"(bitmask_ + first_word_ + position / 32));
  }

 private:
  const char* data_;
  const uint32_t* bitmask_;  ///< Of all the rows, so that it stays one of the kernel's constants.
  int64_t first_word_;
  uint32_t length_;
  DType type_;
};

template <class F>
__device__ __forceinline__ void for_each_value(const Quarters& values, F f) {
#pragma unroll
  for (int i = 0; i < 16; ++i) f(values[i / 4].at[i % 4]);
}

/// A warp stores its tile's summary, and unless `groups` is null the key of each group's greatest.
/// A top-k never asks for the row's total, so then the weights are left out.
__device__ __forceinline__ void summarise(const SampleTask& task, const Quarters& values,
                                          float temperature, bool has_top_k, TileSummary& summary,
                                          uint32_t* groups) {
  float tops[4], least = INFINITY;
  for (int i = 0; i < 4; ++i) {
    tops[i] =
        fmaxf(fmaxf(values[i].at[0], values[i].at[1]), fmaxf(values[i].at[2], values[i].at[3]));
  }
  for_each_value(values, [&](float value) { least = fminf(least, value); });
  // Eight lanes share four groups. A lane hands half of its maxima to its partner at each step, and
  // ends with the group in quarter `lane % 4`.
  const auto trade = [](float lower, float upper, uint32_t bit) {
    const bool is_upper = lane_id() & bit;
    return fmaxf(is_upper ? upper : lower,
                 __shfl_xor_sync(kAllLanes, is_upper ? lower : upper, bit));
  };
  const float top = trade(trade(tops[0], tops[1], 1), trade(tops[2], tops[3], 1), 2);
  const uint32_t key = key_of(trade(top, top, 4));
  if (groups != nullptr && (lane_id() & 4) == 0) groups[lane_id() % 4 * 4 + lane_id() / 8] = key;

  const float greatest = value_of(warp_min(key));
  least = value_of(warp_max(key_of(least)));
  if (has_top_k) {
    if (lane_id() == 0) summary = {greatest, least, 0, 0};
    return;
  }
  const Weigher weigher(greatest, temperature, task.from_probs, task.active);
  weigher.with_function_for_sums([&](auto weigh) {
    const auto column = [&](int j) {
      return sum_of_four(weigh(values[0].at[j]), weigh(values[1].at[j]), weigh(values[2].at[j]),
                         weigh(values[3].at[j]));
    };
    float sum = sum_of_four(column(0), column(1), column(2), column(3));
    for (int half = 16; half > 0; half /= 2) sum += __shfl_xor_sync(kAllLanes, sum, half);
    if (lane_id() == 0) summary = {greatest, least, sum, weigh(greatest)};
  });
}

/// A warp writes a tile of probabilities. It reads no logits if `greatest` says that none is kept.
__device__ __forceinline__ void write_tile(const SampleTask& task, int64_t row, uint32_t tile,
                                           float greatest, const Verdict& verdict) {
  Quarters values = {};
  if (greatest >= verdict.cut) {
    LogitRow(task, row).load_tile(values, tile);
    const Normaliser normalise(verdict.total);
    verdict.weigher.with_function([&](auto weigh) {
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        float& value = values[i / 4].at[i % 4];
        const bool is_kept = verdict.keeps(value, LogitRow::start_in(tile, i / 4) + i % 4);
        value = is_kept ? normalise(weigh(value)) : 0;
      }
    });
  }
  float* out = advanced(task.probabilities, row * task.in.length + LogitRow::start_in(tile, 0));
  const int32_t left = task.in.length - LogitRow::start_in(tile, 0);
  const bool is_aligned = reinterpret_cast<uintptr_t>(out) % sizeof(Four) == 0;
#pragma unroll
  for (int first = 0; first < int{kLogitTile}; first += kLogitTile / 4) {
    const Four& four = values[first / (kLogitTile / 4)];
    if (is_aligned && first + 4 <= left) {
      *reinterpret_cast<Four*>(out + first) = four;
    } else {
      for (int j = 0; j < 4; ++j) {
        if (first + j < left) out[first + j] = four.at[j];
      }
    }
  }
}

}  // namespace thrust_contrib::cuda
