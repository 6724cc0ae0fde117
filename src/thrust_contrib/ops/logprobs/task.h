// The checked arguments of `logprobs`, and the arithmetic that gives the same bits on each device.
#pragma once

#include "thrust_contrib/core/valid_count.h"
#include "thrust_contrib/ops/sample/cut.h"

namespace thrust_contrib {

/// A logit above its position. These ascend in the row's stable descending order.
struct Ranked {
  uint64_t bits;

  TC_HOST_DEVICE static Ranked of(float value, uint32_t position) {
    return {uint64_t{key_of(value)} << 32 | position};
  }
  TC_HOST_DEVICE float value() const { return value_of(bits >> 32); }
  TC_HOST_DEVICE uint32_t position() const { return bits; }
};

/// Gives a row's logits their log-probabilities.
class Scorer {
 public:
  /// For a row that does not exist.
  Scorer() = default;

  TC_HOST_DEVICE Scorer(const Verdict& verdict, const RowOptions& options)
      : verdict_(verdict), options_(options) {
    if (verdict.total == 0) return;
    const double top = verdict.weigher(verdict.weigher.greatest());
    log_total_ = logarithm(max(verdict.total / top, 1.0));
  }

  /// `column` is the logit's place in the order. Minus infinity if it is dropped.
  TC_HOST_DEVICE float operator()(float value, uint32_t position, uint32_t column) const {
    // The search for a cut passes over what is too light to count, so top-k goes by the column.
    const bool is_kept = verdict_.total > 0 && value > -INFINITY &&
                         verdict_.keeps(value, position) &&
                         (options_.top_k == 0 || column < options_.top_k) &&
                         (options_.min_p == 0 || verdict_.weigher(value) > 0);
    const double greatest = verdict_.weigher.greatest();
    if (!is_kept || (greatest == INFINITY && value != greatest)) return -INFINITY;
    return (value == greatest ? 0 : (value - greatest) / options_.temperature) - log_total_;
  }

 private:
  /// Of a number from 1 up, to 1e-10. No library's has the same bits everywhere.
  TC_HOST_DEVICE static double logarithm(double x) {
    const int exponent = (bit_cast<int64_t>(x) >> 52) - 1023;
    x = bit_cast<double>(bit_cast<int64_t>(x) - (int64_t{exponent} << 52));
    // ln x = 2 (s + s^3 / 3 + s^5 / 5 + ...), where s is under a third.
    const double s = (x - 1) / (x + 1);
    double sum = 0;
    for (int power = 19; power > 0; power -= 2) sum = sum * (s * s) + 2.0 / power;
    return sum * s + exponent * 0.6931471805599453;
  }

  Verdict verdict_{};
  RowOptions options_{};
  double log_total_ = 0;
};

struct LogprobsTask {
  SampleTask filtered;  ///< The logits and their filters. Each of its samples is scored.
  Integers tokens;
  uint32_t n;
  float *chosen, *values;
  IndexArray ranks, indices;

  /// Past the row if there is no token.
  TC_HOST_DEVICE uint32_t token_of(int64_t sample) const {
    return tokens.data ? min<uint64_t>(tokens[sample], filtered.active) : filtered.active;
  }

  TC_HOST_DEVICE void store_best(int64_t sample, uint32_t column, const Scorer& score,
                                 Ranked logit) const {
    const float value = score(logit.value(), logit.position(), column);
    values[sample * n + column] = value;
    indices.set(sample * n + column, value > -INFINITY ? logit.position() : kNoToken);
  }
};

TC_ON_EACH_DEVICE(void logprobs(Context& context, const LogprobsTask& task))

}  // namespace thrust_contrib
