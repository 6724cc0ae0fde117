// The one pass over a long row: the smallest key of each group.
#include "thrust_contrib/cuda/block/collectives.cuh"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/topk/tiers.h"

namespace thrust_contrib::cuda {
namespace {

constexpr uint32_t kThreads = 256;
constexpr uint32_t kTileBytes = kThreads * kLoadsInFlight * sizeof(Chunk);

template <class Key, class Stored>
__global__ void __launch_bounds__(kThreads)
    minima_kernel(Rows in, KeyOrder<Key> order, ValidCount valid_count, uint32_t tiles,
                  int group_bits, Key* minima, int64_t pitch, uint32_t* group_counts) {
  begin_kernel();
  constexpr uint32_t kPerVector = sizeof(Chunk) / sizeof(Stored);
  constexpr uint32_t kTile = kTileBytes / sizeof(Stored);
  struct alignas(Chunk) Vector {
    Stored elements[kPerVector];
  };
  const int64_t row = blockIdx.x / tiles;
  const uint32_t first = blockIdx.x % tiles * kTile, count = valid_count(row);
  if (first == 0 && threadIdx.x == 0) group_counts[row] = ceil_div(count, 1u << group_bits);
  if (first >= count) return;
  const Stored* data = static_cast<const Stored*>(in.data) + row * in.pitch;
  const auto start = [&](int i) { return first + (i * kThreads + threadIdx.x) * kPerVector; };

  Vector vectors[kLoadsInFlight];
  if (first + kTile <= count && reinterpret_cast<uintptr_t>(data) % sizeof(Chunk) == 0) {
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      vectors[i] = same_bits<Vector>(*reinterpret_cast<const uint4*>(data + start(i)));
    }
  } else {
    // Repeating the last element cannot change the minimum of its own group.
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
#pragma unroll
      for (uint32_t j = 0; j < kPerVector; ++j) {
        vectors[i].elements[j] = data[lesser(start(i) + j, count - 1)];
      }
    }
  }

  Key best[kLoadsInFlight];
#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) {
    best[i] = ~Key{0};
    for (Stored element : vectors[i].elements)
      best[i] = lesser(best[i], order(to_raw<Key>(element)));
  }
  const uint32_t lanes = (1u << group_bits) / kPerVector;
  for (uint32_t distance = 1; distance < lanes; distance *= 2) {
    for (Key& key : best) key = lesser(key, __shfl_xor_sync(kAllLanes, key, distance));
  }
  if ((threadIdx.x & (lanes - 1)) != 0) return;
#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) {
    if (start(i) < count) minima[row * pitch + (start(i) >> group_bits)] = best[i];
  }
}

}  // namespace

GroupMinima find_group_minima(Context& context, const SortTask& task, ValidCount valid_count,
                              int group_bits) {
  const Rows& in = task.in;
  const uint32_t groups = ceil_div(in.length, 1u << group_bits);
  const uint32_t tiles = ceil_div(in.length, kTileBytes / in.type.bytes);
  uint32_t* counts = context.take<uint32_t>(in.count);
  return with_unsigned(in.type.bytes, [&]<class Stored>(Stored) {
    using Key = std::conditional_t<sizeof(Stored) == 8, uint64_t, uint32_t>;
    Key* minima = context.take<Key>(in.count * groups);
    launch<minima_kernel<Key, Stored>>(context, {in.count * tiles, kThreads}, in, task.order<Key>(),
                                       valid_count, tiles, group_bits, minima, int64_t{groups},
                                       counts);
    return GroupMinima{dense_rows(minima, {DType::kUnsigned, sizeof(Key)}, in.count, groups),
                       counts, group_bits};
  });
}

}  // namespace thrust_contrib::cuda
