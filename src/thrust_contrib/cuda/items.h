// Turns a choice of kernel into a compile-time constant.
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

/// Calls `f(may_start)`. Starts cost a kernel registers, and up to a tenth of its speed, so narrow
/// keys have a second one without them.
template <class Key, class F>
void with_starts(bool has_starts, F&& f) {
  if constexpr (sizeof(Key) == 4) {
    if (!has_starts) return f(std::false_type{});
  }
  f(std::true_type{});
}

}  // namespace thrust_contrib::cuda
