// Turns a number of items per thread into a compile-time constant.
#pragma once

#include <type_traits>

namespace thrust_contrib::cuda {

/// Calls `f` with the first choice that is at least `items`, or else the last.
template <int kChoice, int... kOthers, class F>
void with_items(int items, F&& f) {
  if constexpr (sizeof...(kOthers) > 0) {
    if (items > kChoice) return with_items<kOthers...>(items, f);
  }
  f(std::integral_constant<int, kChoice>{});
}

}  // namespace thrust_contrib::cuda
