// Calls any of our functions for a compiler that passes only tensors, or puts all outputs last.
//
// A plan such as "sort_nms $0 $1 $2 None 1" has the function's name, and then a word for each of
// its arguments: None, an integer, a real with a point or an exponent, or `$i` for the i-th of the
// arguments after the plan.
#include <tvm/ffi/any.h>

#include <algorithm>
#include <charconv>

#include "thrust_contrib/ffi/registry.h"

namespace thrust_contrib::ffi {
namespace {

template <class T>
bool parse(std::string_view word, T& value) {
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  return error == std::errc() && end == word.end();
}

TVMFFIAny argument_for(std::string_view word, std::span<const TVMFFIAny> given) {
  TVMFFIAny value{};
  if (size_t i = 0; word.starts_with('$') && parse(word.substr(1), i) && i < given.size()) {
    return given[i];
  }
  if (parse(word, value.v_int64)) {
    value.type_index = kTVMFFIInt;
  } else if (parse(word, value.v_float64)) {
    value.type_index = kTVMFFIFloat;
  } else if (word != "None") {
    fail(kValueError, "plan has '", word, "', expected None, a number or one of ", given.size(),
         " arguments");
  }
  return value;
}

void by_plan(Call& call) {
  const std::string plan = call.text("plan");
  std::istringstream words(plan);
  std::string word;
  words >> word;
  const auto function = std::ranges::find(functions(), ours(word.c_str()), &Function::name);
  if (function == functions().end()) {
    fail(kValueError, "plan names '", word, "', expected one of the plugin's functions");
  }
  std::vector<TVMFFIAny> arguments;
  while (words >> word) arguments.push_back(argument_for(word, call.repeated()));
  tvm::ffi::Any result;
  (*function)(arguments, reinterpret_cast<TVMFFIAny*>(&result));
}

const Define kFunctions{{ours("by_plan"), "plan, argument_0, ..., argument_n", by_plan}};

}  // namespace
}  // namespace thrust_contrib::ffi
