// Runs an exported model with no Python, and prints each output on a line. It knows nothing of the
// plugin, which the model loads by itself.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/module.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>
#include <vector>

namespace ffi = tvm::ffi;

struct HostAllocator {
  void AllocData(DLTensor* tensor) {
    tensor->data = std::aligned_alloc(64, ffi::GetDataSize(*tensor) / 64 * 64 + 64);
  }
  void FreeData(DLTensor* tensor) { std::free(tensor->data); }
};

/// Reads float32 values, for a shape such as "1x400x4".
ffi::Tensor read(const char* path, const char* shape_text) {
  std::vector<int64_t> shape;
  std::istringstream text(shape_text);
  for (std::string extent; std::getline(text, extent, 'x');) shape.push_back(std::stoll(extent));
  auto tensor =
      ffi::Tensor::FromNDAlloc(HostAllocator(), ffi::Shape(shape), {kDLFloat, 32, 1}, {kDLCPU, 0});
  std::ifstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit);
  file.read(static_cast<char*>(tensor.data_ptr()), tensor.numel() * sizeof(float));
  return tensor;
}

/// Prints float32 or int64 values.
void print(const ffi::Tensor& tensor) {
  for (int64_t i = 0; i < tensor.numel(); ++i) {
    if (tensor.dtype().code == kDLFloat) {
      std::cout << static_cast<const float*>(tensor.data_ptr())[i] << ' ';
    } else {
      std::cout << static_cast<const int64_t*>(tensor.data_ptr())[i] << ' ';
    }
  }
  std::cout << '\n';
}

int main(int argc, char** argv) {
  if (argc < 2 || argc % 2 != 0) {
    std::cerr << "usage: " << argv[0] << " model.so [input.bin shape]...\n";
    return 2;
  }
  constexpr int kPooledAllocator = 2;
  const ffi::Module model = ffi::Module::LoadFromFile(argv[1]);
  const auto machine = model->GetFunction("vm_load_executable").value()().cast<ffi::Module>();
  machine->GetFunction("vm_initialization").value()(int{kDLCPU}, 0, kPooledAllocator);

  std::vector<ffi::Tensor> inputs;
  for (int i = 2; i < argc; i += 2) inputs.push_back(read(argv[i], argv[i + 1]));
  const std::vector<ffi::AnyView> arguments(inputs.begin(), inputs.end());
  ffi::Any result;
  machine->GetFunction("main").value().CallPacked(arguments.data(), arguments.size(), &result);

  if (const auto one = result.as<ffi::Tensor>()) {
    print(*one);
  } else {
    for (const ffi::Tensor& output : result.cast<ffi::Array<ffi::Tensor>>()) print(output);
  }
}
