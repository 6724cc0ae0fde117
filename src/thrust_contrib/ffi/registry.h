// The table of packed functions.
#pragma once

#include <string>
#include <vector>

#include "thrust_contrib/ffi/call.h"

namespace thrust_contrib::ffi {

struct Function {
  std::string name;        ///< The full global name.
  const char* parameters;  ///< For the message about a wrong count.
  int fewest, most;
  void (*body)(Call&);
  bool defers = false;  ///< Leaves the name to a TVM that has its own.

  /// Runs the body. Anything that goes wrong leaves as an `Error` that names the function.
  void operator()(std::span<const TVMFFIAny> arguments, TVMFFIAny* result) const;
};

inline constexpr int kAnyCount = 0x7fffffff;

inline std::string ours(const char* name) { return std::string("tvm.contrib.thrust.") + name; }

std::vector<Function>& functions();

/// A static instance adds functions to the table, so that the table knows no module by name.
struct Define {
  Define(std::initializer_list<Function> more) { functions().insert(functions().end(), more); }
};

}  // namespace thrust_contrib::ffi
