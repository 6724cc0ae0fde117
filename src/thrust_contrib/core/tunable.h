// What tests and benchmarks can change in the choice of a tier. Nothing here changes a result.
//
// Named values belong in a file called tuning.h, which must be plain C++: every build compiles all
// of those, with or without CUDA. The CUDA ones were measured on an H100.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "thrust_contrib/core/trace.h"

namespace thrust_contrib {

inline std::map<std::string, int64_t*> tunables;
inline std::map<std::string, int64_t> constants;

/// Defines a variable that can be overridden by name, to reach a tier with a small input. By
/// convention it lies in a namespace called `tuning`.
#define TC_TUNABLE(name, value) \
  inline int64_t name = value;  \
  inline const bool name##_is_listed = ::thrust_contrib::tunables.emplace(#name, &name).second

/// Defines a constant that Python reads by name, to size a workspace.
#define TC_CONSTANT(name, value)         \
  inline constexpr int64_t name = value; \
  inline const bool name##_is_listed = ::thrust_contrib::constants.emplace(#name, name).second

inline std::string path_switched_off;

/// The last condition for a path that only makes a call faster. It holds unless a benchmark has
/// switched that path off, to measure what it gains.
inline bool is_on(const char* path) {
  if (path_switched_off.empty() || path_switched_off != path) return true;
  trace("switched-off");
  return false;
}

}  // namespace thrust_contrib
