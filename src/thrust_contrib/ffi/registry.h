// The table of packed functions.
#pragma once

#include <deque>
#include <string>

#include "thrust_contrib/ffi/call.h"

namespace thrust_contrib::ffi {

struct Function {
  std::string name;  ///< The full global name.
  Parameters parameters;
  void (*body)(Call&);
  bool defers = false;  ///< Leaves the name to a TVM that has its own.

  /// Runs the body. Anything that goes wrong leaves as an `Error` that names the function.
  void operator()(std::span<const AnyView> arguments, Any* result) const;
};

inline std::string ours(const char* name) { return std::string("tvm.contrib.thrust.") + name; }

/// The registries hold pointers into this, so its items never move.
std::deque<Function>& functions();

/// A static instance adds functions to the table and registers them as the library loads. So the
/// table knows no operation by name, link order does not matter, and a C++ host only has to load
/// us.
struct Define {
  Define(std::initializer_list<Function> more);
};

}  // namespace thrust_contrib::ffi
