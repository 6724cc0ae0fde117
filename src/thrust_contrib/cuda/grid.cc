#include "thrust_contrib/cuda/grid.h"

#include <map>
#include <tuple>

#include "thrust_contrib/core/error.h"

namespace thrust_contrib::cuda {
namespace {

/// The first use on a device opens all its shared memory to the kernel.
const cudaFuncAttributes& prepared(const Context& context, const void* kernel) {
  thread_local std::map<std::pair<const void*, int>, cudaFuncAttributes> known;
  const std::pair key(kernel, context.device());
  if (const auto found = known.find(key); found != known.end()) return found->second;
  cudaFuncAttributes code;
  check(cudaFuncGetAttributes(&code, kernel), "loading a kernel");
  const int limit = context.attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             limit - static_cast<int>(code.sharedSizeBytes)),
        "reserving shared memory");
  return known[key] = code;
}

/// Code that was built for an older GPU has no clusters, and no wait in `begin_kernel`.
bool is_for_sm_90(const cudaFuncAttributes& code) { return code.ptxVersion >= 90; }

}  // namespace

LaunchConfig::LaunchConfig(const Context& context, const void* kernel, const Grid& grid)
    : cudaLaunchConfig_t{dim3(grid.blocks), dim3(grid.threads), size_t(grid.shared_bytes),
                         context.stream(),  attributes,         0} {
  if (grid.blocks > 0x7fffffff) fail(kValueError, "the input is too large for one launch");
  const cudaFuncAttributes& code = prepared(context, kernel);
  if (const int64_t bytes = grid.shared_bytes + code.sharedSizeBytes;
      bytes > context.shared_cap()) {
    fail(kRuntimeError, "a kernel needs ", bytes, " bytes of shared memory, and a block may have ",
         context.shared_cap());
  }
  if (grid.may_overlap && is_for_sm_90(code)) {
    attributes[numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[numAttrs++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (grid.cluster > 1) {
    attributes[numAttrs].id = cudaLaunchAttributeClusterDimension;
    attributes[numAttrs++].val.clusterDim = {unsigned(grid.cluster), 1, 1};
  }
}

int count_clusters(const Context& context, const void* kernel, Grid grid) {
  if (!is_for_sm_90(prepared(context, kernel))) return 0;
  if (grid.cluster == 1) return context.multiprocessors();
  // A green context has only some of the multiprocessors, and so answers of its own.
  thread_local std::map<std::tuple<const void*, uint64_t, int>, int> known;
  const std::tuple key(kernel, context.stream_context(), grid.cluster);
  if (const auto found = known.find(key); found != known.end()) return found->second;

  constexpr const char* kDoing = "asking about clusters";
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1), kDoing);
  grid.blocks = grid.cluster, grid.may_overlap = false;
  const LaunchConfig config(context, kernel, grid);
  const LaunchConfig unclustered(context, kernel,
                                 {grid.blocks, grid.threads, grid.shared_bytes, false});
  int largest = 0, count = 0;
  check(cudaOccupancyMaxPotentialClusterSize(&largest, kernel, &unclustered), kDoing);
  if (grid.cluster <= largest)
    check(cudaOccupancyMaxActiveClusters(&count, kernel, &config), kDoing);
  return known[key] = count;
}

}  // namespace thrust_contrib::cuda
