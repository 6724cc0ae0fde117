// Group minima by many blocks to a row.
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/topk/cuda/minima.cuh"
#include "thrust_contrib/ops/topk/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

constexpr uint32_t kMinimaThreads = 256;
constexpr uint32_t kTileBytes = kMinimaThreads * kLoadsInFlight * sizeof(uint4);

template <class Key, class Stored>
__global__ void __launch_bounds__(kMinimaThreads)
    minima_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, uint32_t tiles,
                  int group_bits, Key* minima, int64_t pitch) {
  const int64_t row = blockIdx.x / tiles;
  const uint32_t first = blockIdx.x % tiles * (kTileBytes / sizeof(Stored));
  minima = advanced(minima, row * pitch);
  begin_kernel();
  const auto [start, count] = valid_count.window(row);
  if (first == 0) pad_minima(minima, groups_in(count, group_bits));
  MinimaPass<Key, Stored>(task.from(start), order, row, count, group_bits).run_tile(first, minima);
}

}  // namespace

GroupMinima find_group_minima(Context& context, const SortTask& task, ValidCount valid_count,
                              int group_bits) {
  const Rows& in = task.in;
  const uint32_t groups = ceil_div(in.length, 1u << group_bits);
  const uint32_t tiles = ceil_div(in.length, kTileBytes / in.type.bytes);
  trace("minima");
  return with_unsigned(in.type.bytes, [&]<class Stored>(Stored) {
    using Key = std::conditional_t<sizeof(Stored) == 8, uint64_t, uint32_t>;
    const int64_t pitch = round_up(groups, 4);
    Key* minima = context.take<Key>(in.count * pitch);
    launch<minima_kernel<Key, Stored>>(context, {in.count * tiles, kMinimaThreads}, task,
                                       task.order<Key>(), valid_count, tiles, group_bits, minima,
                                       pitch);
    return GroupMinima{{minima, {DType::kUnsigned, sizeof(Key)}, in.count, groups, pitch},
                       group_bits};
  });
}

}  // namespace thrust_contrib::cuda
