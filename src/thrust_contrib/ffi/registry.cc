// Puts the table into tvm-ffi's global registry, and lets the Python package look into it.
#include "thrust_contrib/ffi/registry.h"

#include <tvm/ffi/container/array.h>
#include <tvm/ffi/function.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

namespace thrust_contrib::ffi {

std::deque<Function>& functions() {
  // Never destroyed: another thread may be in a call while the process exits.
  static auto* table = new std::deque<Function>;
  return *table;
}

void Function::operator()(std::span<const AnyView> arguments, Any* result) const {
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

/// What a function is registered as, and TVM's own function of that name, if it had one.
struct Registration {
  std::optional<tf::Function> ours, displaced;
};

std::mutex registrations_mutex;

/// Never destroyed, like the table.
Registration& registration_of(const Function& function) {
  static auto* all = new std::map<const Function*, Registration>;
  return (*all)[&function];
}

std::optional<tf::Function> displaced_by(const Function& function) {
  const std::lock_guard lock(registrations_mutex);
  return registration_of(function).displaced;
}

int safe_call(void* handle, const TVMFFIAny* arguments, int32_t count, TVMFFIAny* result) {
  // Two copies of this library may have displaced each other.
  thread_local bool is_handing_over = false;
  try {
    const Function& function = *static_cast<const Function*>(handle);
    const std::span all(reinterpret_cast<const AnyView*>(arguments), count);
    if (has_foreign_tensor(all) && !is_handing_over) {
      if (const auto displaced = displaced_by(function)) {
        is_handing_over = true;
        const int status = TVMFFIFunctionCall(const_cast<tf::FunctionObj*>(displaced->get()),
                                              const_cast<TVMFFIAny*>(arguments), count, result);
        is_handing_over = false;
        return status;
      }
    }
    function(all, reinterpret_cast<Any*>(result));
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

Function& named(const std::string& name) {
  for (Function& function : functions()) {
    if (function.name == name) return function;
  }
  throw tf::Error("KeyError", name, "");
}

tf::Function lookup(const std::string& name) { return wrap(named(name)); }

bool has_displaced(const std::string& name) { return displaced_by(named(name)).has_value(); }

tf::Array<tf::String> names() {
  tf::Array<tf::String> all;
  for (const Function& function : functions()) all.push_back(function.name);
  return all;
}

#ifdef TC_WITH_CUDA
constexpr char kEdition[] = "tvm-thrust 0.2.0 with CUDA";
#else
constexpr char kEdition[] = "tvm-thrust 0.2.0";
#endif

/// Whether this copy of the library should hold the names. Exported models bring copies of their
/// own, and a newer one runs whatever an older one compiled. So the greatest edition leads, and of
/// equal ones the first.
bool takes_the_lead() {
  constexpr const char* kLeader = "tvm_thrust.leading_edition";
  if (const auto leader = tf::Function::GetGlobal(kLeader)) {
    const char* theirs = static_cast<const char*>((*leader)().cast<void*>());
    if (strverscmp(theirs, kEdition) >= 0) return theirs == kEdition;
  }
  const auto edition = []() -> void* { return const_cast<char*>(kEdition); };
  tf::Function::SetGlobal(kLeader, tf::Function::FromTyped(edition), /*override=*/true);
  return true;
}

/// Overrides, because a plain registration of a taken name aborts the process.
void register_one(Function& function) {
  const char* disable = std::getenv("TVM_THRUST_DISABLE");
  if (disable && *disable && std::string_view(disable) != "0") return;
  const std::lock_guard lock(registrations_mutex);
  auto& [ours, displaced] = registration_of(function);
  const bool leads = takes_the_lead();
  if (const auto taken = tf::Function::GetGlobal(function.name)) {
    if (!leads || function.defers || (ours && taken->same_as(*ours))) return;
    displaced = taken;
  }
  ours = wrap(function);
  tf::Function::SetGlobal(function.name, *ours, /*override=*/true);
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
TVM_FFI_DLL_EXPORT_TYPED_FUNC(has_displaced, thrust_contrib::ffi::has_displaced)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(names, thrust_contrib::ffi::names)
