// One kernel for every reduction. A block's threads form a box over the three axes, shaped so that
// neighbours read neighbouring memory. The order of operations depends on the shape alone.
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/reduce/task.h"

namespace thrust_contrib::cuda {

namespace {

constexpr int kThreadBits = 8, kReduceThreads = 1 << kThreadBits;

/// In packs. If `folds`, a pack runs along the reduced axis; otherwise across it.
struct ReducePlan {
  int64_t length, columns;
  bool folds;
  int x_bits, y_bits;
  uint32_t column_tiles, splits;
  ReduceTask::Strides strides;
};

template <class T>
using SumOf =
    std::conditional_t<kIsFloat<T>, std::conditional_t<sizeof(T) == 8, double, float>, uint64_t>;

template <class T, int kCount>
__global__ void __launch_bounds__(kReduceThreads) reduce_kernel(ReduceTask task, ReducePlan plan) {
  begin_kernel();
  using Sum = SumOf<T>;
  __shared__ Sum shared[kCount][kReduceThreads];
  const uint32_t y = threadIdx.x >> plan.x_bits & ((1 << plan.y_bits) - 1);
  const uint32_t rest = blockIdx.x / plan.column_tiles, split = rest % plan.splits;
  const int plane_bits = plan.x_bits + plan.y_bits;
  const int64_t column = (int64_t{blockIdx.x % plan.column_tiles} << plan.x_bits) +
                         (threadIdx.x & ((1 << plan.x_bits) - 1));
  const int64_t outer =
      (int64_t{rest / plan.splits} << (kThreadBits - plane_bits)) + (threadIdx.x >> plane_bits);
  const bool exists = outer < task.outer && column < plan.columns;
  const int results = plan.folds ? 1 : kCount;

  Sum sums[kCount];
  task.with_operations<Sum>([&](Sum identity, auto combine, auto prepare) {
    const auto* packs = static_cast<const Pack<T, kCount>*>(task.in);
    const int64_t step = int64_t{plan.splits} << plan.y_bits;
    for (Sum& sum : sums) sum = identity;
#pragma unroll 1
    for (int64_t i = (split << plan.y_bits) + y; exists && i < plan.length;) {
      constexpr int kBatch = kCount == 1 ? 2 * kLoadsInFlight : kLoadsInFlight;
      const auto* first =
          packs + outer * plan.strides.outer + i * plan.strides.axis + column * plan.strides.inner;
      Pack<T, kCount> batch[kBatch];
      for (int b = 0; b < kBatch; ++b) {
        if (i + b * step < plan.length) batch[b] = first[b * step * plan.strides.axis];
      }
      for (int b = 0; b < kBatch; ++b, i += step) {
        for (int j = 0; j < kCount && i < plan.length; ++j) {
          sums[j] = combine(sums[j], prepare(static_cast<Sum>(batch[b].at[j])));
        }
      }
    }
    for (int j = 1; j < kCount && plan.folds; ++j) sums[0] = combine(sums[0], sums[j]);
    for (int j = 0; j < kCount; ++j) shared[j][threadIdx.x] = sums[j];
    for (uint32_t half = 1 << plan.y_bits >> 1; half > 0; half /= 2) {
      __syncthreads();
#pragma unroll 1
      for (int j = 0; j < results && y < half; ++j) {
        Sum* mine = &shared[j][threadIdx.x];
        *mine = combine(*mine, mine[half << plan.x_bits]);
      }
    }
  });
  if (!exists || y != 0) return;
  const int64_t first = ((outer * plan.splits + split) * plan.columns + column) * results;
#pragma unroll 1
  for (int j = 0; j < results; ++j) task.store(first + j, shared[j][threadIdx.x]);
}

/// Each row of `task` is `joined` rows of the caller's, end to end.
template <class T, int kCount>
void run(Context& context, const ReduceTask& task, int joined = 1) {
  ReducePlan plan{task.length,
                  task.inner,
                  task.inner == 1,
                  0,
                  0,
                  1,
                  1,
                  task.is_strided ? task.strides : task.dense_strides()};
  plan.strides.outer /= kCount;
  if (!plan.folds) plan.strides.axis /= kCount;
  (plan.folds ? plan.length : plan.columns) /= kCount;
  const int column_bits = ceil_log2(plan.columns);
  plan.y_bits =
      min(ceil_log2(ceil_div(plan.length, kLoadsInFlight)), kThreadBits - min(column_bits, 5));
  // With this many threads a GPU is busy, so more of them need not share each column.
  constexpr int64_t kEnoughThreads = 1 << 17;
  while ((column_bits >= 5 || plan.length * plan.columns <= 32) && plan.y_bits > 0 &&
         task.outer * plan.columns << (plan.y_bits - 1) >= kEnoughThreads &&
         is_on("reduce-unshared")) {
    --plan.y_bits;
  }
  plan.x_bits = min(column_bits, kThreadBits - plan.y_bits);
  plan.column_tiles = ceil_div(plan.columns, 1 << plan.x_bits);
  const int64_t blocks =
      ceil_div(task.outer, kReduceThreads >> (plan.x_bits + plan.y_bits)) * plan.column_tiles;

  // With too few blocks to fill a GPU, the axis is split and the partial results reduced again.
  constexpr int64_t kEnoughBlocks = 512;
  const int64_t most = plan.length / (4 * kLoadsInFlight << plan.y_bits);
  plan.splits = max<int64_t>(min(ceil_div(kEnoughBlocks, blocks), most), 1);
  if (!is_on("reduce-split")) plan.splits = 1;
  if (plan.splits * joined == 1)
    return launch<reduce_kernel<T, kCount>>(context, {blocks, kReduceThreads}, task, plan);

  ReduceTask first = task, second = task;
  second.in = first.out = context.take<SumOf<T>>(task.outer * plan.splits * task.inner);
  second.type = first.out_type = {kIsFloat<T> ? DType::kFloat : DType::kUnsigned, sizeof(SumOf<T>)};
  first.divisor = 1;
  second.length = plan.splits * joined, second.inner /= joined;
  second.power = 0;
  second.is_strided = false;
  launch<reduce_kernel<T, kCount>>(context, {blocks * plan.splits, kReduceThreads}, first, plan);
  reduce(context, second);
}

}  // namespace

void reduce(Context& context, const ReduceTask& task) {
  if (task.outer * task.inner == 0) return;
  with_number(task.type, [&]<class T>(T) {
    constexpr int kCount = min<int>(16 / sizeof(T), 8);
    const auto [outer, axis, inner] = task.is_strided ? task.strides : task.dense_strides();
    const bool is_packed = task.inner == 1
                               ? axis == 1 && (task.length | outer) % kCount == 0
                               : inner == 1 && (task.inner | axis | outer) % kCount == 0;
    const bool is_aligned = reinterpret_cast<uintptr_t>(task.in) % sizeof(Pack<T, kCount>) == 0;
    if (is_packed && is_aligned && is_on("reduce-packs")) return run<T, kCount>(context, task);
    // Rows of a few columns do fill packs once they are joined, which costs a second launch.
    constexpr int64_t kLongAxis = 1 << 18;
    if (!is_packed && is_aligned && !task.is_strided && task.length >= kLongAxis &&
        task.length % kCount == 0 && is_on("reduce-joined")) {
      ReduceTask wide = task;
      wide.length /= kCount, wide.inner *= kCount;
      return run<T, kCount>(context, wide, kCount);
    }
    run<T, 1>(context, task);
  });
}

}  // namespace thrust_contrib::cuda
