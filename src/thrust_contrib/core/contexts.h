// Names the two back ends, for headers that declare an operation on both.
#pragma once

namespace thrust_contrib {

namespace cpu {
class Context;
}
namespace cuda {
class Context;
}

/// Declares a function in `cpu` and in `cuda`. A caller finds the right one through its context.
/// The CUDA one queues its work on the context's stream, and never waits for it.
#define TC_ON_EACH_DEVICE(...) \
  namespace cpu {              \
  __VA_ARGS__;                 \
  }                            \
  namespace cuda {             \
  __VA_ARGS__;                 \
  }

}  // namespace thrust_contrib
