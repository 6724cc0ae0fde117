// Reads a row of logits as floats, and summarises or writes it a tile at a time.
#pragma once

#include "thrust_contrib/cuda/warp.cuh"
#include "thrust_contrib/ops/sample/cuda/tuning.h"
#include "thrust_contrib/ops/sample/cut.h"
#include "thrust_contrib/ops/sample/summary.h"

namespace thrust_contrib::cuda {

using Four = Pack<float, 4>;

/// A lane's part of a tile: four values from each quarter.
using Quarters = Four[4];

inline constexpr uint32_t kTileGroups = kLogitTile / kSampleGroup;

/// Keys ascend as values descend. NaN counts as minus infinity.
__device__ __forceinline__ uint32_t key_of(float value) {
  return 0x7fffffffu - rung_of(fmaxf(value, -INFINITY));
}
__device__ __forceinline__ float value_of(uint32_t key) {
  return value_at(0x7fffffffu - min(key, key_of(-INFINITY)));
}

/// Positions from the active size on read as NaN.
class LogitRow {
 public:
  __device__ LogitRow(const SampleTask& task, int64_t row)
      : task_(task),
        data_(advanced(static_cast<const char*>(task.in.data),
                       row * task.in.pitch * task.in.type.bytes)) {}

  __device__ uint32_t tiles() const { return ceil_div(task_.active, kLogitTile); }

  __device__ float operator[](uint32_t position) const {
    if (position >= task_.active) return NAN;
    return with_logit(task_.in.type, [&]<class T>(T) {
      return float(reinterpret_cast<const T*>(data_)[position]);
    });
  }

  /// Loads four values from each `start(i)`. Those are multiples of four, and do not descend.
  template <class Start>
  __device__ __forceinline__ void load(Quarters& values, Start start) const {
    with_logit(task_.in.type, [&]<class T>(T) {
      const T* data = reinterpret_cast<const T*>(data_);
      Pack<T, 4> stored[4];
      if (reinterpret_cast<uintptr_t>(data) % sizeof(stored[0]) == 0 &&
          start(3) + 4 <= task_.active) {
#pragma unroll
        for (int i = 0; i < 4; ++i)
          stored[i] = *reinterpret_cast<const Pack<T, 4>*>(data + start(i));
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const T* first = data + start(i);
          const int32_t left = task_.active - start(i);
          for (int j = 0; j < 4; ++j) stored[i].at[j] = j < left ? first[j] : T(NAN);
        }
      }
#pragma unroll
      for (int i = 0; i < 16; ++i) values[i / 4].at[i % 4] = stored[i / 4].at[i % 4];
    });
  }

  __device__ static uint32_t start_in(uint32_t tile, int quarter) {
    return tile * kLogitTile + quarter * (kLogitTile / 4) + 4 * lane_id();
  }

  /// By a whole warp.
  __device__ __forceinline__ void load_tile(Quarters& values, uint32_t tile) const {
    load(values, [&](int i) { return start_in(tile, i); });
  }

  /// Into the first-level cache, by a whole warp.
  __device__ void prefetch_tile(uint32_t tile) const {
    const uint32_t position =
        min(tile * kLogitTile + kLogitTile / 32 * lane_id(), task_.active - 1);
    asm volatile("prefetch.global.L1 [%0];" ::"l"(data_ + position * task_.in.type.bytes));
  }

 private:
  const SampleTask& task_;
  const char* data_;
};

template <class F>
__device__ __forceinline__ void for_each_value(const Quarters& values, F f) {
#pragma unroll
  for (int i = 0; i < 16; ++i) f(values[i / 4].at[i % 4]);
}

/// A warp stores its tile's summary, and unless `groups` is null the key of each group's greatest.
__device__ __forceinline__ void summarise(const SampleTask& task, const Quarters& values,
                                          float temperature, TileSummary& summary,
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
  const Weigher weigher(greatest, temperature, task.from_probs, task.active);
  weigher.with_function([&](auto weigh) {
    const auto column = [&](int j) {
      return sum_of_four(weigh(values[0].at[j]), weigh(values[1].at[j]), weigh(values[2].at[j]),
                         weigh(values[3].at[j]));
    };
    float sum = sum_of_four(column(0), column(1), column(2), column(3));
    for (int half = 16; half > 0; half /= 2) sum += __shfl_xor_sync(kAllLanes, sum, half);
    least = value_of(warp_max(key_of(least)));
    if (lane_id() == 0) summary = {greatest, least, sum, weigh(greatest)};
  });
}

/// All that writing a row's probabilities needs to know.
struct alignas(16) Verdict {
  Weigher weigher;
  float cut;          ///< Greater values are kept,
  uint32_t last_tie;  ///< and equal ones up to this position.
  uint64_t total;
};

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
        const bool takes_ties = LogitRow::start_in(tile, i / 4) + i % 4 <= verdict.last_tie;
        const bool is_kept = value > verdict.cut || (value == verdict.cut && takes_ties);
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
