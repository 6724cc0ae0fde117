// Runs an exported model with no Python: host libtvm_runtime.so libtvm_thrust.so model.so
#include <dlfcn.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/module.h>

#include <iostream>

namespace ffi = tvm::ffi;

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: " << argv[0] << " libtvm_runtime.so libtvm_thrust.so model.so\n";
    return 2;
  }
  // Loading the plugin registers its functions. It comes after TVM, whose names it may replace.
  for (const char* library : {argv[1], argv[2]}) {
    if (dlopen(library, RTLD_NOW | RTLD_GLOBAL) == nullptr) {
      std::cerr << dlerror() << '\n';
      return 1;
    }
  }

  constexpr int kPooledAllocator = 2;
  const ffi::Module model = ffi::Module::LoadFromFile(argv[3]);
  const auto machine = model->GetFunction("vm_load_executable").value()().cast<ffi::Module>();
  machine->GetFunction("vm_initialization").value()(int{kDLCPU}, 0, kPooledAllocator);

  alignas(64) float scores[] = {5, 9, 5, 9, 5};
  int64_t shape[] = {5}, strides[] = {1};
  DLManagedTensor input{{scores, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, strides, 0}, {}, {}};
  const auto best =
      machine->GetFunction("main").value()(ffi::Tensor::FromDLPack(&input)).cast<ffi::Tensor>();
  const auto* indices = static_cast<const int32_t*>(best.data_ptr());
  std::cout << "top 3: " << indices[0] << ' ' << indices[1] << ' ' << indices[2] << '\n';
}
