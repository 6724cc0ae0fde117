// Calls any of our functions for a compiler that passes only tensors, or puts all outputs last.
//
// A plan such as "sort_nms $0 $1 $2 None 1" has the function's name, and then a word for each of
// its arguments: None, an integer, a real with a point or an exponent, or `$i` for the i-th of the
// arguments after the plan.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>

#include <algorithm>
#include <charconv>
#include <memory>

#include "thrust_contrib/ffi/registry.h"

namespace thrust_contrib::ffi {
namespace {

template <class T>
bool parse(std::string_view word, T& value) {
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  return error == std::errc() && end == word.end();
}

AnyView argument_for(std::string_view word, std::span<const AnyView> given) {
  if (size_t i = 0; word.starts_with('$') && parse(word.substr(1), i) && i < given.size()) {
    return given[i];
  }
  if (int64_t integer = 0; parse(word, integer)) return integer;
  if (double real = 0; parse(word, real)) return real;
  if (word == "None") return nullptr;
  fail(kValueError, "plan has '", word, "', expected None, a number or one of ", given.size(),
       " arguments");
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
  std::vector<AnyView> arguments;
  while (words >> word) arguments.push_back(argument_for(word, call.repeated()));
  Any result;
  (*function)(arguments, &result);
}

const Define kFunctions{{ours("by_plan"), "plan, argument_0, ..., argument_n", by_plan}};

/// `by_plan` as jax-tvm-ffi 0.1.3 can call it. That frees a string before the call, so the plan
/// comes as an array of characters. It also leaves XLA's stream current in place of the default.
void by_plan_from_xla(tvm::ffi::PackedArgs given, Any* result) {
  const auto function = std::ranges::find(functions(), ours("by_plan"), &Function::name);
  const auto characters = given[0].cast<tvm::ffi::Array<int>>();
  const std::string plan(characters.begin(), characters.end());
  std::vector<AnyView> views(given.data(), given.data() + given.size());
  views[0] = plan;
  const DLDevice device = views.back().cast<DLTensor*>()->device;
  const auto reset = [&](void*) {
    TVMFFIEnvSetStream(device.device_type, device.device_id, nullptr, nullptr);
  };
  const std::unique_ptr<void, decltype(reset)> guard(&views, reset);
  try {
    (*function)(views, result);
  } catch (const Error& error) {
    throw tvm::ffi::Error(error.kind, error.what(), "");
  }
}

tvm::ffi::Function xla_caller() { return tvm::ffi::Function::FromPacked(by_plan_from_xla); }

}  // namespace
}  // namespace thrust_contrib::ffi

TVM_FFI_DLL_EXPORT_TYPED_FUNC(xla_caller, thrust_contrib::ffi::xla_caller)
