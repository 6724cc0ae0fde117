// A sample's random number, as a fraction of 2^64.
#pragma once

#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>

#include "thrust_contrib/ops/sample/task.h"

namespace thrust_contrib {

/// The first 64 bits of Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), with their constants.
TC_HOST_DEVICE inline uint64_t philox(uint64_t key, uint64_t offset, uint64_t stream) {
  uint32_t a = offset, b = offset >> 32, c = stream, d = stream >> 32;
  uint32_t key_low = key, key_high = key >> 32;
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xd2511f53} * a, second = uint64_t{0xcd9e8d57} * c;
    a = second >> 32 ^ b ^ key_low;
    c = first >> 32 ^ d ^ key_high;
    b = second;
    d = first;
    key_low += 0x9e3779b9;
    key_high += 0xbb67ae85;
  }
  return uint64_t{a} << 32 | b;
}

/// Clamps to [0, 1). NaN becomes 0.
TC_HOST_DEVICE inline uint64_t fraction_of(double share) {
  return share >= 1 ? ~uint64_t{0} : share > 0 ? static_cast<uint64_t>(share * 0x1p64) : 0;
}

/// Rounded down, so it is less than a `total` that is not zero.
TC_HOST_DEVICE inline uint64_t part_of(uint64_t total, uint64_t fraction) {
  return static_cast<unsigned __int128>(total) * fraction >> 64;
}

/// Samples that share one seed take a stream each. One with its own takes stream 0, wherever it is,
/// or the next if an earlier sample has the same row, seed and offset.
TC_HOST_DEVICE inline uint64_t draw(const Draws& draws, int64_t sample) {
  if (!draws.is_seeded) return fraction_of(draws.uniform.get(sample));
  const uint64_t stream = draws.seed.is_shared ? sample : draws.streams ? draws.streams[sample] : 0;
  return philox(draws.seed.get(sample), draws.offset.get(sample), stream);
}

/// Sorting by this groups the samples by row, and puts those that repeat a draw side by side.
struct DrawKey {
  int64_t row;
  uint64_t seed, offset;
  int64_t sample;

  TC_HOST_DEVICE static DrawKey of(const SampleTask& task, int64_t sample) {
    return {task.row_of(sample), task.draws.seed.get(sample), task.draws.offset.get(sample),
            sample};
  }

  TC_HOST_DEVICE bool operator<(const DrawKey& other) const {
    if (row != other.row) return row < other.row;
    if (seed != other.seed) return seed < other.seed;
    return offset != other.offset ? offset < other.offset : sample < other.sample;
  }

  /// How many of the sorted keys from `first` to `last` come before this one.
  TC_HOST_DEVICE int64_t rank_among(const DrawKey* first, const DrawKey* last) const {
    return thrust::lower_bound(thrust::seq, first, last, *this) - first;
  }

  /// How many samples before this one have its draw. It must lie among the `sorted` keys.
  TC_HOST_DEVICE uint32_t stream_in(const DrawKey* sorted) const {
    return this - sorted - DrawKey{row, seed, offset, 0}.rank_among(sorted, this);
  }
};

}  // namespace thrust_contrib
