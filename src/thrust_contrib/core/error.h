// The one exception that the library throws. The FFI layer adds the function's name.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace thrust_contrib {

struct Error : std::runtime_error {
  Error(const char* kind, const std::string& message) : runtime_error(message), kind(kind) {}
  const char* kind;  ///< The name of a Python exception class.
};

inline constexpr const char* kValueError = "ValueError";
inline constexpr const char* kTypeError = "TypeError";
inline constexpr const char* kMemoryError = "MemoryError";
inline constexpr const char* kRuntimeError = "RuntimeError";

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const char* kind, const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error(kind, message.str());
}

}  // namespace thrust_contrib
