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

  int64_t count;                   ///< Of samples, or of rows of probabilities.
  float* probabilities = nullptr;  ///< If this is set, nothing below is.

  Draws draws{};
  Option<double> rows{};
  IndexArray tokens{};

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
