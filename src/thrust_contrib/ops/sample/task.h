// The checked arguments of `sample` and `probabilities`.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/rows.h"

namespace thrust_contrib {

/// The weights of a longer row could overflow their 64-bit sum.
inline constexpr int64_t kMaxSampleLength = 1 << 24;

/// The token of a row that has no weight, or does not exist.
inline constexpr int64_t kNoToken = -1;

/// The options that each row has, as indices.
enum RowOption { kTemperature, kTopK, kTopP, kMinP, kRowOptions };

/// One row's options, clamped. They are rounded to float32, so that a number and an array agree.
struct RowOptions {
  RowOptions() = default;
  TC_HOST_DEVICE RowOptions(const double (&given)[kRowOptions], uint32_t length,
                            bool ignores_greedy)
      : temperature(given[kTemperature]),
        top_p(given[kTopP] < 1 ? given[kTopP] : 1),
        min_p(given[kMinP] > 0 ? min(given[kMinP], 1.0) : 0),
        top_k(given[kTopK] >= 1 && given[kTopK] < length ? uint32_t(given[kTopK]) : 0) {
    const bool is_greedy = !(given[kTemperature] > 0);
    if (is_greedy || top_p <= 0) temperature = 1, top_k = 1;
    if (is_greedy && ignores_greedy) top_k = 0, top_p = 1, min_p = 0;
  }

  /// Min-p makes no cut, since it needs no order.
  TC_HOST_DEVICE bool has_cut() const { return top_k > 0 || top_p < 1; }
  TC_HOST_DEVICE bool keeps_all() const { return !has_cut() && min_p == 0; }

  float temperature, top_p, min_p;
  uint32_t top_k;  ///< Zero keeps all. Greedy rows have 1.
};

/// Where each sample's random number comes from.
struct Draws {
  bool is_seeded = false;
  Option<double> uniform;
  Option<uint64_t> seed, offset;
  const uint32_t* streams = nullptr;  ///< The back end sets these, if samples `may_repeat`.
};

struct SampleTask {
  Rows in;
  uint32_t active;  ///< Columns from here on have no weight.
  bool from_probs;
  Option<double> options[kRowOptions];

  int64_t count;                      ///< Of samples, or of rows of probabilities.
  const uint32_t* bitmask = nullptr;  ///< [rows, words]. A logit whose bit is 0 is minus infinity.
  bool ignores_greedy = false;        ///< A greedy row counts as unfiltered, at temperature 1.
  float* probabilities = nullptr;     ///< If this is set, nothing below is.

  Draws draws{};
  Option<double> rows{};
  IndexArray tokens{};

  TC_HOST_DEVICE const uint32_t* bitmask_of(int64_t row) const {
    return bitmask ? bitmask + row * ceil_div(in.length, 32) : nullptr;
  }

  TC_HOST_DEVICE RowOptions options_of(const double (&given)[kRowOptions]) const {
    return {given, active, ignores_greedy};
  }

  TC_HOST_DEVICE RowOptions options_of(int64_t row) const {
    double given[kRowOptions];
    for (int i = 0; i < kRowOptions; ++i) given[i] = options[i].get(row);
    return options_of(given);
  }

  /// -1 if there is no such row.
  TC_HOST_DEVICE int64_t row_of(int64_t sample) const {
    if (rows.data == nullptr) return sample;
    const double row = rows.get(sample);
    return row >= 0 && row < in.count ? static_cast<int64_t>(row) : -1;
  }

  /// Whether two samples can have one row, seed and offset without sharing a single seed.
  bool may_repeat() const { return rows.data != nullptr && !draws.seed.is_shared; }
};

/// Calls `f` with a zero of the type that logits are stored as.
TC_NO_EXEC_CHECK
template <class F>
TC_HOST_DEVICE inline auto with_logit(DType type, F&& f) {
  if (type.bytes == 4) return f(float{});
  return type.kind == DType::kFloat ? f(Half{}) : f(BrainFloat{});
}

TC_ON_EACH_DEVICE(void sample(Context& context, const SampleTask& task))

}  // namespace thrust_contrib
