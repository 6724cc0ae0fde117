// One loop serves every pair of types, which keeps the code small.
#include <limits>

#include "thrust_contrib/device.h"
#include "thrust_contrib/ops/cast/task.h"

namespace thrust_contrib::TC_BACK_END {
namespace {

/// As C converts. Where that is undefined, a float is clamped to the integer type, and NaN gives 0.
template <class To, class From>
TC_DEVICE To converted(From x) {
  if constexpr (std::is_same_v<To, Bool>) {
    return {x != 0};
  } else if constexpr (std::is_integral_v<To> && kIsFloat<From>) {
    constexpr To kLow = std::numeric_limits<To>::min(), kHigh = std::numeric_limits<To>::max();
    const double real = x;
    return real != real            ? 0
           : real <= double(kLow)  ? kLow
           : real >= double(kHigh) ? kHigh
                                   : To(real);
  } else if constexpr (sizeof(To) == 2 && kIsFloat<To>) {
    return To(float(x));
  } else {
    return To(x);
  }
}

struct Convert {
  const void* from;
  void* to;
  DType from_type, to_type;

  TC_DEVICE void operator()(int64_t i) const {
    with_number(from_type, [&]<class From>(From) {
      const From x = static_cast<const From*>(from)[i];
      with_number(to_type, [&]<class To>(To) { static_cast<To*>(to)[i] = converted<To>(x); });
    });
  }
};

}  // namespace

void cast(Context& context, const Tensor& from, const Tensor& to) {
  for_each(context, from.size(), Convert{from.data, to.data, from.type, to.type});
}

}  // namespace thrust_contrib::TC_BACK_END
