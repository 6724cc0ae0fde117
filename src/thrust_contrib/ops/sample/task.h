// The checked arguments of `sample` and `probabilities`.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/rows.h"

namespace thrust_contrib {

/// The weights of a longer row could overflow their 64-bit sum.
inline constexpr int64_t kMaxSampleLength = 1 << 24;

/// A number, or an array that only the device may read.
template <class T>
struct Option {
  T number{};
  const void* data = nullptr;
  DType type{};
  bool is_shared = true;  ///< One value serves every row or sample.

  TC_HOST_DEVICE T operator[](int64_t i) const {
    if (data == nullptr) return number;
    return with_source_of<T>(type, [&](auto zero) {
      return static_cast<T>(static_cast<const decltype(zero)*>(data)[is_shared ? 0 : i]);
    });
  }
};

/// The options that each row has, as indices.
enum RowOption { kTemperature, kTopK, kTopP, kMinP, kRowOptions };

/// Where each sample's random number comes from.
struct Draws {
  bool is_seeded = false;
  Option<double> uniform;
  Option<uint64_t> seed, offset;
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

  TC_HOST_DEVICE int64_t row_of(int64_t sample) const {
    if (rows.data == nullptr) return sample;
    return static_cast<int64_t>(min(max(rows[sample], 0.0), static_cast<double>(in.count - 1)));
  }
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
