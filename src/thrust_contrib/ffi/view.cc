// A tensor over memory that the caller keeps alive, for arrays that DLPack will not export.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>

namespace thrust_contrib::ffi {
namespace {

namespace tf = tvm::ffi;

tf::Tensor view(int64_t address, tf::String type_name, int device_type, int device_id,
                tf::Shape shape, tf::Shape strides) {
  // tvm-ffi has no names for the complex types.
  const DLDataType type = type_name == "complex64"    ? DLDataType{kDLComplex, 64, 1}
                          : type_name == "complex128" ? DLDataType{kDLComplex, 128, 1}
                                                      : tf::StringToDLDataType(type_name);
  struct Borrowed {
    void AllocData(DLTensor* tensor, int64_t at) { tensor->data = reinterpret_cast<void*>(at); }
    void FreeData(DLTensor*) {}
  };
  const DLDevice device{static_cast<DLDeviceType>(device_type), device_id};
  return tf::Tensor::FromNDAllocStrided(Borrowed{}, shape, strides, type, device, address);
}

}  // namespace
}  // namespace thrust_contrib::ffi

TVM_FFI_DLL_EXPORT_TYPED_FUNC(view, thrust_contrib::ffi::view)
