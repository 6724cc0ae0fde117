// Puts the table into tvm-ffi's global registry, and lets the Python package look into it.
#include "thrust_contrib/ffi/registry.h"

#include <tvm/ffi/container/array.h>
#include <tvm/ffi/function.h>

#include <cstdlib>

namespace thrust_contrib::ffi {

std::deque<Function>& functions() {
  // Never destroyed: another thread may be in a call while the process exits.
  static auto* table = new std::deque<Function>;
  return *table;
}

void Function::operator()(std::span<const TVMFFIAny> arguments, TVMFFIAny* result) const {
  try {
    if (!parameters.accepts(static_cast<int>(arguments.size()))) {
      fail(kTypeError, "got ", arguments.size(), " arguments, expected (", parameters.usage(), ")");
    }
    Call call(parameters, arguments, result);
    body(call);
  } catch (const Error& error) {
    throw Error(error.kind, name + ": " + error.what());
  } catch (const std::bad_alloc&) {
    throw Error(kMemoryError, name + ": out of host memory");
  } catch (const std::exception& error) {
    throw Error(kRuntimeError, name + ": " + error.what());
  }
}

namespace {

namespace tf = tvm::ffi;

int safe_call(void* function, const TVMFFIAny* arguments, int32_t count, TVMFFIAny* result) {
  try {
    (*static_cast<const Function*>(function))({arguments, static_cast<size_t>(count)}, result);
    return 0;
  } catch (const Error& error) {
    TVMFFIErrorSetRaisedFromCStr(error.kind, error.what());
  } catch (const std::exception& error) {
    TVMFFIErrorSetRaisedFromCStr(kRuntimeError, error.what());
  }
  return -1;
}

tf::Function wrap(Function& function) {
  return tf::Function::FromExternC(&function, safe_call, [](void*) {});
}

tf::Function lookup(const std::string& name) {
  for (Function& function : functions()) {
    if (function.name == name) return wrap(function);
  }
  TVM_FFI_THROW(KeyError) << name;
}

tf::Array<tf::String> names() {
  tf::Array<tf::String> all;
  for (const Function& function : functions()) all.push_back(function.name);
  return all;
}

/// Overrides, because a plain registration of a taken name aborts the process.
void register_one(Function& function) {
  const char* disable = std::getenv("TVM_THRUST_DISABLE");
  if (disable && *disable && std::string_view(disable) != "0") return;
  if (function.defers && tf::Function::GetGlobal(function.name)) return;
  tf::Function::SetGlobal(function.name, wrap(function), /*override=*/true);
}

void register_all() {
  for (Function& function : functions()) register_one(function);
}

}  // namespace

Define::Define(std::initializer_list<Function> more) {
  for (const Function& function : more) register_one(functions().emplace_back(function));
}

}  // namespace thrust_contrib::ffi

TVM_FFI_DLL_EXPORT_TYPED_FUNC(register_all, thrust_contrib::ffi::register_all)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(lookup, thrust_contrib::ffi::lookup)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(names, thrust_contrib::ffi::names)
