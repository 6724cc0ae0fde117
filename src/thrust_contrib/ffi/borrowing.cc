// Lets an array library's own allocator supply a call's scratch on CUDA. Its cache may hold all of
// the GPU's memory, which would leave none for our pool.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/container/tuple.h>
#include <tvm/ffi/function.h>

#include <utility>

#include "thrust_contrib/ffi/call.h"

namespace thrust_contrib::ffi {
namespace {

namespace tf = tvm::ffi;

/// `allocate(bytes, device)` returns an address and its owner, or None to decline. With
/// `prefers_environment`, the allocator that came with the arguments is used instead if there is
/// one, which saves a call into Python.
tf::Function borrowing(tf::Function function, [[maybe_unused]] tf::Function allocate,
                       [[maybe_unused]] bool prefers_environment) {
#ifdef TC_WITH_CUDA
  return tf::Function::FromPacked([=](tf::PackedArgs arguments, tf::Any* result) {
    std::vector<tf::Any> owners;
    const auto lend = [&](int64_t bytes, int device) -> void* {
      if (prefers_environment && TVMFFIEnvGetDLPackManagedTensorAllocator() != nullptr) {
        const auto tensor = tf::Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, tf::Shape{bytes},
                                                     {kDLUInt, 8, 1}, {kDLCUDA, device});
        owners.push_back(tensor);
        return tensor.data_ptr();
      }
      const auto loan = allocate(bytes, device).try_cast<tf::Tuple<int64_t, tf::Any>>();
      if (!loan) return nullptr;
      owners.push_back(*loan);
      return reinterpret_cast<void*>(loan->get<0>());
    };
    const cuda::Lender lender = [&lend](size_t bytes, int device) {
      try {
        return lend(bytes, device);
      } catch (const tf::Error& error) {
        fail(kMemoryError, "could not allocate ", bytes, " bytes of scratch: ", error.message());
      }
    };
    struct Lending {
      ~Lending() { cuda::lender = before; }
      const cuda::Lender* before;
    } lending{std::exchange(cuda::lender, &lender)};
    function.CallPacked(arguments, result);
  });
#else
  return function;
#endif
}

}  // namespace
}  // namespace thrust_contrib::ffi

TVM_FFI_DLL_EXPORT_TYPED_FUNC(borrowing, thrust_contrib::ffi::borrowing)
