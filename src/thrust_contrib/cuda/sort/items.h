// The choice of items per thread, as a compile-time constant.
#pragma once

#include <type_traits>

#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda {

template <class F>
auto with_items(int items, F&& f) {
  if (items == kFewItems) return f(std::integral_constant<int, kFewItems>{});
  if (items == 32) return f(std::integral_constant<int, 32>{});
  return f(std::integral_constant<int, kManyItems>{});
}

}  // namespace thrust_contrib::cuda
