// Thresholds that tests and benchmarks can override by name, to reach a tier with a small input.
// None changes a result. The CUDA ones were measured on an H100.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace thrust_contrib {

inline std::map<std::string, int64_t*>& tunables() {
  static std::map<std::string, int64_t*> by_name;
  return by_name;
}

/// Defines the variable `name`. By convention it lies in a namespace called `tuning`.
#define TC_TUNABLE(name, value) \
  inline int64_t name = value;  \
  inline const bool name##_is_listed = ::thrust_contrib::tunables().emplace(#name, &name).second

}  // namespace thrust_contrib
