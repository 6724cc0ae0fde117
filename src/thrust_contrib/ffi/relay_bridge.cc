// Puts our functions into the registry of a Relay-era TVM (0.19 and before).
//
// That TVM has a C API of its own. The few parts that we use are declared here and found at run
// time, so the build needs none of its headers.
#include <dlfcn.h>
#include <tvm/ffi/function.h>

#include "thrust_contrib/ffi/registry.h"

namespace thrust_contrib::ffi {
namespace {

union OldValue {
  int64_t integer;
  double real;
  void* handle;
};

enum OldCode {
  kInt = 0,
  kUnsigned = 1,
  kFloat = 2,
  kNull = 4,
  kDLTensor = 7,
  kNDArray = 13,
  kBool = 15
};

using OldBody = int(OldValue* values, int* codes, int count, void* result, void* resource);

struct OldApi {
  int (*create)(OldBody*, void* resource, void (*finalizer)(void*), void** function);
  int (*set_global)(const char* name, void* function, int override);
  int (*get_global)(const char* name, void** function);
  int (*call)(void* function, OldValue*, int* codes, int count, OldValue* result, int* code);
  int (*set_result)(void* result, OldValue*, int* codes, int count);
  int (*release)(void* function);
  void (*set_error)(const char* message);
  void* get_cuda_stream = nullptr;
} old;

AnyView convert(OldValue value, int code) {
  if (code == kInt || code == kUnsigned) return value.integer;
  if (code == kBool) return (value.integer & 0xff) != 0;
  if (code == kFloat) return value.real;
  if (code == kNull || value.handle == nullptr) return nullptr;
  // An NDArray's handle points at its DLTensor.
  if (code == kDLTensor || code == kNDArray) return static_cast<DLTensor*>(value.handle);
  return value.handle;
}

/// Makes the old TVM's current stream ours for one call.
class BorrowedStream {
 public:
  explicit BorrowedStream(std::span<const AnyView> arguments) {
    for (const AnyView& argument : arguments) {
      const auto tensor = argument.as<DLTensor*>();
      if (!tensor) continue;
      const DLDevice device = (*tensor)->device;
      if (device.device_type != kDLCUDA) return;
      OldValue stream{};
      int code = kNull;
      if (old.get_cuda_stream &&
          old.call(old.get_cuda_stream, nullptr, nullptr, 0, &stream, &code)) {
        fail(kRuntimeError, "could not ask TVM for its CUDA stream");
      }
      device_ = device.device_id;
      TVMFFIEnvSetStream(kDLCUDA, device_, code == kNull ? nullptr : stream.handle, &previous_);
      return;
    }
  }

  ~BorrowedStream() {
    if (device_ >= 0) TVMFFIEnvSetStream(kDLCUDA, device_, previous_, nullptr);
  }

 private:
  int device_ = -1;
  void* previous_ = nullptr;
};

/// One of our functions, and the old TVM's own of that name, if it had one.
struct Bridged {
  const Function& function;
  void* displaced;
};

int call_from_old_tvm(OldValue* values, int* codes, int count, void* result, void* resource) {
  try {
    const auto& [function, displaced] = *static_cast<const Bridged*>(resource);
    std::vector<AnyView> arguments;
    for (int i = 0; i < count; ++i) arguments.push_back(convert(values[i], codes[i]));
    if (displaced != nullptr && has_foreign_tensor(arguments)) {
      OldValue unused{};
      int code = kNull;
      return old.call(displaced, values, codes, count, &unused, &code);
    }
    const BorrowedStream stream(arguments);
    Any returned;
    function(arguments, &returned);
    if (!returned.as<int64_t>()) return 0;
    OldValue value{returned.cast<int64_t>()};
    int code = kInt;
    return old.set_result(result, &value, &code, 1);
  } catch (const Error& error) {
    // That TVM picks the exception's class from the start of the message.
    old.set_error((std::string(error.kind) + ": " + error.what()).c_str());
  } catch (const std::exception& error) {
    old.set_error(error.what());
  }
  return -1;
}

/// `library` is the `dlopen` handle of the old TVM.
void bridge_to_relay(int64_t library) {
  const auto bind = [&]<class F>(F*& function, const char* name) {
    function = reinterpret_cast<F*>(dlsym(reinterpret_cast<void*>(library), name));
    if (function == nullptr) TVM_FFI_THROW(RuntimeError) << "this TVM's library has no " << name;
  };
  bind(old.create, "TVMFuncCreateFromCFunc");
  bind(old.set_global, "TVMFuncRegisterGlobal");
  bind(old.get_global, "TVMFuncGetGlobal");
  bind(old.call, "TVMFuncCall");
  bind(old.set_result, "TVMCFuncSetReturn");
  bind(old.release, "TVMFuncFree");
  bind(old.set_error, "TVMAPISetLastError");
  old.get_global("runtime.get_cuda_stream", &old.get_cuda_stream);

  for (Function& function : functions()) {
    void *theirs = nullptr, *handle = nullptr;
    old.get_global(function.name.c_str(), &theirs);
    if (function.defers && theirs != nullptr) continue;
    const auto finalize = [](void* bridged) { delete static_cast<Bridged*>(bridged); };
    if (old.create(call_from_old_tvm, new Bridged{function, theirs}, finalize, &handle) ||
        old.set_global(function.name.c_str(), handle, /*override=*/1)) {
      TVM_FFI_THROW(RuntimeError) << "this TVM refused " << function.name;
    }
    old.release(handle);
  }
}

}  // namespace
}  // namespace thrust_contrib::ffi

TVM_FFI_DLL_EXPORT_TYPED_FUNC(bridge_to_relay, thrust_contrib::ffi::bridge_to_relay)
