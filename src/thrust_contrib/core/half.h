// float16 and bfloat16 as storage. Arithmetic happens in float; stores round to nearest even.
#pragma once

#include "thrust_contrib/core/portable.h"

namespace thrust_contrib {

struct Half {
  uint16_t bits;

  Half() = default;

  TC_HOST_DEVICE explicit Half(float value) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const uint32_t word = bit_cast<uint32_t>(value);
    const uint32_t size = word & 0x7fffffff;
    uint32_t result;
    if (size > 0x7f800000) {
      result = 0x7fff;
    } else if (size < 0x38800000) {
      // Subnormal: floats near 0.5 have the same spacing, so the addition does the rounding.
      result = bit_cast<uint32_t>(bit_cast<float>(size) + 0.5f) - 0x3f000000;
    } else {
      result = min((size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13, 0x7c00u);
    }
    bits = static_cast<uint16_t>((word >> 16 & 0x8000) | result);
#endif
  }

  TC_HOST_DEVICE operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    const uint32_t size = bits & 0x7fffu;
    const uint32_t rebias = size >= 0x7c00 ? 0x70000000 : 0x38000000;
    const uint32_t word = size < 0x400 ? bit_cast<uint32_t>(static_cast<float>(size) * 0x1p-24f)
                                       : (size << 13) + rebias;
    return bit_cast<float>(word | (bits & 0x8000u) << 16);
#endif
  }
};

struct BrainFloat {
  uint16_t bits;

  BrainFloat() = default;

  TC_HOST_DEVICE explicit BrainFloat(float value) {
    const uint32_t word = bit_cast<uint32_t>(value);
    const uint32_t rounded = (word + 0x7fff + (word >> 16 & 1)) >> 16;
    bits = static_cast<uint16_t>(value != value ? 0x7fff : rounded);
  }

  TC_HOST_DEVICE operator float() const { return bit_cast<float>(uint32_t{bits} << 16); }
};

}  // namespace thrust_contrib
