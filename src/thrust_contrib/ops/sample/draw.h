// A sample's random number, as a fraction of 2^64.
#pragma once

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

/// Samples that share a seed take a stream each. One with its own takes stream 0, wherever it is.
TC_HOST_DEVICE inline uint64_t draw(const Draws& draws, int64_t sample) {
  if (!draws.is_seeded) return fraction_of(draws.uniform[sample]);
  return philox(draws.seed[sample], draws.offset[sample], draws.seed.is_shared ? sample : 0);
}

}  // namespace thrust_contrib
